/* The back-off of a waiting rank, for each mode of SHMCOLL_WAIT. */
#include "transport/wait.h"

#include <sched.h>

enum {
    /* A call into the host can cost as much as a switch of processes, so short waits make none. */
    YIELDS_BEFORE_PROGRESS = 8,
    /* A yield takes several times as long as a call of the host's progress, so AUTO makes few. */
    BACKOFFS_PER_YIELD = 512,
    YIELDS_BEFORE_SLEEP = 256,
    /* Each sleep is one unit longer. With the kernel's slack, the longest stays under 1 ms. */
    SLEEP_UNIT_NS = 25000,
    MOST_SLEEP_UNITS = 36
};

shmcoll_wait_policy shmcoll_wait_policy_for(shmcoll_wait_mode mode, bool crowded,
                                            uint32_t poll_frequency,
                                            void (*progress)(void *context), void *context)
{
    if (mode == SHMCOLL_WAIT_AUTO && crowded)
        mode = SHMCOLL_WAIT_YIELD;
    const bool spins = mode == SHMCOLL_WAIT_AUTO || mode == SHMCOLL_WAIT_SPIN;
    return (shmcoll_wait_policy){mode, spins ? poll_frequency : 0, progress, context};
}

void shmcoll_wait_back_off(const shmcoll_wait_policy *policy, uint32_t backoffs)
{
    const bool sleeps = policy->mode == SHMCOLL_WAIT_SLEEP && backoffs >= YIELDS_BEFORE_SLEEP;
    const bool only_yields = policy->mode >= SHMCOLL_WAIT_YIELD && !sleeps;
    const long units = (long) MIN(backoffs - YIELDS_BEFORE_SLEEP + 1, MOST_SLEEP_UNITS);

    if (policy->progress && (!only_yields || backoffs >= YIELDS_BEFORE_PROGRESS))
        policy->progress(policy->context);

    /* A long wait yields even in AUTO, because threads and other jobs may compete for the core
     * without the team knowing. A yield returns at once when nobody wants the core. */
    if (sleeps)
        nanosleep(&(struct timespec){.tv_nsec = SLEEP_UNIT_NS * units}, NULL);
    else if (only_yields ||
             (policy->mode == SHMCOLL_WAIT_AUTO && (backoffs + 1) % BACKOFFS_PER_YIELD == 0))
        sched_yield();
}
