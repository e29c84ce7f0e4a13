/* Copy loops and cache hints. */
#ifndef SHMCOLL_KERNEL_COPY_H
#define SHMCOLL_KERNEL_COPY_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "kernel/probe.h"
#include "util/atomic.h"
#include "util/common.h"

enum { SHMCOLL_LINE_BYTES = 64 };

/* Up to a line, without a call: two fixed-size moves that overlap as needed. */
SHMCOLL_INLINE void shmcoll_copy_short(void *to, const void *from, size_t bytes)
{
    char *out = to;
    const char *in = from;
#define MOVE_ENDS(width) \
    (memcpy(out, in, width), memcpy(out + bytes - (width), in + bytes - (width), width))
    if (bytes >= 32)
        MOVE_ENDS(32);
    else if (bytes >= 16)
        MOVE_ENDS(16);
    else if (bytes >= 8)
        MOVE_ENDS(8);
    else if (bytes >= 4)
        MOVE_ENDS(4);
    else if (bytes >= 2)
        MOVE_ENDS(2);
    else if (bytes == 1)
        memcpy(out, in, 1);
#undef MOVE_ENDS
}

SHMCOLL_INLINE void shmcoll_copy(void *to, const void *from, size_t bytes)
{
    if (bytes <= SHMCOLL_LINE_BYTES)
        shmcoll_copy_short(to, from, bytes);
    else
        memcpy(to, from, bytes);
}

/* Copies past the caches into memory, where the CPU can. Ends with the fence that lets a release
 * store order these writes like any others. */
void shmcoll_copy_streaming(void *to, const void *from, size_t bytes);

#ifdef __SSE2__
enum { SHMCOLL_CAN_STREAM = true };
#else
enum { SHMCOLL_CAN_STREAM = false };
#endif

SHMCOLL_INLINE void shmcoll_prefetch_for_read(const void *line)
{
    __builtin_prefetch(line, 0);
}

/* Keeps the line from pushing others out of the outer caches. */
SHMCOLL_INLINE void shmcoll_prefetch_for_one_read(const void *line)
{
    __builtin_prefetch(line, 0, 0);
}

SHMCOLL_INLINE void shmcoll_prefetch_for_write(void *line)
{
#ifdef __x86_64__
    /* The builtin needs -mprfchw for this; CPUs without the instruction ignore it. */
    __asm__ volatile("prefetchw %0" : : "m"(*(const char *) line));
#else
    __builtin_prefetch(line, 1);
#endif
}

#endif
