/* The collective entry points: try shared memory, else call the host. */
#include "preload/backend.h"

#include "mpi/collectives.h"
#include "preload/hook.h"
#include "preload/narrow.h"

shmcoll_host_functions shmcoll_next;

void shmcoll_backend_bind(shmcoll_host_lookup *lookup)
{
#define BIND(field, name) shmcoll_next.field = (__typeof__(shmcoll_next.field)) lookup(name);
#define HOOK(name, ...) BIND(name, "MPI_" #name)
#include "preload/entries.def"
    BIND(Type_get_envelope_c, "PMPI_Type_get_envelope_c")
    BIND(Type_get_contents_c, "PMPI_Type_get_contents_c")
    BIND(Err_create_code, "MPIR_Err_create_code")
    shmcoll_narrow_fill_in(&shmcoll_next);
    shmcoll_hook_bind(lookup);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define HOOK(...)
#define COLLECTIVE(name, operation, parameters, arguments)     \
    int shmcoll_MPI_##name parameters                          \
    {                                                          \
        int result = shmcoll_mpi_##operation arguments;        \
        if (result != SHMCOLL_MPI_USE_HOST)                    \
            return result;                                     \
        return shmcoll_as_caller(shmcoll_next.name arguments); \
    }
#include "preload/entries.def"
/* NOLINTEND(bugprone-macro-parentheses) */
