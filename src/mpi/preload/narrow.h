/* The _c collectives for a host that has none. A program that looks for them at run time, as
 * mpi4py does, finds ours whatever the host, so the calls that we decline need somewhere to go. */
#ifndef SHMCOLL_MPI_PRELOAD_NARROW_H
#define SHMCOLL_MPI_PRELOAD_NARROW_H

#include "mpi/preload/backend.h"

/* Gives each missing _c collective a stand-in that calls the host's int form. */
void shmcoll_narrow_fill_in(shmcoll_entry_points *host);

#endif
