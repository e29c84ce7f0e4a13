#ifndef SHMCOLL_BASE_COMPILER_H
#define SHMCOLL_BASE_COMPILER_H

/* For the small-message path. Only when everything is inlined does its state stay in registers. */
#define SHMCOLL_INLINE static inline __attribute__((always_inline))

#define SHMCOLL_RARELY(condition) __builtin_expect(!!(condition), 0)

#endif
