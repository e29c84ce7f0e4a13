/* A number that only grows, written by one rank and read by others.
 *
 * Ranks count in 64 bits and share the low 32, which every CPU stores in one piece. A reader
 * restores the rest from its own count, so the two must stay within 2^31 of each other. */
#ifndef SHMCOLL_SYNC_COUNTER_H
#define SHMCOLL_SYNC_COUNTER_H

#include "base/compiler.h"
#include "kernel/probe.h"

/* Two lines, since some CPUs fetch them in pairs. */
typedef struct {
    _Alignas(128) shmcoll_word low_bits;
    shmcoll_word header; /* beside a `filled` counter: a copy of the latest cell's */
} shmcoll_counter;

SHMCOLL_INLINE void shmcoll_counter_raise(shmcoll_counter *counter, uint64_t value)
{
    /* Pairs with the acquire in shmcoll_counter_reached. */
    shmcoll_flag_raise(&counter->low_bits, (uint32_t) value);
}

/* `seen` remembers the last value read, so that one load serves until the reader has used it up.
 * `own` is the reader's count. */
SHMCOLL_INLINE bool shmcoll_counter_reached(const shmcoll_counter *counter, uint64_t *seen,
                                            uint64_t own, uint64_t goal)
{
    if (*seen >= goal)
        return true;
    /* Pairs with the release in shmcoll_counter_raise. */
    const uint32_t low_bits = shmcoll_flag_poll(&counter->low_bits, (uint32_t) goal);
    *seen = own + (uint64_t) (int64_t) (int32_t) (low_bits - (uint32_t) own);
    return *seen >= goal;
}

#endif
