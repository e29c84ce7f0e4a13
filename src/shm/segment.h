/* POSIX shared-memory segments. A segment has a name only while ranks are attaching. */
#ifndef SHMCOLL_SHM_SEGMENT_H
#define SHMCOLL_SHM_SEGMENT_H

#include "shmcoll.h"

/* All that another process needs to open a segment. */
typedef struct {
    uint64_t nonce[2];
    uint64_t bytes;
} shmcoll_ticket;

/* All zero when nothing is held. */
typedef struct {
    char *base;
    shmcoll_ticket ticket;
    int descriptor;
    bool open;    /* `descriptor` is valid */
    bool creator; /* this rank made it */
    bool named;   /* the creator has yet to remove the name */
} shmcoll_segment;

size_t shmcoll_page_bytes(void);

uint64_t shmcoll_round_to_pages(uint64_t bytes);

/* Bits that no other call, in any process, is likely to give. */
void shmcoll_make_nonce(uint64_t nonce[2]);

/* Creates and maps a zeroed segment with no page reserved yet. Declines with FULL if it would not
 * leave the host room in /dev/shm, and with SYSTEM otherwise. */
shmcoll_status shmcoll_segment_create(shmcoll_segment *segment, size_t bytes);

/* The same with every page reserved. The caller must close it, whatever the status. */
shmcoll_status shmcoll_segment_create_whole(shmcoll_segment *segment, uint64_t bytes);

/* Maps a file that the caller has opened and checked, and takes over the descriptor. Declines with
 * SYSTEM; the caller must still close. */
shmcoll_status shmcoll_segment_map_file(shmcoll_segment *segment, int descriptor);

/* Maps the segment of another rank. Declines with APART if it is not there, or with SYSTEM. */
shmcoll_status shmcoll_segment_open(shmcoll_segment *segment, const shmcoll_ticket *ticket);

/* Reserves whole pages on the caller's NUMA node, so that touching them cannot raise SIGBUS.
 * Opens the segment again if its descriptor was dropped. Declines with FULL or SYSTEM. */
shmcoll_status shmcoll_segment_reserve(shmcoll_segment *segment, size_t offset, size_t bytes);

/* Once every page is reserved, spares this process the faults of first reading them. */
void shmcoll_segment_map_ahead(const shmcoll_segment *segment);

/* The creator's lock lasts as long as its mapping. */
void shmcoll_segment_drop_descriptor(shmcoll_segment *segment);

/* Any rank may do this for the creator, once all have opened the segment. */
void shmcoll_segment_remove_name(shmcoll_segment *segment);

/* Gives up the descriptor and, in the creator, the name. The mapping stays. */
void shmcoll_segment_seal(shmcoll_segment *segment);

/* Seals and unmaps. Does nothing to a segment that holds nothing. */
void shmcoll_segment_close(shmcoll_segment *segment);

/* A process sweeps before its first create, unless it has said here that another rank does. */
void shmcoll_segment_skip_sweep(void);

#endif
