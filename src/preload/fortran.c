/* Python may load Fortran code long after MPI_Init, so each caller is examined when it first calls.
 * There are few: the Fortran library, the MPI itself, our back end and perhaps a profiler. */
#include "preload/fortran.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/atomic.h"

/* The code of one loaded object. Fixed before it is published, and never freed. */
typedef struct caller {
    uintptr_t start;
    size_t bytes;
    bool fortran;
    const struct caller *next;
} caller;

static shmcoll_pointer callers;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for writers */

static bool holds(const caller *code, const void *address)
{
    return (uintptr_t) address - code->start < code->bytes;
}

typedef struct {
    const void *address;
    caller code;
    const char *path;
} segment_query;

static int find_segment(struct dl_phdr_info *object, size_t size, void *context)
{
    (void) size;
    segment_query *query = context;
    query->path = object->dlpi_name;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        query->code =
            (caller){.start = object->dlpi_addr + segment->p_vaddr, .bytes = segment->p_memsz};
        if (segment->p_type == PT_LOAD && holds(&query->code, query->address))
            return 1;
    }
    return 0;
}

/* By names that only an MPI defines; a profiler has mpi_init_, but not these. */
static bool is_fortran_library(void *object, const caller *code)
{
    static const char *const marks[] = {"pmpi_init_", "pmpi_init__", "pmpi_init", "PMPI_INIT",
                                        "pmpi_init_f08_"};

    /* Where one library holds both languages, its Fortran calls look like its internal ones. */
    if (holds(code, dlsym(object, "PMPI_Get_version")))
        return false;
    for (size_t i = 0; i < sizeof marks / sizeof marks[0]; i++)
        if (holds(code, dlsym(object, marks[i])))
            return true;
    return false;
}

/* Two threads may add the same caller, which does no harm. Without memory it is examined again. */
static void remember(const caller *code)
{
    caller *added = malloc(sizeof *added);
    if (!added)
        return;
    *added = *code;
    pthread_mutex_lock(&lock);
    added->next = shmcoll_pointer_load_acquire(&callers);
    shmcoll_pointer_store_release(&callers, added); /* pairs with shmcoll_fortran_library_has() */
    pthread_mutex_unlock(&lock);
}

__attribute__((cold, noinline)) static bool examine(const void *address)
{
    segment_query query = {.address = address};
    if (!dl_iterate_phdr(find_segment, &query))
        return false;
    /* Never closed, so that no other object can come to lie at these addresses. */
    void *object = dlopen(query.path[0] ? query.path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    query.code.fortran = object && is_fortran_library(object, &query.code);
    remember(&query.code);
    return query.code.fortran;
}

bool shmcoll_fortran_library_has(const void *address)
{
    /* The load pairs with the store in remember(). */
    for (const caller *code = shmcoll_pointer_load_acquire(&callers); code; code = code->next)
        if (holds(code, address))
            return code->fortran;
    return examine(address);
}
