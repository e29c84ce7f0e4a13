/* The back end: ordinary MPI code, compiled once for each ABI and linked to no MPI. */
#ifndef SHMCOLL_PRELOAD_BACKEND_H
#define SHMCOLL_PRELOAD_BACKEND_H

#include "mpi/front.h"
#include "preload/bind.h"

/* An MPI 3 has no sessions. Their entry points are then declared, but never defined. */
#ifndef MPI_SESSION_NULL
typedef struct shmcoll_no_session *MPI_Session;
#endif

SHMCOLL_EXPORT shmcoll_backend_binder shmcoll_backend_bind;

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define HOOK(name, parameters, arguments) SHMCOLL_EXPORT int shmcoll_MPI_##name parameters;
#include "preload/entries.def"

/* The host's own versions of the entry points, and functions that not every MPI has. What the
 * host lacks is NULL, but for the _c collectives. Written only by shmcoll_backend_bind(). */
typedef struct {
#define HOOK(name, parameters, arguments) int(*name) parameters;
#include "preload/entries.def"
    int (*Type_get_envelope_c)(MPI_Datatype, MPI_Count *, MPI_Count *, MPI_Count *, MPI_Count *,
                               int *);
    int (*Type_get_contents_c)(MPI_Datatype, MPI_Count, MPI_Count, MPI_Count, MPI_Count, int *,
                               MPI_Aint *, MPI_Count *, MPI_Datatype *);
    /* MPICH and its relatives export this for their I/O layer: a code that carries a message. */
    int (*Err_create_code)(int previous, int fatal, const char *function, int line, int error_class,
                           const char *generic, const char *specific, ...);
} shmcoll_host_functions;
/* NOLINTEND(bugprone-macro-parentheses) */

extern shmcoll_host_functions shmcoll_next;

#endif
