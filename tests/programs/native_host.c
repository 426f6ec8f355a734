/* A host that loads and unloads libraries. It takes commands from its arguments and then from its input, a line each.
 */
#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <ringside.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void *library;
static struct ringside_code_heap *heap;

static uint64_t open_library(const char *path)
{
    struct link_map *map;
    library = dlopen(path, RTLD_LAZY);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) {
        fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return map->l_addr;
}

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static uint64_t generate(const char *address)
{
    heap = heap ? heap : ringside_code_heap_create("anywhere", NULL, 0);
    return (uint64_t)ringside_code_add(heap, RINGSIDE_CODE_METHOD, (void *)strtoul(address, NULL, 0), 1, "generated");
}

/* The child goes on, and the parent waits for it. */
static uint64_t continue_in_child(void)
{
    pid_t child = fork();
    if (child > 0)
        _exit(waitpid(child, NULL, 0) != child);
    return (uint64_t)getpid();
}

static uint64_t obey(const char *command, const char *argument)
{
    if (strcmp(command, "start") == 0)
        return (uint64_t)ringside_start(NULL);
    if (strcmp(command, "stop") == 0)
        return (uint64_t)ringside_stop();
    if (strcmp(command, "open") == 0)
        return open_library(argument);
    if (strcmp(command, "close") == 0)
        return (uint64_t)dlclose(library);
    if (strcmp(command, "find") == 0)
        return (uintptr_t)dlsym(library, argument);
    if (strcmp(command, "own") == 0)
        return (uintptr_t)obey;
    if (strcmp(command, "now") == 0)
        return now();
    if (strcmp(command, "generate") == 0)
        return generate(argument);
    if (strcmp(command, "fork") == 0)
        return continue_in_child();
    exit(strcmp(command, "exit") != 0);
}

static void run(char *line)
{
    const char *command = strsep(&line, " \n"), *argument = strsep(&line, "\n");
    printf("%" PRIu64 "\n", obey(command, argument ? argument : ""));
    fflush(stdout);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        run(argv[i]);
    for (char line[4096]; fgets(line, sizeof line, stdin);)
        run(line);
    return EXIT_SUCCESS;
}
