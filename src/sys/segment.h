/* POSIX shared-memory segments. A segment has a name only while ranks are attaching. */
#ifndef SHMCOLL_SYS_SEGMENT_H
#define SHMCOLL_SYS_SEGMENT_H

#include "shmcoll.h"

#define SHMCOLL_SHM_FOLDER "/dev/shm"
#include "util/common.h"

/* All that another process needs to open a segment. */
typedef struct {
    uint64_t nonce[2];
    uint64_t bytes;
} shmcoll_segment_id;

/* All zero when nothing is held. */
typedef struct {
    char *base;
    shmcoll_segment_id segment_id;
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

/* The same with the first `reserved_bytes` reserved, and room needed only for those. The caller
 * must close it, whatever the status. */
shmcoll_status shmcoll_segment_create_sparse(shmcoll_segment *segment, uint64_t bytes,
                                             uint64_t reserved_bytes);

/* The same with nothing reserved, and no access until the caller grants it with mprotect. */
shmcoll_status shmcoll_segment_create_inaccessible(shmcoll_segment *segment, uint64_t bytes);

/* Maps a file that the caller has opened and checked, and takes over the descriptor. Declines with
 * SYSTEM; the caller must still close. */
shmcoll_status shmcoll_segment_map_file(shmcoll_segment *segment, int descriptor);

/* Maps the segment of another rank. Declines with APART if it is not there, or with SYSTEM. */
shmcoll_status shmcoll_segment_open(shmcoll_segment *segment, const shmcoll_segment_id *segment_id);

/* Reserves whole pages on the caller's NUMA node, so that touching them cannot raise SIGBUS.
 * Opens the segment again if its descriptor was dropped. Declines with FULL or SYSTEM. */
shmcoll_status shmcoll_segment_reserve(shmcoll_segment *segment, size_t offset, size_t bytes);

/* Prefaults the whole mapping for reading. Every page must be reserved. */
void shmcoll_pages_map_ahead(void *address, size_t bytes);

/* Reserves unused pages of a sparse segment, and needs no descriptor. Declines with FULL. */
shmcoll_status shmcoll_pages_reserve(void *address, size_t bytes);

/* madvise with an advice that discards pages, even if the program has locked them. */
bool shmcoll_pages_discard(void *address, size_t bytes, int advice);

/* What /dev/shm can give now, and could if it were empty, with room left for the host. */
uint64_t shmcoll_shm_room(void);
uint64_t shmcoll_shm_capacity(void);

/* Closes the descriptor. The creator's flock stays, because the mapping keeps the file open. */
void shmcoll_segment_drop_descriptor(shmcoll_segment *segment);

/* Any rank may do this for the creator, once all have opened the segment. */
void shmcoll_segment_remove_name(shmcoll_segment *segment);

/* Gives up the descriptor and, in the creator, the name. The mapping stays. */
void shmcoll_segment_seal(shmcoll_segment *segment);

/* Seals and unmaps. Does nothing to a segment that holds nothing. */
void shmcoll_segment_close(shmcoll_segment *segment);

/* A process sweeps stale names before its first create, unless it calls this: another rank has. */
void shmcoll_segment_skip_sweep(void);

/* ---- Names in /dev/shm, in names.c ----
 *
 * Every segment is created under a random name, its nonce. One that ranks must find without a host
 * is then given a label as a second name. */

/* The first word of a labelled segment, in every version. */
#define SHMCOLL_LABEL_MAGIC UINT32_C(0x73686d4a)

enum { SHMCOLL_LABEL_MOST_BYTES = 128, SHMCOLL_SEGMENT_MODE = 0600 };

typedef struct {
    char text[SHMCOLL_LABEL_MOST_BYTES + 64];
} shmcoll_shm_path;

shmcoll_shm_path shmcoll_path_of_nonce(const uint64_t nonce[2]);

/* `label` must be valid. */
shmcoll_shm_path shmcoll_path_of_label(const char *label);

/* The form that shm_open takes. */
const char *shmcoll_path_name(const shmcoll_shm_path *path);

/* Letters, digits, ".", "_" and "-", and not too many. */
bool shmcoll_label_valid(const char *label);

/* Opens the labelled segment if its creator is alive, and removes it if not. Returns a descriptor
 * or -1. If the file must be refused, `problem` says why; it is NULL if there is just none. */
int shmcoll_label_open(const shmcoll_shm_path *path, const char **problem);

/* Removes this user's names whose creators died before giving them up. */
void shmcoll_names_sweep(void);

#endif
