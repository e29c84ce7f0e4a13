/* Further shared memory for a team's ranks: what boards and signals are made of. */
#ifndef SHMCOLL_COLL_ANNEX_H
#define SHMCOLL_COLL_ANNEX_H

#include "shm/region.h"

/* The first member of the object that it serves. */
typedef struct {
    shmcoll_team *team; /* which it holds */
    shmcoll_region region;
} shmcoll_annex;

typedef struct {
    const char *what;     /* for messages */
    size_t private_bytes; /* of the object that starts with the annex */
    size_t note_bytes, slab_bytes;
} shmcoll_annex_plan;

/* Collective. Makes the zeroed object, or holds nothing. Ends like shmcoll_team_create, or with
 * SHMCOLL_ERR_MISMATCH on all ranks if their plans differ. */
shmcoll_status shmcoll_annex_create(shmcoll_team *team, shmcoll_annex_plan plan,
                                    shmcoll_annex **annex);

/* Local. Accepts NULL. */
void shmcoll_annex_free(shmcoll_annex *annex);

#endif
