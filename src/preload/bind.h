/* How the entry library and a back end meet. Only names pass between them, so they need not come
 * from one build: the entry point MPI_X goes to the back end's shmcoll_MPI_X if it has one. */
#ifndef SHMCOLL_PRELOAD_BIND_H
#define SHMCOLL_PRELOAD_BIND_H

#define SHMCOLL_EXPORT __attribute__((visibility("default")))

/* Returns the function that the program would call without us, or NULL if the host has none. */
typedef void *shmcoll_host_lookup(const char *name);

/* A back end exports one as shmcoll_backend_bind. It is called once, before anything else. */
typedef void shmcoll_backend_binder(shmcoll_host_lookup *lookup);

/* Wraps a call so that it is not compiled as a jump. A profiler's MPI_X may jump on to PMPI_X, and
 * there the return address must be ours and not Fortran's, or the call would come round again. */
static inline int shmcoll_as_caller(int result)
{
    __asm__ volatile("");
    return result;
}

#endif
