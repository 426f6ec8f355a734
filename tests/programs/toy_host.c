/*
 * Records the toy compiler. Each argument is a command; with none, each line of input is, and gets a line in reply.
 *
 *   compile NAME WORDS...           many THREADS COUNT WORDS...   (each context also emits its own number)
 *   fork COMMAND                    straddle WORDS...             (forks in the middle of a compilation)
 *   option NAME VALUE   compiler NAME   start   recording   cancel   misuse   scribble   sever
 */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/toy_compiler.h"

#define MAX_THREADS 64
#define MAX_OPTIONS 8

struct host {
    struct toy_runtime runtime;
    struct ringside_compilation *compilation;
    unsigned questions;
};

static struct ringside_compiler_option options[MAX_OPTIONS];
static size_t option_count;
static char compiler[32] = "toy";
static unsigned next_number, refused;

/* An answer says how many questions came before it, so the same question gets different ones. */
static void ask(struct toy_runtime *runtime, const char *name, FILE *code)
{
    struct host *host = (struct host *)runtime;
    char answer[16];
    int size = snprintf(answer, sizeof answer, "<%u>", host->questions++);
    ringside_compilation_query(host->compilation, "ask", name, strlen(name), answer, (size_t)size);
    fputs(answer, code);
}

static void file(struct toy_runtime *runtime, const char *path, FILE *code)
{
    char *contents = NULL;
    size_t capacity = 0;
    FILE *stream = fopen(path, "re");
    ssize_t size = stream ? getdelim(&contents, &capacity, '\0', stream) : 0;
    size = size < 0 ? 0 : size;
    ringside_compilation_file(((struct host *)runtime)->compilation, path, contents, (size_t)size);
    fwrite(stream ? contents : "absent", 1, stream ? (size_t)size : 6, code);
    if (stream)
        fclose(stream);
    free(contents);
}

static void finish(struct toy_runtime *runtime, const struct ringside_compilation_result *result)
{
    struct ringside_compilation *compilation = ((struct host *)runtime)->compilation;
    if (ringside_compilation_end(compilation, result) != 0 || !compilation)
        __atomic_fetch_add(&refused, 1, __ATOMIC_RELAXED);
}

static struct ringside_compilation_input input_of(const char *name, const char *words)
{
    return (struct ringside_compilation_input){
        sizeof(struct ringside_compilation_input), compiler, "toy", name, words, strlen(words), options, option_count};
}

static void compile(const char *name, const char *words)
{
    struct ringside_compilation_input input = input_of(name, words);
    struct host host = {{ask, file, finish}, RINGSIDE_COLLECTING() ? ringside_compilation_begin(&input) : NULL, 0};
    toy_compile(&host.runtime, &input);
}

static void *compile_many(void *command)
{
    char *words;
    for (long left = strtol(command, &words, 10); left > 0; left--) {
        unsigned number = __atomic_add_fetch(&next_number, 1, __ATOMIC_RELAXED);
        char name[32], text[4096];
        snprintf(name, sizeof name, "method%u", number);
        snprintf(text, sizeof text, "emit:%u%s", number, words);
        compile(name, text);
    }
    return NULL;
}

static void many(char *rest)
{
    pthread_t threads[MAX_THREADS];
    long count = strtol(rest, &rest, 10);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, compile_many, rest);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void straddle(const char *words)
{
    struct ringside_compilation_input input = input_of("straddling", words);
    struct host host = {{ask, file, finish}, ringside_compilation_begin(&input), 0};
    pid_t child = fork();
    if (child == 0) {
        compile("child", words);
        toy_compile(&host.runtime, &input);
        _exit(EXIT_SUCCESS);
    }
    int status;
    if (waitpid(child, &status, 0) != child || status != 0)
        abort();
    toy_compile(&host.runtime, &input);
}

/* Five compilations, each dropped. */
static void misuse(void)
{
    struct ringside_compilation_input input = input_of("misused", "emit:x"), nameless = input;
    struct ringside_compilation_result result = {.size = sizeof result, .code_size = 1};
    nameless.compiler = NULL;
    int errors[] = {
        ringside_compilation_begin(NULL) ? 0 : errno,
        ringside_compilation_begin(&nameless) ? 0 : errno,
        -ringside_compilation_end(ringside_compilation_begin(&input), &result),
        -ringside_compilation_end(ringside_compilation_begin(&input), NULL),
    };
    struct ringside_compilation *huge = ringside_compilation_begin(&input);
    errno = EDOM;
    int too_large = ringside_compilation_file(huge, "huge", "", SIZE_MAX);
    if (too_large != -EMSGSIZE || ringside_compilation_query(huge, "ask", NULL, 0, NULL, 0) != too_large ||
        ringside_compilation_end(huge, &result) != too_large || errno != EDOM)
        abort();
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (errors[i] != EINVAL)
            abort();
}

/* Overwrites the spool's tables, as a wild pointer might, but for its first cache line. */
static void scribble(void)
{
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "re");
    while (fgets(line, sizeof line, maps))
        for (size_t i = 16; strstr(line, "ringside-spool") && i < 150000; i++)
            ((uint32_t *)strtoul(line, NULL, 16))[i] = (uint32_t)random() >> random() % 32;
    fclose(maps);
}

static void run(char *rest)
{
    const char *verb = strsep(&rest, " ");
    if (strcmp(verb, "compile") == 0) {
        const char *name = strsep(&rest, " ");
        compile(name, rest);
    } else if (strcmp(verb, "many") == 0) {
        many(rest);
    } else if (strcmp(verb, "fork") == 0) {
        if (fork() == 0) {
            run(rest);
            _exit(EXIT_SUCCESS);
        }
        wait(NULL);
    } else if (strcmp(verb, "straddle") == 0) {
        straddle(rest);
    } else if (strcmp(verb, "option") == 0) {
        char *value = strdup(rest);
        options[option_count].name = strsep(&value, " ");
        options[option_count++].value = value;
    } else if (strcmp(verb, "compiler") == 0) {
        snprintf(compiler, sizeof compiler, "%s", rest);
    } else if (strcmp(verb, "start") == 0) {
        ringside_start(NULL);
    } else if (strcmp(verb, "cancel") == 0) {
        struct ringside_compilation_input input = input_of("cancelled", "emit:x");
        ringside_compilation_cancel(ringside_compilation_begin(&input));
    } else if (strcmp(verb, "misuse") == 0) {
        misuse();
    } else if (strcmp(verb, "scribble") == 0) {
        scribble();
    } else if (strcmp(verb, "sever") == 0) {
        for (int fd = 3; fd < 256; fd++)
            close(fd);
    } else if (strcmp(verb, "recording") != 0) {
        abort();
    }
}

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++)
        run(arguments[i]);
    char line[4096];
    while (count == 1 && fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        run(line);
        dprintf(STDOUT_FILENO, "{\"recording\":%d,\"refused\":%u}\n", RINGSIDE_COLLECTING(), refused);
    }
    return EXIT_SUCCESS;
}
