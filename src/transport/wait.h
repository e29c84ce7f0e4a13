/* What a rank does between two polls of a peer that is not ready. It first spins, and then backs
 * off: it drives the host's progress, and may yield or sleep. */
#ifndef SHMCOLL_TRANSPORT_WAIT_H
#define SHMCOLL_TRANSPORT_WAIT_H

#include "util/common.h"

/* In the order of SHMCOLL_WAIT's choices. */
typedef enum {
    SHMCOLL_WAIT_AUTO,
    SHMCOLL_WAIT_SPIN,
    SHMCOLL_WAIT_YIELD,
    SHMCOLL_WAIT_SLEEP
} shmcoll_wait_mode;

typedef struct {
    shmcoll_wait_mode mode; /* AUTO means that each rank has a core */
    uint32_t spins;         /* polls before the first back-off */
    void (*progress)(void *context);
    void *context;
} shmcoll_wait_policy;

/* One wait. Starts zeroed. */
typedef struct {
    uint32_t spins, backoffs;
} shmcoll_wait;

shmcoll_wait_policy shmcoll_wait_policy_for(shmcoll_wait_mode mode, bool crowded,
                                            uint32_t poll_frequency,
                                            void (*progress)(void *context), void *context);

/* Lets the host, and perhaps other processes, run. `backoffs` counts this wait's earlier ones. */
void shmcoll_wait_back_off(const shmcoll_wait_policy *policy, uint32_t backoffs);

/* Returns whether it backed off. That is slow anyway, so the caller may then afford slow checks. */
SHMCOLL_INLINE bool shmcoll_wait_once(const shmcoll_wait_policy *policy, shmcoll_wait *wait)
{
    /* A peer may be blocked in point-to-point calls that need this rank's host to make progress
     * many times. So once spinning is over, the host runs between all polls. */
    if (SHMCOLL_RARELY(wait->spins >= policy->spins)) {
        shmcoll_wait_back_off(policy, wait->backoffs++);
        return true;
    }
    wait->spins++;
    shmcoll_cpu_relax();
    return false;
}

#endif
