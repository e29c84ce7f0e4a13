#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include "tools/cli/noise.h"

#include <cmocka.h>

#define TIMES(...) ((const double[]){__VA_ARGS__})

static void the_spread_is_least_median_and_most(void **state)
{
    (void) state;
    const noise_spread odd = noise_spread_of(TIMES(5, 1, 2), 3),
                       even = noise_spread_of(TIMES(9, 1, 2, 4), 4);
    assert_true(odd.least == 1 && odd.median == 2 && odd.most == 5);
    assert_true(even.least == 1 && even.median == 3 && even.most == 9);
}

static void five_runs_differ_if_they_do_not_overlap(void **state)
{
    (void) state;
    const double *base = TIMES(10, 11, 12, 13, 14);
    assert_true(noise_is_exceeded(base, TIMES(15, 16, 17, 18, 90), 5, 0));
    assert_true(noise_is_exceeded(base, TIMES(5, 6, 7, 8, 9), 5, 0));
    assert_false(noise_is_exceeded(base, TIMES(13.5, 16, 17, 18, 19), 5, 0));
    assert_false(noise_is_exceeded(base, TIMES(15, 16, 17, 18, 19), 5, 6));
    assert_false(
        noise_is_exceeded(TIMES(200, 200, 200, 200, 200), TIMES(201, 201, 201, 201, 201), 5, 0));
}

static void fewer_runs_need_a_wide_gap(void **state)
{
    (void) state;
    assert_false(noise_is_exceeded(TIMES(1), TIMES(100), 1, 0));
    assert_false(noise_is_exceeded(TIMES(10, 11), TIMES(15, 16), 2, 0));
    assert_true(noise_is_exceeded(TIMES(10, 11), TIMES(25, 26), 2, 0));
    assert_false(noise_is_exceeded(TIMES(10, 11, 12), TIMES(13, 14, 15), 3, 0));
    assert_true(noise_is_exceeded(TIMES(10, 11, 12), TIMES(17, 18, 19), 3, 0));
}

static void chance_seldom_passes(void **state)
{
    (void) state;
    enum { TRIES = 5000, MOST_RUNS = 12 };
    unsigned short seed[3] = {1, 2, 3};
    for (int runs = 2; runs <= MOST_RUNS; runs++) {
        int passed = 0;
        for (int try = 0; try < TRIES; try++) {
            double times[2 * MOST_RUNS];
            for (int i = 0; i < 2 * runs; i++)
                times[i] = 1 + erand48(seed) * erand48(seed);
            passed += noise_is_exceeded(times, times + runs, runs, 0);
        }
        assert_in_range(passed, 0, TRIES / 25);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_spread_is_least_median_and_most),
        cmocka_unit_test(five_runs_differ_if_they_do_not_overlap),
        cmocka_unit_test(fewer_runs_need_a_wide_gap),
        cmocka_unit_test(chance_seldom_passes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
