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

static inline bool shmcoll_in_same_object(const void *one, const void *other)
{
    Dl_info first;
    Dl_info second;
    return dladdr(one, &first) && dladdr(other, &second) && first.dli_fbase == second.dli_fbase;
}

#endif
