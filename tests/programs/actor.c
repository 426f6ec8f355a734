#include "actor.h"

#include <unistd.h>

#define MAX_WORDS 16

void run_threads(size_t count, void *(*work)(void *index))
{
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    for (size_t i = 0; i < count; i++)
        if (pthread_create(&threads[i], &attributes, work, (void *)i) != 0)
            abort();
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

static char *unescape(char *word)
{
    char *to = word;
    for (const char *from = word; *from;) {
        bool escaped = *from == '%';
        *to++ = (char)(escaped ? strtol((char[]){from[1], from[2], 0}, NULL, 16) : *from);
        from += escaped ? 3 : 1;
    }
    *to = '\0';
    return word;
}

static long long run(char *line)
{
    char *words[MAX_WORDS];
    for (size_t i = 0; i < MAX_WORDS; i++) {
        char *word = strsep(&line, " \n");
        words[i] = word ? unescape(word) : "";
    }
    const struct command *const tables[] = {event_commands,  code_commands,     host_commands,   pgo_commands,
                                            span_commands,   listener_commands, coarse_commands, work_commands,
                                            vandal_commands, start_commands};
    for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++)
        for (const struct command *command = tables[i]; command && command->name; command++)
            if (strcmp(command->name, words[0]) == 0)
                return command->run(words + 1);
    fprintf(stderr, "actor: no command %s\n", words[0]);
    abort();
}

/* Its arguments are commands too, run before it reads any. Its first line is its pid. */
int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        run(argv[i]);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%d\n", (int)getpid());
    static char *line; /* so that it is no leak when the main thread exits */
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;)
        printf("%lld\n", run(line));
    free(line);
}
