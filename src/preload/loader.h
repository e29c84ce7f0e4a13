/* Finds the MPI that the process has loaded, and loads the back end for its ABI. */
#ifndef SHMCOLL_PRELOAD_LOADER_H
#define SHMCOLL_PRELOAD_LOADER_H

/* What the entry point `name`, such as "MPI_Bcast", leads to: the back end's function, or else
 * the host's. If there is neither, it ends the process as the dynamic linker would have. */
void *shmcoll_loader_resolve(const char *name) __attribute__((cold));

#endif
