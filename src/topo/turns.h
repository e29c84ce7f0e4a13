/* A round-robin tournament. In each turn the ranks meet in pairs, and every two meet once, so no
 * rank is read by all at the same time. With an odd number, each rank sits out one turn. */
#ifndef SHMCOLL_TOPO_TURNS_H
#define SHMCOLL_TOPO_TURNS_H

#include <stdint.h>

typedef struct {
    int32_t count;
    const int32_t *partner; /* by turn; the rank itself when it sits out */
    const int32_t *with;    /* by rank: the turn in which this rank meets it */
} shmcoll_turns;

/* One block for free(), or NULL if out of memory. */
shmcoll_turns *shmcoll_turns_create(int32_t size, int32_t rank);

#endif
