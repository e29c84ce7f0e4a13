/* What a rank does between two looks at a peer that is not ready. */
#ifndef SHMCOLL_TRANSPORT_WAIT_H
#define SHMCOLL_TRANSPORT_WAIT_H

#include <stdbool.h>
#include <stdint.h>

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
    uint32_t spins;         /* polls before the first rest */
    void (*progress)(void *context);
    void *context;
} shmcoll_wait_policy;

/* One wait. Starts zeroed. */
typedef struct {
    uint32_t spins, rests;
} shmcoll_wait;

shmcoll_wait_policy shmcoll_wait_policy_for(shmcoll_wait_mode mode, bool crowded,
                                            uint32_t poll_frequency,
                                            void (*progress)(void *context), void *context);

/* Lets the host, and perhaps other processes, run. `rests` counts the earlier ones of this wait. */
void shmcoll_wait_rest(const shmcoll_wait_policy *policy, uint32_t rests);

/* Returns whether it rested, after which a slower look costs little more. */
SHMCOLL_INLINE bool shmcoll_wait_once(const shmcoll_wait_policy *policy, shmcoll_wait *wait)
{
    /* A peer may need this rank's host for each of a thousand messages, so after the first spin
     * the host runs between all polls, as it would in a wait of its own. */
    if (SHMCOLL_RARELY(wait->spins >= policy->spins)) {
        shmcoll_wait_rest(policy, wait->rests++);
        return true;
    }
    wait->spins++;
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
    return false;
}

#endif
