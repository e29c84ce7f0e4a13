/* The directory of the teams that live in the node's pool. With it a team is made and freed with no
 * call to the host, no wait for a peer, and in the steady state no system call.
 *
 * The ranks of a new team each look its identity up. The first to come finds none, and decides for
 * all: it takes over a freed team of the same members, or cuts a new region from the pool, or
 * records that there is no memory. The entry keeps that answer until the last has come.
 *
 * A freed team is kept whole: its region in the pool, and each rank's private state in its process.
 * Its next user goes on at the ring positions where the last one stopped, so no stamp or counter
 * can look new. That needs every rank to have stopped at the same place; otherwise the pages are
 * dropped. Kept teams, and the bulk cells of idle ones, are given up when memory is short. */
#ifndef SHMCOLL_TEAM_DIRECTORY_H
#define SHMCOLL_TEAM_DIRECTORY_H

#include <pthread.h>

#include "sys/pool.h"
#include "sys/process.h"
#include "topo/hierarchy.h"

/* One of the node's ranks. */
typedef struct {
    /* The rank writes these two while the pool is attached. */
    _Alignas(64) shmcoll_process process;
    char cpus[440];
    shmcoll_word left; /* 1 once it will call no more; whoever sees that sees all that it did */
    /* Under the lock. Found when first needed, so that hwloc is loaded only for a team. */
    bool located;
    shmcoll_place place;
} shmcoll_node_rank;

/* One team, whether it is forming, in use or kept. Entries are numbered from 1, and never unmapped.
 * The plain fields are under the directory's lock. */
typedef struct {
    _Alignas(128) uint64_t identity;
    uint64_t members;   /* a hash of the node's ranks that it has, in order */
    uint64_t settings;  /* the stamp of those that it was made with */
    uint32_t next;      /* in the one list that has it: forming, freed, kept or unused */
    uint32_t next_bulk; /* in the list of teams with bulk cells */
    int32_t size;
    int32_t absent;      /* ranks that have yet to come */
    int32_t status;      /* a shmcoll_status: what they are all told */
    uint32_t generation; /* counts the users of the region, from 1 */
    shmcoll_extent region, bulk;
    shmcoll_word serial; /* changes when the region is dropped; orders nothing */
    /* Each rank updates these three as it frees the team, `references` last. */
    shmcoll_word balance; /* 0 in the end if all stopped at one place */
    shmcoll_word unfit;   /* nonzero if some rank cannot use its private state again */
    shmcoll_word references;
} shmcoll_entry;

/* The start of the pool's segment. */
typedef struct {
    _Alignas(128) pthread_mutex_t lock; /* guards the plain fields */
    /* A Treiber stack of teams that all ranks have freed, so that freeing takes no lock. */
    shmcoll_word freed;
    uint32_t forming, kept, unused, with_bulk; /* the first of each list, or 0 */
    uint32_t kept_count, entry_count;
    bool broken; /* a process died with the lock held */
    /* Nonzero while some team that could not even be given an entry has ranks yet to come. */
    uint64_t unlisted;
    _Alignas(128) shmcoll_word drops; /* of regions so far; orders nothing */
    shmcoll_node_rank ranks[];
} shmcoll_directory_header;

/* One process's view. It stays valid until the process exits. */
typedef struct shmcoll_directory {
    shmcoll_directory_header *shared;
    shmcoll_entry *entries;
    uint32_t most_entries;
    int32_t ranks;
    pid_t process; /* a forked child is none of the ranks */
    shmcoll_pool pool;
    /* The private states that are kept, and `drops` when stale ones were last looked for. */
    pthread_mutex_t kept_lock;
    shmcoll_team *kept;
    uint32_t drops_seen;
    struct shmcoll_directory *earlier; /* the one before, which old teams may still use */
} shmcoll_directory;

/* That of this process's last shmcoll_pool_attach, or NULL. */
shmcoll_directory *shmcoll_directory_current(void);

/* ---- For one team ---- */

/* A rank's link to its team's entry. `directory` is NULL for a team with segments of its own. */
typedef struct {
    shmcoll_directory *directory;
    shmcoll_entry *entry;
    uint32_t serial, generation;
    shmcoll_extent region;
    shmcoll_team *next_kept;
} shmcoll_listing;

/* Looks the team up, or enters it. Every member gets the same status. */
shmcoll_status shmcoll_directory_enter(shmcoll_directory *directory, uint64_t identity,
                                       const int *members, int32_t rank, int32_t size,
                                       shmcoll_listing *listing);

/* Drops this rank's reference. `position` says where it stopped, and `fit` whether it has kept its
 * private state. */
void shmcoll_directory_release(const shmcoll_listing *listing, int32_t rank, int32_t size,
                               uint32_t position, bool fit);

/* For the leader, in a call: gives the team bulk cells with rings of up to `bytes`, or takes those
 * back that the team could not use. */
shmcoll_status shmcoll_directory_take_bulk(const shmcoll_team *team, uint64_t bytes,
                                           shmcoll_extent *extent);
void shmcoll_directory_return_bulk(const shmcoll_team *team);

/* Gives up one kept team or one idle team's bulk cells. False if there is neither. */
bool shmcoll_directory_make_room(void);

/* Gives up all kept teams. */
void shmcoll_directory_drop_kept(shmcoll_directory *directory);

#endif
