/* Finds the MPI that the process has loaded, and loads the back end for its ABI.
 *
 * Each function takes a name such as "MPI_Bcast". If no library has it, they end the process as
 * the dynamic linker would have. */
#ifndef SHMCOLL_PRELOAD_LOADER_H
#define SHMCOLL_PRELOAD_LOADER_H

/* What our entry point leads to: the back end's function, or else the host's. */
void *shmcoll_loader_resolve(const char *name) __attribute__((cold));

/* What the program would call without us. */
void *shmcoll_loader_host(const char *name) __attribute__((cold));

/* What the program does call: our entry point, unless a profiler comes before it. */
void *shmcoll_loader_foremost(const char *name) __attribute__((cold));

#endif
