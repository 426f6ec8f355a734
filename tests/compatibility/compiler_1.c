/* Recording compilations as the first release offered it, frozen. plugin_1.c repeats them. */
#include <ringside_replay.h>

#include "expect.h"

int main(void)
{
    struct ringside_compiler_option option = {"first", "a"};
    struct ringside_compilation_input input = {.size = sizeof input,
                                               .compiler = "old",
                                               .target = "x86_64",
                                               .name = "method",
                                               .bytes = "b",
                                               .byte_count = 1,
                                               .options = &option,
                                               .option_count = 1};
    EXPECT(RINGSIDE_COLLECTING() && ringside_collecting());
    ringside_compilation_cancel(ringside_compilation_begin(&input));

    struct ringside_compilation *compilation = ringside_compilation_begin(&input);
    EXPECT(compilation && ringside_compilation_query(compilation, "third", "key", 3, "c", 1) == 0);
    EXPECT(ringside_compilation_file(compilation, "fourth.h", "d", 1) == 0);
    struct ringside_compilation_result result = {.size = sizeof result, .code = "abcd", .code_size = 4};
    EXPECT(ringside_compilation_end(compilation, &result) == 0);
}
