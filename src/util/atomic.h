/* Atomic operations and memory ordering; the only file that uses libatomic_ops. All operations are
 * on native words, so they work between processes. */
#ifndef SHMCOLL_UTIL_ATOMIC_H
#define SHMCOLL_UTIL_ATOMIC_H

#include <stdbool.h>
#include <stdint.h>

#include <atomic_ops.h>

#if defined(AO_USE_PTHREAD_DEFS) || defined(AO_GENERIC_PTHREAD_H) || \
    !defined(AO_HAVE_int_compare_and_swap_full)
#error "libatomic_ops would emulate atomics with locks, which processes cannot share"
#endif

_Static_assert(sizeof(unsigned) == sizeof(uint32_t), "shared words are 32 bits wide");

/* A struct, so that a plain read or write does not compile by accident. */
typedef struct {
    volatile unsigned bits;
} shmcoll_word;

static inline uint32_t shmcoll_load_relaxed(const shmcoll_word *word)
{
    return AO_int_load(&word->bits);
}

static inline uint32_t shmcoll_load_acquire(const shmcoll_word *word)
{
    return AO_int_load_acquire(&word->bits);
}

static inline void shmcoll_store_relaxed(shmcoll_word *word, uint32_t value)
{
    AO_int_store(&word->bits, value);
}

static inline void shmcoll_store_release(shmcoll_word *word, uint32_t value)
{
    AO_int_store_release(&word->bits, value);
}

/* The read-modify-writes are acquire-release, but not sequentially consistent: on POWER, and on Arm
 * without LSE, a store before one can pass a later load of another word. So Dekker-style flags do
 * not work, and two threads of which one must see the other have to update the same word. */

/* Returns the value before the addition. */
static inline uint32_t shmcoll_fetch_add(shmcoll_word *word, int32_t amount)
{
    return AO_int_fetch_and_add_full(&word->bits, (unsigned) amount);
}

/* Orders nothing if it fails. */
static inline bool shmcoll_compare_and_swap(shmcoll_word *word, uint32_t expected, uint32_t value)
{
    return AO_int_compare_and_swap_full(&word->bits, expected, value) != 0;
}

/* A pointer that the threads of one process share. Never placed in shared memory. */
typedef struct {
    volatile AO_t bits;
} shmcoll_pointer;

static inline void *shmcoll_pointer_load_acquire(const shmcoll_pointer *pointer)
{
    return (void *) AO_load_acquire(&pointer->bits); /* NOLINT(performance-no-int-to-ptr) */
}

static inline void shmcoll_pointer_store_release(shmcoll_pointer *pointer, const void *value)
{
    AO_store_release(&pointer->bits, (AO_t) value);
}

/* Orders nothing if it fails. */
static inline bool shmcoll_pointer_compare_and_swap(shmcoll_pointer *pointer, const void *expected,
                                                    const void *value)
{
    return AO_compare_and_swap_full(&pointer->bits, (AO_t) expected, (AO_t) value) != 0;
}

#endif
