/* The datatype and operation functions of mpi/front.h, made of calls to the host. */
#ifndef SHMCOLL_MPI_PRELOAD_TYPES_H
#define SHMCOLL_MPI_PRELOAD_TYPES_H

/* Called once, before any of them. */
void shmcoll_types_create_keyval(void);

#endif
