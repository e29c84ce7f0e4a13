/* What the entry points ask of loader.c. */
#ifndef SHMCOLL_MPI_PRELOAD_LOADER_H
#define SHMCOLL_MPI_PRELOAD_LOADER_H

#include <stdbool.h>

/* What an entry point such as "MPI_Bcast" leads to for the code at `caller`: the back end's
 * function if that code means the MPI, or else whatever it would have called without us. `path`
 * names the object that holds the code, is "" for the program, or is NULL. If no library has the
 * function, this ends the process as the dynamic linker would have. */
void *shmcoll_loader_resolve(const char *name, const void *caller, const char *path);

/* After that: whether every other caller, now or later, would get the same. */
bool shmcoll_loader_is_for_all(const char *name);

#endif
