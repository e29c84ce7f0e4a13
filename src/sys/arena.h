/* The arena: one sparse file in /dev/shm for each process, from which shmcoll_alloc takes the
 * user's buffers. It has no name. Peers open it through /proc, and map it once. */
#ifndef SHMCOLL_SYS_ARENA_H
#define SHMCOLL_SYS_ARENA_H

#include "sys/process.h"
#include "sys/segment.h"

typedef struct {
    uint64_t address, bytes; /* in its own process; both 0 if there is no arena */
    uint64_t inode;
    int32_t descriptor;
} shmcoll_arena_id;

/* Takes no lock. */
shmcoll_arena_id shmcoll_arena_own(void);

/* False under a limit on address space, which is the program's to spend. */
bool shmcoll_address_space_is_free(void);

/* ---- Another process's memory, in remote.c ---- */

/* One user's reference to a mapping of another process's arena. Starts zeroed. */
typedef struct {
    struct shmcoll_arena_mapping *mapping;
    size_t usable_bytes;
    bool refused;
} shmcoll_arena_view;

/* Where those bytes of the other process are in this one. NULL unless they lie in its arena, and
 * that can be mapped. The process must be in this one's PID namespace. */
char *shmcoll_arena_reach(shmcoll_arena_view *view, const shmcoll_process *owner,
                          const shmcoll_arena_id *arena, uint64_t address, size_t bytes);

void shmcoll_arena_view_close(shmcoll_arena_view *view);

/* Copies by the kernel. False if it refuses; some of the bytes may have been copied. */
bool shmcoll_remote_read(const shmcoll_process *owner, void *to, uint64_t address, size_t bytes);
bool shmcoll_remote_write(const shmcoll_process *owner, uint64_t address, const void *from,
                          size_t bytes);

#endif
