#include "transport/wait.h"

#include <sched.h>
#include <time.h>

enum {
    /* A call into the host can cost as much as a switch of processes, so short waits make none. */
    YIELDS_BEFORE_PROGRESS = 8,
    /* A yield takes several times as long as the host does to answer a peer. */
    RESTS_PER_YIELD = 512,
    YIELDS_BEFORE_SLEEP = 256,
    /* Each sleep is longer by a step. With the kernel's slack, the longest stays under 1 ms. */
    SLEEP_STEP_NS = 25000,
    MOST_SLEEP_STEPS = 36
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

static void sleep_for(uint32_t steps)
{
    const long ns = SLEEP_STEP_NS * (long) (steps < MOST_SLEEP_STEPS ? steps : MOST_SLEEP_STEPS);
    nanosleep(&(struct timespec){.tv_nsec = ns}, NULL);
}

void shmcoll_wait_rest(const shmcoll_wait_policy *policy, uint32_t rests)
{
    const bool sleeps = policy->mode == SHMCOLL_WAIT_SLEEP && rests >= YIELDS_BEFORE_SLEEP;
    const bool only_yields = policy->mode >= SHMCOLL_WAIT_YIELD && !sleeps;

    if (policy->progress && (!only_yields || rests >= YIELDS_BEFORE_PROGRESS))
        policy->progress(policy->context);

    /* A long wait yields even in AUTO: threads and other jobs crowd a node unseen, and a yield
     * returns at once when nobody wants the core. */
    if (sleeps)
        sleep_for(rests - YIELDS_BEFORE_SLEEP + 1);
    else if (only_yields ||
             (policy->mode == SHMCOLL_WAIT_AUTO && (rests + 1) % RESTS_PER_YIELD == 0))
        sched_yield();
}
