/* The request functions of mpi/front.h, MPI_Wait, and this. */
#ifndef SHMCOLL_MPI_PRELOAD_REQUESTS_H
#define SHMCOLL_MPI_PRELOAD_REQUESTS_H

/* Gives the host back the requests that are kept for use again, because it is finalizing. */
void shmcoll_requests_leave_host(void);

#endif
