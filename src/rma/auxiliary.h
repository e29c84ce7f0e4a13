/* An auxiliary region: further shared memory for a team's ranks, used by boards and signals. */
#ifndef SHMCOLL_RMA_AUXILIARY_H
#define SHMCOLL_RMA_AUXILIARY_H

#include "sys/region.h"

/* The first member of the object that it serves. */
typedef struct {
    shmcoll_team *team; /* of which it has a reference */
    shmcoll_region region;
} shmcoll_aux;

typedef struct {
    const char *what;     /* for messages */
    size_t private_bytes; /* of the object that starts with the shmcoll_aux */
    size_t common_bytes, slab_bytes;
} shmcoll_aux_plan;

/* Collective. Makes the zeroed object, or holds nothing. Ends like shmcoll_team_create, or with
 * SHMCOLL_ERR_MISMATCH on all ranks if their plans differ. */
shmcoll_status shmcoll_aux_create(shmcoll_team *team, shmcoll_aux_plan plan, shmcoll_aux **aux);

/* Local. Accepts NULL. */
void shmcoll_aux_free(shmcoll_aux *aux);

#endif
