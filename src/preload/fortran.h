/* Recognises the host's Fortran library, which calls PMPI_X where a C program calls MPI_X: always
 * in Open MPI, and in MPICH for the functions of mpi_f08 that have no buffer. */
#ifndef SHMCOLL_PRELOAD_FORTRAN_H
#define SHMCOLL_PRELOAD_FORTRAN_H

#include <stdbool.h>

/* Whether this code is part of it. Takes no lock once the library at the address has been seen. */
bool shmcoll_fortran_library_has(const void *address);

#endif
