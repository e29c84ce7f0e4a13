/* What can be learnt about a datatype from how it was made. The answers are kept with the type. */
#ifndef SHMCOLL_MPI_TYPEMAP_H
#define SHMCOLL_MPI_TYPEMAP_H

#include "mpi/element.h"

typedef struct {
    /* One element, in the order of its type map, is one ascending run of bytes. */
    bool run;
    shmcoll_mpi_family family;
} shmcoll_mpi_typemap;

shmcoll_mpi_typemap shmcoll_mpi_typemap_of(MPI_Datatype type, const shmcoll_mpi_bounds *bounds);

/* Whether types with this combiner are predefined: made of no others, and never freed. */
static inline bool shmcoll_mpi_combiner_predefined(int combiner)
{
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_INTEGER ||
           combiner == MPI_COMBINER_F90_REAL || combiner == MPI_COMBINER_F90_COMPLEX;
}

#endif
