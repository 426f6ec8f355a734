/*
 * A host for tests to make setuid or setgid, and so with the agent linked in: such a program ignores a relative rpath.
 * Its argument, if any, is the server's socket. It prints a line once it has started, and ends with its input.
 */
#include <ringside.h>
#include <ringside_replay.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

static const char code[16];

int main(int argc, char **argv)
{
    struct ringside_options options = {.size = sizeof options, .socket = argc > 1 ? argv[1] : NULL};
    int started = ringside_start(&options);
    struct ringside_code_heap *heap = ringside_code_heap_create("heap", code, sizeof code);
    int added = ringside_code_add(heap, RINGSIDE_CODE_METHOD, code, sizeof code, "method");
    printf("{\"started\":%d,\"added\":%d,\"secure\":%lu,\"recording\":%d}\n", started, added, getauxval(AT_SECURE),
           ringside_collecting());
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    /* LeakSanitizer would trace the process at exit, which the kernel forbids for a setuid one. */
    _exit(0);
}
