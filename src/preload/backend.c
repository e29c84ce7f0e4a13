/* The collective entry points: try shared memory, else call the host. */
#include "preload/backend.h"

#include <limits.h>

#include "mpi/collectives.h"

shmcoll_host_functions shmcoll_next;

void shmcoll_backend_bind(shmcoll_host_lookup *lookup)
{
#define BIND(field, name) shmcoll_next.field = (__typeof__(shmcoll_next.field)) lookup(name);
#define HOOK(name, ...) BIND(name, "MPI_" #name)
#define COLLECTIVE(name, ...) BIND(name, "MPI_" #name)
#define LARGE(name, ...) BIND(name##_c, "MPI_" #name "_c")
#include "preload/entries.def"
    BIND(Type_get_envelope_c, "PMPI_Type_get_envelope_c")
    BIND(Type_get_contents_c, "PMPI_Type_get_contents_c")
    BIND(Err_create_code, "MPIR_Err_create_code")
}

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-narrowing-conversions) */
#define HOOK(...)

#define COLLECTIVE(name, operation, parameters, arguments)                            \
    int shmcoll_MPI_##name parameters                                                 \
    {                                                                                 \
        int result = shmcoll_mpi_##operation arguments;                               \
        return result == SHMCOLL_MPI_USE_HOST ? shmcoll_next.name arguments : result; \
    }

/* A program that looks for the _c forms at run time finds ours, even if the host has none. */
#define LARGE(name, operation, parameters, arguments)                                        \
    int shmcoll_MPI_##name##_c parameters                                                    \
    {                                                                                        \
        int result = shmcoll_mpi_##operation arguments;                                      \
        if (result != SHMCOLL_MPI_USE_HOST)                                                  \
            return result;                                                                   \
        if (shmcoll_next.name##_c)                                                           \
            return shmcoll_next.name##_c arguments;                                          \
        if (count >= INT_MIN && count <= INT_MAX)                                            \
            return shmcoll_next.name arguments;                                              \
        return shmcoll_front_raise(comm, MPI_ERR_COUNT,                                      \
                                   "the count needs MPI_" #name "_c, which this MPI lacks"); \
    }

#include "preload/entries.def"
/* NOLINTEND(bugprone-macro-parentheses,bugprone-narrowing-conversions) */
