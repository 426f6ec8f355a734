#include <stdlib.h>

#include "tests/unit/suites.h"

#define TIMEOUT_SECONDS 120

static void add_suite(SRunner *runner, const char *name, void (*add_tests)(TCase *tests))
{
    Suite *suite = suite_create(name);
    TCase *tests = tcase_create(name);
    tcase_set_timeout(tests, TIMEOUT_SECONDS);
    add_tests(tests);
    suite_add_tcase(suite, tests);
    srunner_add_suite(runner, suite);
}

int main(void)
{
    SRunner *runner = srunner_create(NULL);
#define ADD_SUITE(name) add_suite(runner, #name, name##_tests);
    SUITES(ADD_SUITE)
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner), run = srunner_ntests_run(runner);
    srunner_free(runner);
    return failed == 0 && run > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
