/* The entry points of the library that is preloaded: MPI_X and PMPI_X. One rank may enter a
 * collective by either while its peers use the other, because Fortran's bindings and profilers call
 * PMPI_X. */
#include <stdint.h>

#include "preload/bind.h"
#include "preload/callers.h"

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
#define ENTRY(prefix, name, parameters, arguments)                                      \
    SHMCOLL_EXPORT name##_function prefix##name;                                        \
    int prefix##name parameters                                                         \
    {                                                                                   \
        void *target = shmcoll_target_for(__builtin_return_address(0),                  \
                                          SHMCOLL_ENTRY_##prefix##name, #prefix #name); \
        return ((name##_function *) target) arguments;                                  \
    }

#define HOOK(name, parameters, arguments)    \
    typedef int name##_function parameters;  \
    ENTRY(MPI_, name, parameters, arguments) \
    ENTRY(PMPI_, name, parameters, arguments)
/* NOLINTEND(bugprone-macro-parentheses) */

#include "preload/entries.def"
