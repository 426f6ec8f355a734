#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "server/base/clock.h"
#include "server/processes/native_proc.h"
#include "server/symbols/code_range.h"
#include "tests/unit/suites.h"

enum {
    PLACES = 4,
    STEPS = 20000,
    PLACE_BYTES = 0x1000
};

static uint64_t address_of(size_t place)
{
    return (place + 1) * PLACE_BYTES;
}

/* `inodes` has the library in each place, or 0. */
static void report(struct native_map *map, const uint8_t *inodes, struct loader_counts counts, int64_t time)
{
    static struct mapping mapping;
    native_map_begin_report(map, -1);
    mapping = (struct mapping){.end = 1, .inode = 1000, .flags = MAPPING_PERMANENT, .path = "/program"};
    native_map_add(map, &mapping, -1);
    for (size_t place = 0; place < PLACES; place++) {
        mapping =
            (struct mapping){address_of(place), address_of(place + 1), .inode = inodes[place], .path = "/library"};
        if (inodes[place])
            native_map_add(map, &mapping, -1);
    }
    struct module_report moment = {time, time, counts, counts, false};
    require(native_map_end_report(map, MODULES_LISTED, &moment), "a report was refused");
}

/* Long enough for the history and the blind spans to reach their limits. */
START_TEST(an_answer_is_right_or_says_that_it_is_uncertain)
{
    static uint8_t truth[STEPS][PLACES];
    struct native_map map = {0};
    struct loader_counts counts = {.known = true};
    uint64_t seed = (uint64_t)_i;
    for (int64_t time = 1; time < STEPS; time++) {
        memcpy(truth[time], truth[time - 1], PLACES);
        uint64_t choice = next_random(&seed) % 8, place = next_random(&seed) % PLACES;
        uint8_t *inode = &truth[time][place];
        if (choice < 2) {
            counts.loads += !*inode;
            counts.unloads += !!*inode;
            *inode = *inode ? 0 : (uint8_t)(1 + place * 2 + choice);
        } else if (choice < 5) {
            report(&map, truth[time], counts, time);
        }
    }
    size_t certain = 0;
    for (int64_t time = 1; time < STEPS; time++) {
        for (size_t place = 0; place < PLACES; place++) {
            struct native_place found = native_map_find(&map, address_of(place) + 5, time, false);
            uint64_t inode = found.module ? found.module->inode : 0;
            require(found.uncertain || inode == truth[time][place], "wrong at time %ld", (long)time);
            certain += !found.uncertain;
        }
    }
    ck_assert_uint_gt(certain, STEPS);
    native_map_clear(&map);
}

START_TEST(a_process_with_no_agent_is_read_from_proc_and_remembered)
{
    clock_calibrate();
    pid_t child = fork();
    if (child == 0) {
        alarm(120);
        _exit(pause());
    }
    struct process process = {0};
    bool followed = native_follow_pid(&process, child);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    ck_assert(followed);
    ck_assert(!native_read_proc(&process));

    struct native_place place = native_map_find(&process.native, (uintptr_t)address_of, TIME_LATEST, false);
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    ck_assert(place.module && place.module->file && place.module->file->is_elf && !place.uncertain);
    ck_assert_str_eq(place.module->path, program);
    native_map_clear(&process.native);
}

START_TEST(only_private_executable_mappings_of_files_are_read)
{
    int maps = memfd_create("maps", 0);
    dprintf(maps,
            "1000-2000 r--p 00000000 08:01 7 /data\n"
            "2000-3000 r-xs 00000000 00:01 8 /memfd:heap (deleted)\n"
            "3000-4000 rwxp 00000000 00:00 0 \n"
            "4000-5000 r-xp 00000000 08:01 9 /%020000d\n"
            "nonsense\n"
            "5000-6000 r-xp 0000a000 103:02 10      /a library.so (deleted)\n",
            0);
    lseek(maps, 0, SEEK_SET);
    struct mapping_reader reader = {0};
    struct mapping mapping;
    ck_assert_int_eq(mapping_read(&reader, maps, &mapping), 1);
    ck_assert(mapping.start == 0x5000 && mapping.end == 0x6000 && mapping.file_offset == 0xa000);
    ck_assert(mapping.inode == 10 && mapping.flags == MAPPING_DELETED);
    ck_assert_str_eq(mapping.path, "/a library.so");
    ck_assert_int_eq(mapping_read(&reader, maps, &mapping), 0);
    close(maps);
}

void native_map_tests(TCase *tests)
{
    tcase_add_loop_test(tests, an_answer_is_right_or_says_that_it_is_uncertain, 0, 4);
    tcase_add_test(tests, a_process_with_no_agent_is_read_from_proc_and_remembered);
    tcase_add_test(tests, only_private_executable_mappings_of_files_are_read);
}
