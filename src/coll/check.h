/* SHMCOLL_CHECK: before a call moves anything, its ranks compare their arguments. */
#ifndef SHMCOLL_COLL_CHECK_H
#define SHMCOLL_COLL_CHECK_H

#include "coll/select.h"

/* Two ranks that disagree. */
typedef struct {
    uint32_t subject; /* 0 if nothing was found */
    uint32_t operation;
    int32_t rank[2];
    uint64_t value[2];
} shmcoll_finding;

/* What a team needs for it. Freed with free(). NULL if out of memory. */
typedef struct shmcoll_check shmcoll_check;
shmcoll_check *shmcoll_check_create(int32_t size);

/* Whether the call is the one that the check itself makes. */
bool shmcoll_check_owns(const shmcoll_call *call);

void shmcoll_check_begin(shmcoll_call *call);

/* Resumes like a step. When it is done, all ranks have the same finding in their calls. */
bool shmcoll_check_advance(shmcoll_call *call);

/* Gives the calling thread the finding as the cause of SHMCOLL_ERR_MISMATCH. */
shmcoll_status shmcoll_check_failure(const shmcoll_finding *finding);

#endif
