/* Where in the machine a rank is bound. */
#ifndef SHMCOLL_TOPO_PLACE_H
#define SHMCOLL_TOPO_PLACE_H

#include <stdint.h>

enum { SHMCOLL_NOWHERE = -1 };

/* Numbers that mean the same in every process of the node. SHMCOLL_NOWHERE where the binding
 * spans several objects of that kind, or the machine has none. */
typedef struct {
    int32_t package;
    int32_t numa;
    int32_t cache; /* the last-level cache */
} shmcoll_place;

typedef enum { SHMCOLL_PACKAGE, SHMCOLL_NUMA, SHMCOLL_CACHE, SHMCOLL_KINDS } shmcoll_kind;

static inline int32_t shmcoll_place_object(shmcoll_place place, shmcoll_kind kind)
{
    return kind == SHMCOLL_PACKAGE ? place.package
           : kind == SHMCOLL_NUMA  ? place.numa
                                   : place.cache;
}

/* `cpus` is a list such as "0-3,8", or NULL for the calling thread's binding. Thread-safe.
 * If anything fails the rank is nowhere, which costs only speed. */
shmcoll_place shmcoll_place_locate(const char *cpus);

#endif
