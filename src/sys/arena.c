/* shmcoll_alloc: whole pages of the process's arena, by first fit. Nothing here calls malloc while
 * it holds the lock, because the heap library sends malloc here. */
#include "sys/arena.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "util/atomic.h"

enum {
    MOST_BLOCKS = 16384,
    /* Fresh pages cost far more than a collective on them, so some freed blocks are kept. */
    MOST_KEPT_BYTES = 64 << 20
};

/* Each rank maps the arena of every peer. */
#define MOST_ARENA_BYTES (UINT64_C(64) << 30)

typedef struct {
    size_t offset, bytes;
    bool kept; /* freed, but it still has its pages */
} block;

static struct {
    pthread_mutex_t lock; /* guards the rest */
    bool tried;
    bool inherited; /* this is a forked child, whose blocks are private copies */
    shmcoll_segment segment;
    shmcoll_arena_id id;
    size_t usable_bytes; /* the rest is inaccessible, or mlockall would give it pages */
    size_t live_bytes, kept_bytes, peak_bytes;
    char *alias; /* a second mapping, which has none of the guard pages that the program may set */
    char *copy;  /* of the blocks, during a fork */
    size_t count;
} arena = {.lock = PTHREAD_MUTEX_INITIALIZER};

static block blocks[MOST_BLOCKS]; /* by offset; under the same lock */

/* The arena's address, stored once its `id` is filled in. */
static shmcoll_pointer base;

static char *arena_base(void)
{
    return shmcoll_pointer_load_acquire(&base); /* pairs with the release in create */
}

shmcoll_arena_id shmcoll_arena_own(void)
{
    return arena_base() && !arena.inherited ? arena.id : (shmcoll_arena_id){0};
}

bool shmcoll_address_space_is_free(void)
{
    struct rlimit limit;
    return sizeof(void *) >= 8 && getrlimit(RLIMIT_AS, &limit) == 0 &&
           limit.rlim_cur == RLIM_INFINITY;
}

/* ---- Fork ----
 *
 * A child must neither change its parent's data nor see later changes. So the parent copies the
 * blocks to private memory first, and the child moves that to their addresses. */

static bool is_shared(void)
{
    return arena_base() && !arena.inherited;
}

static void before_fork(void)
{
    pthread_mutex_lock(&arena.lock);
    const size_t bytes = arena.usable_bytes;
    arena.copy = MAP_FAILED;
    if (!is_shared() || arena.live_bytes == 0 || mprotect(arena.alias, bytes, PROT_READ) != 0)
        return;
    arena.copy = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (const block *at = blocks; arena.copy != MAP_FAILED && at < blocks + arena.count; at++)
        if (!at->kept)
            memcpy(arena.copy + at->offset, arena.alias + at->offset, at->bytes);
    mprotect(arena.alias, bytes, PROT_NONE);
}

static void in_parent(void)
{
    if (arena.copy != MAP_FAILED)
        munmap(arena.copy, arena.usable_bytes);
    pthread_mutex_unlock(&arena.lock);
}

static void in_child(void)
{
    char *const address = arena.segment.base;
    const size_t bytes = arena.usable_bytes;
    if (is_shared()) {
        /* With no memory for the copy, at least the child's writes stay its own. */
        if (arena.copy == MAP_FAILED ||
            mremap(arena.copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, address) == MAP_FAILED)
            (void) mmap(address, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, arena.id.descriptor, 0);
        /* The rest stays taken, but no longer keeps the parent's file. */
        (void) mmap(address + bytes, (size_t) arena.id.bytes - bytes, PROT_NONE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        munmap(arena.alias, (size_t) arena.id.bytes);
        shmcoll_segment_drop_descriptor(&arena.segment);
    }
    arena.inherited = true;
    pthread_mutex_unlock(&arena.lock);
}

/* Other libraries' handlers may use the heap, so ours must be the innermost, which takes the first
 * registration. libshmcoll-heap.so has made that, if it is loaded. */
extern __typeof__(pthread_atfork) shmcoll_heap_atfork __attribute__((weak));

static void register_handlers(void)
{
    /* Without them there is no arena. */
    arena.tried = (shmcoll_heap_atfork ? shmcoll_heap_atfork
                                       : pthread_atfork)(before_fork, in_parent, in_child) != 0;
}

/* ---- Blocks ---- */

static void create(void)
{
    const uint64_t bytes =
        MIN(shmcoll_shm_capacity(), MOST_ARENA_BYTES) / shmcoll_page_bytes() * shmcoll_page_bytes();
    struct stat file;
    if (!shmcoll_address_space_is_free() ||
        shmcoll_segment_create_inaccessible(&arena.segment, bytes) != SHMCOLL_OK)
        return;
    shmcoll_segment_remove_name(&arena.segment);
    /* A core dump would read, and so allocate, the pages between the blocks. */
    madvise(arena.segment.base, (size_t) bytes, MADV_DONTDUMP);
    if (fstat(arena.segment.descriptor, &file) != 0 ||
        (arena.alias = mremap(arena.segment.base, 0, (size_t) bytes, MREMAP_MAYMOVE)) ==
            MAP_FAILED) {
        shmcoll_segment_close(&arena.segment);
        return;
    }
    arena.id = (shmcoll_arena_id){(uintptr_t) arena.segment.base, bytes, file.st_ino,
                                  arena.segment.descriptor};
    shmcoll_pointer_store_release(&base, arena.segment.base); /* pairs with arena_base */
}

/* Hosts that register memory with a network watch madvise, and so learn that the pages are gone. */
static void drop(block *gone)
{
    shmcoll_pages_discard(arena.segment.base + gone->offset, gone->bytes,
                          arena.inherited ? MADV_DONTNEED : MADV_REMOVE);
    arena.kept_bytes -= gone->kept ? gone->bytes : 0;
    memmove(gone, gone + 1, (size_t) (blocks + --arena.count - gone) * sizeof *gone);
}

static void drop_kept(size_t most_bytes)
{
    for (size_t i = arena.count; i-- > 0 && arena.kept_bytes > most_bytes;)
        if (blocks[i].kept)
            drop(&blocks[i]);
}

static block *reuse(size_t bytes)
{
    for (block *at = blocks; arena.kept_bytes && at < blocks + arena.count; at++) {
        if (at->kept && at->bytes >= bytes && at->bytes - bytes <= bytes / 2) {
            at->kept = false;
            arena.kept_bytes -= at->bytes;
            return at;
        }
    }
    return NULL;
}

static block *cut(size_t bytes)
{
    block *at = blocks;
    size_t offset = 0;
    for (; at < blocks + arena.count && at->offset - offset < bytes; at++)
        offset = at->offset + at->bytes;
    /* The teams' memory comes first. */
    const shmcoll_node_state node = shmcoll_node_query();
    if (arena.count == MOST_BLOCKS || bytes > arena.id.bytes - offset ||
        shmcoll_shm_room() < bytes + node.limit_bytes - MIN(node.used_bytes, node.limit_bytes))
        return NULL;
    if (offset + bytes > arena.usable_bytes) {
        if (mprotect(arena.segment.base + arena.usable_bytes, offset + bytes - arena.usable_bytes,
                     PROT_READ | PROT_WRITE) != 0)
            return NULL;
        arena.usable_bytes = offset + bytes;
    }
    memmove(at + 1, at, (size_t) (blocks + arena.count++ - at) * sizeof *at);
    *at = (block){offset, bytes, false};
    if (shmcoll_pages_reserve(arena.segment.base + offset, bytes) == SHMCOLL_OK)
        return at;
    drop(at);
    return NULL;
}

void *shmcoll_alloc_shared(size_t bytes)
{
    /* Making the arena may allocate, and so come here again. */
    static _Thread_local bool inside;
    if (inside || bytes > MOST_ARENA_BYTES)
        return NULL;
    bytes = (size_t) shmcoll_round_to_pages(MAX(bytes, 1));
    inside = true;
    static pthread_once_t registered = PTHREAD_ONCE_INIT;
    pthread_once(&registered, register_handlers);
    int cancellation; /* malloc is no cancellation point */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_mutex_lock(&arena.lock);
    if (!arena.tried && !arena.inherited)
        create();
    arena.tried = true;
    block *taken = NULL;
    if (is_shared() && !(taken = reuse(bytes)) && !(taken = cut(bytes)) && arena.kept_bytes) {
        drop_kept(0);
        taken = cut(bytes);
    }
    char *memory = taken ? arena.segment.base + taken->offset : NULL;
    arena.live_bytes += taken ? taken->bytes : 0;
    arena.peak_bytes = MAX(arena.peak_bytes, arena.live_bytes);
    pthread_mutex_unlock(&arena.lock);
    pthread_setcancelstate(cancellation, NULL);
    inside = false;
    return memory;
}

void *shmcoll_alloc(size_t bytes)
{
    void *memory = shmcoll_alloc_shared(bytes);
    return memory || posix_memalign(&memory, shmcoll_page_bytes(), MAX(bytes, 1)) == 0 ? memory
                                                                                       : NULL;
}

static bool in_arena(const void *memory)
{
    const char *first = arena_base();
    return first && (uintptr_t) memory - (uintptr_t) first < arena.id.bytes;
}

static int compare_offsets(const void *wanted, const void *other)
{
    const size_t left = *(const size_t *) wanted, right = ((const block *) other)->offset;
    return (left > right) - (left < right);
}

static block *live_block_at(const char *memory)
{
    const size_t offset = (size_t) (memory - arena.segment.base);
    block *found = bsearch(&offset, blocks, arena.count, sizeof *blocks, compare_offsets);
    return found && !found->kept ? found : NULL;
}

size_t shmcoll_shared_size(const void *memory)
{
    if (!in_arena(memory))
        return 0;
    pthread_mutex_lock(&arena.lock);
    const block *found = live_block_at(memory);
    const size_t bytes = found ? found->bytes : 0;
    pthread_mutex_unlock(&arena.lock);
    return bytes;
}

void shmcoll_free(void *memory)
{
    if (!in_arena(memory)) {
        free(memory);
        return;
    }
    pthread_mutex_lock(&arena.lock);
    block *gone = live_block_at(memory);
    arena.live_bytes -= gone ? gone->bytes : 0;
    if (gone && (arena.inherited || gone->bytes > MOST_KEPT_BYTES)) {
        drop(gone);
    } else if (gone) {
        drop_kept(MOST_KEPT_BYTES - gone->bytes);
        gone = live_block_at(memory); /* it may have moved */
        gone->kept = true;
        arena.kept_bytes += gone->bytes;
    }
    pthread_mutex_unlock(&arena.lock);
}

uint64_t shmcoll_shared_peak(void)
{
    pthread_mutex_lock(&arena.lock);
    const uint64_t bytes = arena.peak_bytes;
    pthread_mutex_unlock(&arena.lock);
    return bytes;
}
