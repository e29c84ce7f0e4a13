/* How the entry library and a back end meet. Only names pass between them, so they need not come
 * from one build: the entry points MPI_X and PMPI_X go to the back end's shmcoll_MPI_X and
 * shmcoll_PMPI_X if it has them. */
#ifndef SHMCOLL_MPI_PRELOAD_BIND_H
#define SHMCOLL_MPI_PRELOAD_BIND_H

#include <dlfcn.h>
#include <stdbool.h>

#define SHMCOLL_EXPORT __attribute__((visibility("default")))

/* Returns the function that the program would call without us, or NULL if there is none. */
typedef void *shmcoll_host_lookup(const char *name);

/* A back end exports one as shmcoll_backend_attach. It is called once, before anything else, with
 * the MPI library's handle. Returns NULL, or why the back end cannot serve that MPI. */
typedef const char *shmcoll_backend_attacher(void *mpi, shmcoll_host_lookup *next);

/* ---- Where an entry point leads: loader.c ---- */

/* What an entry point such as "MPI_Bcast" leads to for the code at `caller`: the back end's
 * function if that code means the MPI, or else whatever it would have called without us. `path`
 * names the object that holds the code, is "" for the program, or is NULL. If no library has the
 * function, this ends the process as the dynamic linker would have. */
void *shmcoll_loader_resolve(const char *name, const void *caller, const char *path);

/* After that: whether every other caller, now or later, would get the same. */
bool shmcoll_loader_is_for_all(const char *name);

#endif
