/* Reaches another process's memory: by mapping its arena, or through the kernel. */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "sys/arena.h"

/* Shared by the process's teams. Only `references` and `next` change, under `lock`. */
typedef struct shmcoll_arena_mapping {
    struct shmcoll_arena_mapping *next;
    uint64_t inode; /* no other file has it while this one is mapped */
    char *base;
    size_t bytes;
    long references;
} mapping;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static mapping *mappings;

static char *map_file(const shmcoll_process *owner, const shmcoll_arena_id *arena)
{
    char path[64];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%" PRId64 "/fd/%" PRId32, owner->id, arena->descriptor);
    /* The owner's program may have closed the descriptor, and opened something else. */
    if (stat(path, &file) != 0 || file.st_ino != arena->inode ||
        (uint64_t) file.st_size != arena->bytes)
        return NULL;
    const int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    /* Inaccessible at first, or mlockall would give it all its pages. */
    char *base = mmap(NULL, (size_t) arena->bytes, PROT_NONE, MAP_SHARED, descriptor, 0);
    close(descriptor);
    if (base == MAP_FAILED)
        return NULL;
    madvise(base, (size_t) arena->bytes, MADV_DONTDUMP);
    return base;
}

static mapping *retain(const shmcoll_process *owner, const shmcoll_arena_id *arena)
{
    pthread_mutex_lock(&lock);
    mapping *found = mappings;
    while (found && found->inode != arena->inode)
        found = found->next;
    if (!found && shmcoll_address_space_is_free() && (found = malloc(sizeof *found))) {
        *found =
            (mapping){mappings, arena->inode, map_file(owner, arena), (size_t) arena->bytes, 0};
        if (found->base) {
            mappings = found;
        } else {
            free(found);
            found = NULL;
        }
    }
    if (found)
        found->references++;
    pthread_mutex_unlock(&lock);
    return found;
}

void shmcoll_arena_view_close(shmcoll_arena_view *view)
{
    if (!view->mapping)
        return;
    pthread_mutex_lock(&lock);
    if (--view->mapping->references == 0) {
        mapping **link = &mappings;
        while (*link != view->mapping)
            link = &(*link)->next;
        *link = view->mapping->next;
        munmap(view->mapping->base, view->mapping->bytes);
        free(view->mapping);
    }
    pthread_mutex_unlock(&lock);
    *view = (shmcoll_arena_view){0};
}

char *shmcoll_arena_reach(shmcoll_arena_view *view, const shmcoll_process *owner,
                          const shmcoll_arena_id *arena, uint64_t address, size_t bytes)
{
    const uint64_t offset = address - arena->address;
    if (view->refused || offset >= arena->bytes || bytes > arena->bytes - offset)
        return NULL;
    if (!view->mapping && !(view->mapping = retain(owner, arena))) {
        view->refused = true;
        return NULL;
    }
    if (offset + bytes > view->usable_bytes) {
        const size_t usable = (size_t) shmcoll_round_to_pages(offset + bytes);
        if (mprotect(view->mapping->base, usable, PROT_READ | PROT_WRITE) != 0)
            return NULL;
        view->usable_bytes = usable;
    }
    return view->mapping->base + offset;
}

/* One system call moves less than 2 GiB. */
static bool copy(__typeof__(process_vm_readv) *move, const shmcoll_process *owner, char *local,
                 uint64_t address, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        const struct iovec there = {(void *) (uintptr_t) (address + done), bytes - done};
        const ssize_t moved =
            move((pid_t) owner->id, &(struct iovec){local + done, bytes - done}, 1, &there, 1, 0);
        if (moved <= 0)
            return false;
        done += (size_t) moved;
    }
    return true;
}

bool shmcoll_remote_read(const shmcoll_process *owner, void *to, uint64_t address, size_t bytes)
{
    return copy(process_vm_readv, owner, to, address, bytes);
}

bool shmcoll_remote_write(const shmcoll_process *owner, uint64_t address, const void *from,
                          size_t bytes)
{
    return copy(process_vm_writev, owner, (char *) from, address, bytes);
}
