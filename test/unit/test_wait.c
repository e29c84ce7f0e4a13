/* What each way of waiting asks of the kernel and of the host. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <time.h>

#include "transport/wait.h"

#include <cmocka.h>

enum { POLLS = 100000, POLL_FREQUENCY = 99 };

static struct {
    int yields, sleeps, progress;
    long longest_sleep_ns;
} made;

int count_yield(void) __asm__("__wrap_sched_yield");
int count_yield(void)
{
    made.yields++;
    return 0;
}

int count_sleep(const struct timespec *time, void *left) __asm__("__wrap_nanosleep");
int count_sleep(const struct timespec *time, void *left)
{
    (void) left;
    assert_int_equal(time->tv_sec, 0);
    made.sleeps++;
    if (time->tv_nsec > made.longest_sleep_ns)
        made.longest_sleep_ns = time->tv_nsec;
    return 0;
}

static void count_progress(void *context)
{
    (void) context;
    made.progress++;
}

static void wait_for(int polls, shmcoll_wait_mode mode, bool crowded)
{
    const shmcoll_wait_policy policy =
        shmcoll_wait_policy_for(mode, crowded, POLL_FREQUENCY, count_progress, NULL);
    shmcoll_wait wait = {0};
    made.yields = made.sleeps = made.progress = 0;
    while (polls--)
        shmcoll_wait_once(&policy, &wait);
}

static void auto_spins_first_and_never_sleeps(void **state)
{
    (void) state;
    wait_for(POLL_FREQUENCY, SHMCOLL_WAIT_AUTO, false);
    assert_true(made.yields == 0 && made.progress == 0);
    wait_for(POLLS, SHMCOLL_WAIT_AUTO, false);
    assert_true(made.sleeps == 0 && made.yields > 0 && made.yields < POLLS / 100);
}

/* A peer may need an answer from this rank's host for each of many messages. */
static void a_long_wait_drives_the_host_between_all_polls(void **state)
{
    (void) state;
    wait_for(POLLS, SHMCOLL_WAIT_AUTO, false);
    assert_int_equal(made.progress, POLLS - POLL_FREQUENCY);
    wait_for(POLLS, SHMCOLL_WAIT_SPIN, false);
    assert_int_equal(made.progress, POLLS - POLL_FREQUENCY);
    wait_for(POLLS, SHMCOLL_WAIT_AUTO, true);
    assert_in_range(made.progress, POLLS - 16, POLLS);
}

static void auto_yields_at_once_when_crowded(void **state)
{
    (void) state;
    wait_for(POLLS, SHMCOLL_WAIT_AUTO, true);
    assert_true(made.yields == POLLS && made.sleeps == 0 && made.progress > 0);
}

static void spin_keeps_its_core_even_when_crowded(void **state)
{
    (void) state;
    wait_for(POLLS, SHMCOLL_WAIT_SPIN, true);
    assert_true(made.yields == 0 && made.sleeps == 0 && made.progress > 0);
}

static void sleep_is_short_and_the_host_runs_between_sleeps(void **state)
{
    (void) state;
    wait_for(POLLS, SHMCOLL_WAIT_SLEEP, false);
    assert_true(made.sleeps > POLLS - 1000 && made.progress >= made.sleeps);
    assert_in_range(made.longest_sleep_ns, 1, 900000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(auto_spins_first_and_never_sleeps),
        cmocka_unit_test(a_long_wait_drives_the_host_between_all_polls),
        cmocka_unit_test(auto_yields_at_once_when_crowded),
        cmocka_unit_test(spin_keeps_its_core_even_when_crowded),
        cmocka_unit_test(sleep_is_short_and_the_host_runs_between_sleeps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
