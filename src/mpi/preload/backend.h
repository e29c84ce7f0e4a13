/* The back end: ordinary MPI code, compiled once for each ABI and linked to no MPI. */
#ifndef SHMCOLL_MPI_PRELOAD_BACKEND_H
#define SHMCOLL_MPI_PRELOAD_BACKEND_H

#include "mpi/preload/bind.h"
#include "mpi/preload/host.h"

SHMCOLL_EXPORT shmcoll_backend_attacher shmcoll_backend_attach;

/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* Where calls go on to. What the host lacks is NULL, but for the _c collectives. */
typedef struct {
#define HOOK(name, parameters, arguments) int(*name) parameters;
#include "mpi/preload/entries.def"
} shmcoll_entry_points;

/* For calls that came as MPI_X. Written only by shmcoll_backend_attach(). */
extern shmcoll_entry_points shmcoll_next;

/* The entry points that are written by hand. Each passes its call on through `next`. */
#define COLLECTIVE(...)
#define BARE_HOOK(name) int shmcoll_on_##name(const shmcoll_entry_points *next);
#define HOOK(name, parameters, arguments) \
    int shmcoll_on_##name(const shmcoll_entry_points *next, SPREAD parameters);
#include "mpi/preload/entries.def"

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
