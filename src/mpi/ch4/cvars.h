#ifndef SHMCOLL_MPI_CH4_CVARS_H
#define SHMCOLL_MPI_CH4_CVARS_H

#include "mpi/ch4/versions.h"

/* Prints why a value that was written through MPI_T is not in use, once for each such write. */
void MPIDI_SHMCOLL_cvars_complain(void);

#endif
