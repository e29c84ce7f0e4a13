/* Where an entry point leads depends on who calls it. A process may hold, beside its MPI, a serial
 * library with stand-ins of its own for MPI's functions; and the MPI calls some of its own
 * functions by name. Each loaded object is examined when it first calls. */
#ifndef SHMCOLL_MPI_PRELOAD_CALLERS_H
#define SHMCOLL_MPI_PRELOAD_CALLERS_H

#include <stddef.h>
#include <stdint.h>

#include "util/atomic.h"

typedef enum {
#define HOOK(name, ...) SHMCOLL_ENTRY_MPI_##name, SHMCOLL_ENTRY_PMPI_##name,
#include "mpi/preload/entries.def"
    SHMCOLL_ENTRY_COUNT
} shmcoll_entry;

/* The code of one loaded object. Never freed, and but for the targets fixed once it is published.
 */
typedef struct shmcoll_caller {
    uintptr_t start;
    size_t bytes;
    struct shmcoll_caller *next;
    shmcoll_pointer targets[SHMCOLL_ENTRY_COUNT]; /* NULL until first used */
} shmcoll_caller;

extern __attribute__((visibility("hidden"))) shmcoll_pointer shmcoll_callers;

/* Where an entry point leads for every caller, if that is known, as in a program that is linked to
 * its MPI. Its stores pair with the load in the entry point. */
extern __attribute__((visibility("hidden"))) shmcoll_pointer shmcoll_targets[SHMCOLL_ENTRY_COUNT];

/* The slow half of the next. */
void *shmcoll_target_find(const void *address, shmcoll_entry entry, const char *name)
    __attribute__((cold));

/* Both loads pair with the stores in callers.c: who sees a target sees an attached back end. */
static inline shmcoll_caller *shmcoll_caller_at(const void *address)
{
    shmcoll_caller *caller = shmcoll_pointer_load_acquire(&shmcoll_callers);
    while (caller && (uintptr_t) address - caller->start >= caller->bytes)
        caller = caller->next;
    return caller;
}

/* The function that the code at `address` is to get when it calls the entry point `name`. */
static inline __attribute__((always_inline)) void *
shmcoll_target_for(const void *address, shmcoll_entry entry, const char *name)
{
    const shmcoll_caller *caller = shmcoll_caller_at(address);
    void *target = caller ? shmcoll_pointer_load_acquire(&caller->targets[entry]) : NULL;
    return __builtin_expect(target != NULL, 1) ? target : shmcoll_target_find(address, entry, name);
}

#endif
