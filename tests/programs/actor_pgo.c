/* Commands for PGO. They act on the latest schema, and on the counters that were last allocated or read. */
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actor.h"

static struct ringside_pgo_entry schema[64];
static size_t entries;
static uint8_t *counters;

/* pgo-schema KIND:SITE:COUNT:OTHER,… Every offset starts as 1, which no layout gives. */
static long long set_schema(char **words)
{
    char *rest = words[0];
    for (entries = 0; *rest; entries++) {
        uint32_t parts[4];
        for (int i = 0; i < 4; i++, rest += *rest != '\0')
            parts[i] = (uint32_t)strtoll(rest, &rest, 0);
        schema[entries] = (struct ringside_pgo_entry){parts[0], (int32_t)parts[1], parts[2], parts[3], 1};
    }
    return 0;
}

static long long lay_out(char **words)
{
    (void)words;
    return ringside_pgo_layout(schema, entries);
}

static long long offset(char **words)
{
    return (long long)schema[number(words[0])].offset;
}

static struct ringside_pgo_method method_of(char **words)
{
    return (struct ringside_pgo_method){sizeof(struct ringside_pgo_method), words[0], number(words[1]),
                                        number(words[2])};
}

/* pgo-allocate NAME ID HASH: answers the address. */
static long long allocate(char **words)
{
    struct ringside_pgo_method method = method_of(words);
    uint8_t *allocated = ringside_pgo_allocate(&method, schema, entries);
    if (!allocated)
        return -errno;
    counters = allocated;
    return (long long)counters;
}

/* pgo-read NAME ID HASH [SIZE] */
static long long read_results(char **words)
{
    static uint64_t copy[4096];
    struct ringside_pgo_method method = method_of(words);
    counters = (uint8_t *)copy;
    return ringside_pgo_read(&method, schema, entries, copy, words[3][0] ? number(words[3]) : sizeof copy);
}

static void *place_of(size_t entry)
{
    return counters + schema[entry].offset;
}

static bool is_narrow(size_t entry)
{
    return (schema[entry].kind & 0xF) == 1;
}

static long long peek(char **words)
{
    size_t entry = number(words[0]);
    return is_narrow(entry) ? *(uint32_t *)place_of(entry) : *(long long *)place_of(entry);
}

/* pgo-poke OFFSET VALUE: stores 8 bytes anywhere about the counters. */
static long long poke(char **words)
{
    memcpy(counters + strtoll(words[0], NULL, 0), &(uint64_t){number(words[1])}, 8);
    return 0;
}

static char **counting;

static void *count_on_thread(void *unused)
{
    size_t entry = number(counting[0]);
    char style = counting[2][0];
    for (uint64_t left = number(counting[1]); left > 0; left--) {
        if (is_narrow(entry))
            (style == 'a'   ? ringside_pgo_count_atomic_32
             : style == 's' ? ringside_pgo_count_scalable_32
                            : ringside_pgo_count_32)(place_of(entry));
        else
            (style == 'a'   ? ringside_pgo_count_atomic_64
             : style == 's' ? ringside_pgo_count_scalable_64
                            : ringside_pgo_count_64)(place_of(entry));
    }
    return unused;
}

/* pgo-count ENTRY TIMES [plain|atomic|scalable] [THREADS] */
static long long count(char **words)
{
    counting = words;
    run_threads(words[3][0] ? number(words[3]) : 1, count_on_thread);
    return peek(words);
}

/* pgo-sample TABLE TIMES VALUE…: takes the values in turn. */
static long long sample(char **words)
{
    size_t table = number(words[0]), kinds = 1;
    while (words[2 + kinds][0])
        kinds++;
    for (uint64_t turn = 0; turn < number(words[1]); turn++) {
        uint64_t value = number(words[2 + turn % kinds]);
        if (is_narrow(table - 1))
            ringside_pgo_sample_32(place_of(table - 1), place_of(table), schema[table].count, value);
        else
            ringside_pgo_sample_64(place_of(table - 1), place_of(table), schema[table].count, value);
    }
    return 0;
}

/* pgo-likely TABLE RANK: answers 1000 × the value + its likelihood. */
static long long likely(char **words)
{
    struct ringside_pgo_likely all[8];
    size_t rank = number(words[1]);
    ssize_t found = ringside_pgo_likeliest(schema, number(words[0]), counters, all, rank + 1);
    return found < 0 ? found : (size_t)found <= rank ? 0 : (long long)all[rank].value * 1000 + all[rank].likelihood;
}

/* pgo-name type|method HANDLE NAME */
static long long name(char **words)
{
    return (words[0][0] == 't' ? ringside_pgo_name_type : ringside_pgo_name_method)(number(words[1]), words[2]);
}

static long long save(char **words)
{
    return ringside_pgo_save(words[0], (unsigned)number(words[1]));
}

static long long load(char **words)
{
    return ringside_pgo_load(words[0]);
}

/* pgo-fork ENTRY TIMES: the parent counts once, and then the child so many times. Answers the child's pid. */
static long long fork_and_count(char **words)
{
    int ends[2], status;
    if (pipe(ends) < 0)
        return -errno;
    pid_t child = fork();
    if (child == 0) {
        close(ends[1]);
        counting = words;
        if (read(ends[0], &(char){0}, 1) == 0)
            count_on_thread(NULL);
        _exit(0);
    }
    ringside_pgo_count_32(place_of(number(words[0])));
    close(ends[0]);
    close(ends[1]);
    return waitpid(child, &status, 0) == child && status == 0 ? child : -1;
}

const struct command pgo_commands[] = {
    {"pgo-schema", set_schema}, {"pgo-layout", lay_out},      {"pgo-offset", offset}, {"pgo-allocate", allocate},
    {"pgo-read", read_results}, {"pgo-peek", peek},           {"pgo-poke", poke},     {"pgo-count", count},
    {"pgo-sample", sample},     {"pgo-likely", likely},       {"pgo-name", name},     {"pgo-save", save},
    {"pgo-load", load},         {"pgo-fork", fork_and_count}, {NULL, NULL},
};
