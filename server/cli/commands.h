/* The subcommands. Each takes its own name as argv[0], and returns the exit status. */
#ifndef SERVER_CLI_COMMANDS_H
#define SERVER_CLI_COMMANDS_H

int command_serve(int argc, char **argv);
int command_demo(int argc, char **argv);
int command_run(int argc, char **argv);
int command_attach(int argc, char **argv);
int command_ps(int argc, char **argv);
int command_tail(int argc, char **argv);
int command_token(int argc, char **argv);

#endif
