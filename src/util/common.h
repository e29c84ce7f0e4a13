/* What nearly every file needs: basic types, MIN and MAX, compiler hints, assertions, the clock. */
#ifndef SHMCOLL_UTIL_COMMON_H
#define SHMCOLL_UTIL_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>
#include <time.h>

/* For the small-message path. Only when everything is inlined does its state stay in registers. */
#define SHMCOLL_INLINE static inline __attribute__((always_inline))

#define SHMCOLL_RARELY(condition) __builtin_expect(!!(condition), 0)

/* An invariant. Checked only with -DSHMCOLL_ASSERTIONS, as in the engine that unit tests link. */
#ifdef SHMCOLL_ASSERTIONS
#include <assert.h>
#define SHMCOLL_ASSERT(condition) assert(condition)
#else
#define SHMCOLL_ASSERT(condition) ((void) sizeof(!(condition)))
#endif

/* Hashes `value` into `hash`, with SplitMix64's finaliser. */
static inline uint64_t shmcoll_mix(uint64_t hash, uint64_t value)
{
    hash = (hash + 1) * UINT64_C(0x9e3779b97f4a7c15) + value;
    hash = (hash ^ hash >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    hash = (hash ^ hash >> 27) * UINT64_C(0x94d049bb133111eb);
    return hash ^ hash >> 31;
}

/* Tells the CPU that this is a spin loop. */
SHMCOLL_INLINE void shmcoll_cpu_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Nanoseconds since some fixed moment. Never goes back. */
static inline uint64_t shmcoll_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t) now.tv_sec * 1000000000U + (uint64_t) now.tv_nsec;
}

#endif
