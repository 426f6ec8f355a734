#include "server/queries/distribution.h"

#include <float.h>
#include <math.h>

#include "tests/unit/suites.h"

static double mean_of(const double *values, size_t count)
{
    size_t memory = 0;
    struct distribution distribution = {.type = RINGSIDE_TYPE_F64, .memory = &memory};
    for (size_t i = 0; i < count; i++)
        distribution_add(&distribution, &(struct field_value){.type = RINGSIDE_TYPE_F64, .real = values[i]});
    double mean = distribution_mean(&distribution);
    distribution_clear(&distribution);
    return mean;
}

START_TEST(a_mean_is_finite_though_its_sum_is_not)
{
    ck_assert_double_eq(mean_of((double[]){DBL_MAX, DBL_MAX, DBL_MAX}, 3), DBL_MAX);
    ck_assert_double_eq(mean_of((double[]){5, -DBL_MAX, -DBL_MAX, DBL_MAX, DBL_MAX}, 5), 1);
    ck_assert(mean_of((double[]){DBL_MAX, DBL_MAX, -INFINITY}, 3) == -INFINITY);
}
END_TEST

void distribution_tests(TCase *tests)
{
    tcase_add_test(tests, a_mean_is_finite_though_its_sum_is_not);
}
