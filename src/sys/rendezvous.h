/* A rendezvous: a segment that ranks without a host find by a label. It provides the allgather that
 * a team's set-up needs, as a shmcoll_host. */
#ifndef SHMCOLL_SYS_RENDEZVOUS_H
#define SHMCOLL_SYS_RENDEZVOUS_H

#include "sys/process.h"
#include "sys/segment.h"

typedef struct {
    shmcoll_host host;     /* its context is this rendezvous, which therefore must not move */
    shmcoll_status status; /* why the host's exchange failed, if it did */
    char cause[400];

    const char *label;
    shmcoll_shm_path path;
    uint64_t deadline_ns;
    shmcoll_process self;
    shmcoll_segment segment;
    bool labelled; /* this rank has yet to remove the label */
    bool has_slot;
    uint32_t rounds;
} shmcoll_rendezvous;

/* Rank 0 makes the rendezvous, and the others wait for it. The arguments must be valid. The caller
 * must leave, whatever the status. */
shmcoll_status shmcoll_rendezvous_enter(shmcoll_rendezvous *rendezvous, const char *label, int rank,
                                        int size, uint64_t deadline_ns);

/* `status` is that of the set-up. Returns it, or the rendezvous's own failure if there was one,
 * which is more precise. A rank that has failed tells the others not to wait for it. */
shmcoll_status shmcoll_rendezvous_leave(shmcoll_rendezvous *rendezvous, shmcoll_status status);

#endif
