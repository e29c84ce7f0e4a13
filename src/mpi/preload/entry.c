/* The entry points of the library that is preloaded: MPI_X and PMPI_X. One rank may enter a
 * collective by either while its peers use the other, because Fortran's bindings and profilers call
 * PMPI_X. */
#include <stdint.h>

#include "mpi/preload/bind.h"
#include "mpi/preload/callers.h"

/* A handle is an int or a pointer. Either travels in one register or stack slot, and is passed on
 * untouched, so one definition serves every ABI. */
typedef uintptr_t MPI_Comm;
typedef uintptr_t MPI_Datatype;
typedef uintptr_t MPI_Errhandler;
typedef uintptr_t MPI_Info;
typedef uintptr_t MPI_Op;
typedef uintptr_t MPI_Request;
typedef uintptr_t MPI_Session;
typedef struct MPI_Status MPI_Status;
typedef intptr_t MPI_Aint;
typedef int64_t MPI_Count;

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TARGET_FOR(caller, symbol, name) \
    ((name##_function *) shmcoll_target_for(caller, SHMCOLL_ENTRY_##symbol, #symbol))

/* Mostly a load and a jump. The other case is a function of its own, so that this needs no frame.
 */
#define ENTRY(symbol, name, parameters, arguments)                                                 \
    __attribute__((noinline)) static int by_caller_##symbol(SPREAD parameters, const void *caller) \
    {                                                                                              \
        return TARGET_FOR(caller, symbol, name) arguments;                                         \
    }                                                                                              \
                                                                                                   \
    int symbol parameters                                                                          \
    {                                                                                              \
        void *target = shmcoll_pointer_load_acquire(&shmcoll_targets[SHMCOLL_ENTRY_##symbol]);     \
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

#include "mpi/preload/entries.def"
