/* Words that any rank may write, and that can be read as a whole with no lock and no write.
 *
 * Writers take turns. The version is odd while one is at work, so a reader that finds the same even
 * version before and after has seen all of every put or none of it. Nothing here waits: a function
 * that returns false is called again. */
#ifndef SHMCOLL_SYNC_SLATE_H
#define SHMCOLL_SYNC_SLATE_H

#include <stddef.h>

#include "base/atomic.h"

/* Guards words that lie elsewhere. Starts zeroed. */
typedef struct {
    shmcoll_word writer; /* one more than the rank whose turn it is, or 0 */
    shmcoll_word version;
} shmcoll_slate;

/* The rank that is in the middle of a put, or -1. */
static inline int32_t shmcoll_slate_writer(const shmcoll_slate *slate)
{
    return (int32_t) shmcoll_load_relaxed(&slate->writer) - 1;
}

static inline bool shmcoll_slate_put(shmcoll_slate *slate, int32_t rank, shmcoll_word *words,
                                     const uint32_t *values, size_t count)
{
    /* The swap pairs with the last release below. The load only saves a swap in vain. */
    if (shmcoll_slate_writer(slate) >= 0 ||
        !shmcoll_compare_and_swap(&slate->writer, 0, (uint32_t) rank + 1))
        return false;
    const uint32_t version = shmcoll_load_relaxed(&slate->version);
    shmcoll_store_relaxed(&slate->version, version + 1);
    /* Pairs with the acquire in shmcoll_slate_copy: who sees a word then sees the odd version. */
    for (size_t i = 0; i < count; i++)
        shmcoll_store_release(&words[i], values[i]);
    /* Pairs with the acquire in shmcoll_slate_read. */
    shmcoll_store_release(&slate->version, version + 2);
    shmcoll_store_release(&slate->writer, 0);
    return true;
}

/* Each word is whole, but they may come from different puts. */
static inline void shmcoll_slate_copy(const shmcoll_word *words, uint32_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = shmcoll_load_acquire(&words[i]);
}

static inline bool shmcoll_slate_read(const shmcoll_slate *slate, const shmcoll_word *words,
                                      uint32_t *values, size_t count)
{
    const uint32_t version = shmcoll_load_acquire(&slate->version);
    if (version % 2)
        return false;
    shmcoll_slate_copy(words, values, count);
    return shmcoll_load_relaxed(&slate->version) == version; /* kept last by the acquires */
}

#endif
