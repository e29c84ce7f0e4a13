/* libshmcoll-heap.so: sends a program's large allocations to shmcoll_alloc_shared, so that
 * collectives can reach them directly. All others go on to the next allocator, as does everything
 * until an MPI with SHMCOLL_HEAP has started this one. It is a library of its own, so that a job
 * that does not ask for it keeps its malloc untouched. */
#include "mpi/heap/heap.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "util/atomic.h"
#include "util/common.h"

enum {
    LEAST_BYTES = 128 << 10, /* from which the C library maps an allocation too */
    ALIGNMENT = 4096         /* that every shared block has */
};

static shmcoll_pointer started; /* a shmcoll_heap */

void shmcoll_heap_start(const shmcoll_heap *heap)
{
    shmcoll_pointer_store_release(&started, heap); /* pairs with current */
}

static const shmcoll_heap *current(void)
{
    return shmcoll_pointer_load_acquire(&started); /* pairs with shmcoll_heap_start */
}

/* ---- Fork ---- */

typedef void fork_handler(void);

/* The engine's. Those of a fork are loaded together, by the thread that makes it. */
static fork_handler *handlers[3];
static shmcoll_pointer published;
static _Thread_local fork_handler *const *of_this_fork __attribute__((tls_model("initial-exec")));

int shmcoll_heap_atfork(fork_handler *prepare, fork_handler *parent, fork_handler *child)
{
    static shmcoll_word taken; /* a process may have two engines */
    if (!shmcoll_compare_and_swap(&taken, 0, 1))
        return pthread_atfork(prepare, parent, child);
    handlers[0] = prepare;
    handlers[1] = parent;
    handlers[2] = child;
    shmcoll_pointer_store_release(&published, handlers); /* pairs with before_fork */
    return 0;
}

static void before_fork(void)
{
    if ((of_this_fork = shmcoll_pointer_load_acquire(&published)))
        of_this_fork[0]();
}

static void in_parent(void)
{
    if (of_this_fork)
        of_this_fork[1]();
}

static void in_child(void)
{
    if (of_this_fork)
        of_this_fork[2]();
}

/* The library is linked to be initialised before all others. */
__attribute__((constructor)) static void register_first(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

/* ---- Allocation ---- */

/* NULL while this thread is inside dlsym, which in older C libraries allocates and survives a
 * failure. Every thread would store the same. */
static void *find_next(shmcoll_pointer *known, const char *name)
{
    static _Thread_local bool looking __attribute__((tls_model("initial-exec")));
    void *function = shmcoll_pointer_load_acquire(known);
    if (function || looking)
        return function;
    looking = true;
    shmcoll_pointer_store_release(known, function = dlsym(RTLD_NEXT, name));
    looking = false;
    return function;
}

#define NEXT(name)                                      \
    __extension__({                                     \
        static shmcoll_pointer known_;                  \
        (__typeof__(name) *) find_next(&known_, #name); \
    })

static void *take(size_t bytes, size_t alignment)
{
    return bytes >= LEAST_BYTES && alignment && ALIGNMENT % alignment == 0 && current()
               ? current()->alloc(bytes)
               : NULL;
}

/* 0 unless the block is ours. */
static size_t size_of(const void *memory)
{
    return (uintptr_t) memory % ALIGNMENT == 0 && current() ? current()->size(memory) : 0;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

void *malloc(size_t bytes)
{
    __typeof__(malloc) *next = NEXT(malloc);
    void *memory = take(bytes, 1);
    return memory || !next ? memory : next(bytes);
}

void *calloc(size_t count, size_t each)
{
    __typeof__(calloc) *next = NEXT(calloc);
    size_t bytes;
    void *memory = __builtin_mul_overflow(count, each, &bytes) ? NULL : take(bytes, 1);
    return memory ? memset(memory, 0, bytes) : next ? next(count, each) : NULL;
}

void *memalign(size_t alignment, size_t bytes)
{
    void *memory = take(bytes, alignment);
    return memory ? memory : NEXT(memalign)(alignment, bytes);
}

void *aligned_alloc(size_t alignment, size_t bytes)
{
    void *memory = take(bytes, alignment);
    return memory ? memory : NEXT(aligned_alloc)(alignment, bytes);
}

int posix_memalign(void **result, size_t alignment, size_t bytes)
{
    void *memory = alignment >= sizeof(void *) ? take(bytes, alignment) : NULL;
    if (!memory)
        return NEXT(posix_memalign)(result, alignment, bytes);
    *result = memory;
    return 0;
}

void free(void *memory)
{
    __typeof__(free) *next = NEXT(free);
    if (size_of(memory))
        current()->release(memory);
    else if (next)
        next(memory);
}

/* A block that grows moves to the next allocator, which can grow it further without copying. */
void *realloc(void *memory, size_t bytes)
{
    const size_t had = size_of(memory);
    if (!had)
        return memory ? NEXT(realloc)(memory, bytes) : malloc(bytes);
    if (bytes <= had && bytes >= had / 2)
        return memory;
    void *moved = bytes ? NEXT(malloc)(bytes) : NULL;
    if (moved)
        memcpy(moved, memory, MIN(bytes, had));
    if (moved || !bytes)
        current()->release(memory);
    return moved;
}

size_t malloc_usable_size(void *memory)
{
    const size_t bytes = size_of(memory);
    return bytes ? bytes : NEXT(malloc_usable_size)(memory);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
