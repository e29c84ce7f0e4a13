/* Ranks reach each other's memory in three ways: by flags, by memcpy and by a reduction loop.
 * The counting build of src/tools/sim sees the first two through this header. In any other build it
 * adds no code. */
#ifndef SHMCOLL_KERNEL_PROBE_H
#define SHMCOLL_KERNEL_PROBE_H

#include <string.h>

#include "util/atomic.h"

/* Defined only in the counting build. */
void shmcoll_probe_raise(shmcoll_word *word, uint32_t value);
uint32_t shmcoll_probe_poll(const shmcoll_word *word, uint32_t wanted);
void shmcoll_probe_clear(shmcoll_word *word);
void *shmcoll_probe_copy(void *to, const void *from, size_t bytes);

/* A flag is raised by a release store, and polled by acquire loads until it reaches `wanted`. One
 * that lies in a cell is first cleared, before the cell is published. */
#ifdef SHMCOLL_COUNTING
#define shmcoll_flag_raise shmcoll_probe_raise
#define shmcoll_flag_poll shmcoll_probe_poll
#define shmcoll_flag_clear shmcoll_probe_clear
#undef memcpy
#define memcpy shmcoll_probe_copy
#else
#define shmcoll_flag_raise shmcoll_store_release
#define shmcoll_flag_poll(word, wanted) shmcoll_load_acquire(word)
#define shmcoll_flag_clear(word) shmcoll_store_relaxed(word, 0)
#endif

#endif
