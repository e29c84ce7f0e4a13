/* A segment that ranks find by a name, and that serves as their host until they have a team. */
#ifndef SHMCOLL_SHM_MEETING_H
#define SHMCOLL_SHM_MEETING_H

#include "shm/names.h"
#include "shm/process.h"
#include "shm/segment.h"

typedef struct {
    shmcoll_host host;     /* its context is this meeting, which therefore must not move */
    shmcoll_status status; /* why the host's exchange failed, if it did */
    char cause[400];

    const char *label;
    shmcoll_shm_path path;
    uint64_t deadline_ns;
    shmcoll_process self;
    shmcoll_segment segment;
    bool labelled; /* this rank has yet to remove the label */
    bool seated;
    uint32_t rounds;
} shmcoll_meeting;

/* Rank 0 makes the meeting, and the others wait for it. The arguments must be valid. The caller
 * must leave, whatever the status. */
shmcoll_status shmcoll_meeting_enter(shmcoll_meeting *meeting, const char *label, int rank,
                                     int size, uint64_t deadline_ns);

/* Returns the outcome of all that was done in the meeting, given `status` of the last thing. A rank
 * that has failed tells the others not to wait for it. */
shmcoll_status shmcoll_meeting_leave(shmcoll_meeting *meeting, shmcoll_status status);

#endif
