/* The entry points of the library that is preloaded: MPI_X and PMPI_X. One rank may enter a
 * collective by either while its peers use the other, because Fortran's bindings and profilers call
 * PMPI_X.
 *
 * Where an entry point leads depends on who calls it. Beside its MPI, a process may have a serial
 * library with stubs of its own for MPI's functions; and the MPI calls some of its own functions by
 * name. Each loaded object is examined when it first calls. */
#include <link.h>
#include <stdlib.h>

#include "mpi/arguments.h"
#include "mpi/preload/bind.h"
#include "util/atomic.h"
#include "util/common.h"

/* ---- Callers ---- */

typedef enum {
#define HOOK(name, ...) ENTRY_MPI_##name, ENTRY_PMPI_##name,
#include "mpi/preload/entries.def"
    ENTRY_COUNT
} entry_point;

/* The code of one loaded object. Never freed; only its targets change once it is published. */
typedef struct object_code {
    uintptr_t start;
    size_t bytes;
    struct object_code *next;
    shmcoll_pointer targets[ENTRY_COUNT]; /* NULL until first used */
} object_code;

static shmcoll_pointer callers; /* a list of object_code */

/* Where an entry point leads for every caller, if that is known, as in a program that is linked to
 * its MPI. */
static shmcoll_pointer targets[ENTRY_COUNT];

static inline object_code *caller_at(const void *address)
{
    /* Pairs with the swap in add(). */
    object_code *caller = shmcoll_pointer_load_acquire(&callers);
    while (caller && (uintptr_t) address - caller->start >= caller->bytes)
        caller = caller->next;
    return caller;
}

typedef struct {
    const void *address;
    uintptr_t start;
    size_t bytes;
    const char *path;
} segment_query;

static int find_segment(struct dl_phdr_info *object, size_t size, void *context)
{
    (void) size;
    segment_query *query = context;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        const uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (uintptr_t) query->address - start < segment->p_memsz) {
            *query = (segment_query){query->address, start, segment->p_memsz, object->dlpi_name};
            return 1;
        }
    }
    return 0;
}

/* Two threads may add the same caller, which does no harm. Without memory it is examined again. */
static object_code *add(const segment_query *code)
{
    object_code *added = calloc(1, sizeof *added);
    if (!added)
        return NULL;
    added->start = code->start;
    added->bytes = code->bytes;
    /* The swap pairs with caller_at(). */
    do
        added->next = shmcoll_pointer_load_acquire(&callers);
    while (!shmcoll_pointer_compare_and_swap(&callers, added->next, added));
    return added;
}

/* Its stores pair with the loads of a target below: whoever sees one sees an attached back end. */
__attribute__((cold, noinline)) static void *find_target(const void *address, entry_point entry,
                                                         const char *name)
{
    /* Code that was generated at run time lies in no object, and is remembered by its page. */
    enum { LEAST_PAGE_BYTES = 4096 };
    segment_query code = {address, (uintptr_t) address / LEAST_PAGE_BYTES * LEAST_PAGE_BYTES,
                          LEAST_PAGE_BYTES, NULL};
    dl_iterate_phdr(find_segment, &code);
    void *target = shmcoll_loader_resolve(name, address, code.path);
    if (shmcoll_loader_is_for_all(name)) {
        shmcoll_pointer_store_release(&targets[entry], target);
        return target;
    }

    object_code *caller = caller_at(address);
    if (caller || (caller = add(&code)))
        shmcoll_pointer_store_release(&caller->targets[entry], target);
    return target;
}

/* The function that the code at `address` is to get when it calls the entry point `name`. */
SHMCOLL_INLINE void *target_for(const void *address, entry_point entry, const char *name)
{
    const object_code *caller = caller_at(address);
    void *target = caller ? shmcoll_pointer_load_acquire(&caller->targets[entry]) : NULL;
    return SHMCOLL_RARELY(!target) ? find_target(address, entry, name) : target;
}

/* ---- Entry points ---- */

/* A handle is an int or a pointer. Either travels in one register or stack slot, and is passed on
 * untouched, so one definition serves every ABI. */
typedef uintptr_t MPI_Comm;
typedef uintptr_t MPI_Datatype;
typedef uintptr_t MPI_Errhandler;
typedef uintptr_t MPI_File;
typedef uintptr_t MPI_Group;
typedef uintptr_t MPI_Info;
typedef uintptr_t MPI_Op;
typedef uintptr_t MPI_Request;
typedef uintptr_t MPI_Session;
typedef uintptr_t MPI_Win;
typedef struct MPI_Status MPI_Status;
typedef intptr_t MPI_Aint;
typedef int64_t MPI_Count;
typedef int64_t MPI_Offset;

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TARGET_FOR(caller, symbol, name) \
    ((name##_function *) target_for(caller, ENTRY_##symbol, #symbol))

/* Mostly a load and a jump. The other case is a function of its own, so this needs no frame. */
#define ENTRY(symbol, name, parameters, arguments)                                                 \
    __attribute__((noinline)) static int by_caller_##symbol(SPREAD parameters, const void *caller) \
    {                                                                                              \
        return TARGET_FOR(caller, symbol, name) arguments;                                         \
    }                                                                                              \
                                                                                                   \
    int symbol parameters                                                                          \
    {                                                                                              \
        void *target = shmcoll_pointer_load_acquire(&targets[ENTRY_##symbol]);                     \
        return target ? ((name##_function *) target) arguments                                     \
                      : by_caller_##symbol(SPREAD arguments, __builtin_return_address(0));         \
    }

#define BARE_ENTRY(symbol, name, parameters, arguments)                         \
    int symbol parameters                                                       \
    {                                                                           \
        return TARGET_FOR(__builtin_return_address(0), symbol, name) arguments; \
    }

#define BOTH_NAMES(DEFINE, name, parameters, arguments)     \
    typedef int name##_function parameters;                 \
    SHMCOLL_EXPORT name##_function MPI_##name, PMPI_##name; \
    DEFINE(MPI_##name, name, parameters, arguments)         \
    DEFINE(PMPI_##name, name, parameters, arguments)

#define HOOK(...) BOTH_NAMES(ENTRY, __VA_ARGS__)
#define BARE_HOOK(name) BOTH_NAMES(BARE_ENTRY, name, (void), ())
/* NOLINTEND(bugprone-macro-parentheses) */

#include "mpi/preload/entries.def" /* NOLINT(readability-duplicate-include) */
