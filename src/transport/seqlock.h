/* A seqlock: guards words that any rank may write, and that readers copy without writing anything.
 *
 * Writers exclude each other through `writer`. The version is odd during a put, so a reader that
 * finds the same even version before and after has seen all of every put or none of it. Nothing
 * here waits: a function that returns false is called again. */
#ifndef SHMCOLL_TRANSPORT_SEQLOCK_H
#define SHMCOLL_TRANSPORT_SEQLOCK_H

#include <stddef.h>

#include "util/atomic.h"

/* Guards words that lie elsewhere. Starts zeroed. */
typedef struct {
    shmcoll_word writer; /* one more than the rank that has the lock, or 0 */
    shmcoll_word version;
} shmcoll_seqlock;

/* The rank that is in the middle of a put, or -1. */
static inline int32_t shmcoll_seqlock_writer(const shmcoll_seqlock *seqlock)
{
    return (int32_t) shmcoll_load_relaxed(&seqlock->writer) - 1;
}

static inline bool shmcoll_seqlock_put(shmcoll_seqlock *seqlock, int32_t rank, shmcoll_word *words,
                                       const uint32_t *values, size_t count)
{
    /* The swap pairs with the last release below. The load only avoids a swap that would fail. */
    if (shmcoll_seqlock_writer(seqlock) >= 0 ||
        !shmcoll_compare_and_swap(&seqlock->writer, 0, (uint32_t) rank + 1))
        return false;
    const uint32_t version = shmcoll_load_relaxed(&seqlock->version);
    shmcoll_store_relaxed(&seqlock->version, version + 1);
    /* Pairs with the acquire in shmcoll_seqlock_copy: who sees a word then sees the odd version. */
    for (size_t i = 0; i < count; i++)
        shmcoll_store_release(&words[i], values[i]);
    /* Pairs with the acquire in shmcoll_seqlock_read. */
    shmcoll_store_release(&seqlock->version, version + 2);
    shmcoll_store_release(&seqlock->writer, 0);
    return true;
}

/* Reads without the lock, so the words may come from different puts. The acquires pair with the
 * releases of the words in shmcoll_seqlock_put. */
static inline void shmcoll_seqlock_copy(const shmcoll_word *words, uint32_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = shmcoll_load_acquire(&words[i]);
}

static inline bool shmcoll_seqlock_read(const shmcoll_seqlock *seqlock, const shmcoll_word *words,
                                        uint32_t *values, size_t count)
{
    /* Pairs with the release of the version in shmcoll_seqlock_put. */
    const uint32_t version = shmcoll_load_acquire(&seqlock->version);
    if (version % 2)
        return false;
    shmcoll_seqlock_copy(words, values, count);
    return shmcoll_load_relaxed(&seqlock->version) == version; /* the acquires keep it last */
}

#endif
