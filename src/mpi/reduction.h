/* From an MPI operation and datatype to the engine's reduction. */
#ifndef SHMCOLL_MPI_REDUCTION_H
#define SHMCOLL_MPI_REDUCTION_H

#include "mpi/datatype.h"

/* It may point back at itself, so it is never copied. */
typedef struct {
    shmcoll_reduction engine;
    const shmcoll_layout *layout;
    /* Set only when the host applies the operation. */
    const shmcoll_mpi_type *type;
    MPI_Op op;
} shmcoll_mpi_reduction;

/* False if the standard does not allow the operation on this type. `type` must outlive the
 * reduction. */
bool shmcoll_mpi_reduction_init(shmcoll_mpi_reduction *reduction, MPI_Op op,
                                const shmcoll_mpi_type *type, MPI_Count count);

#endif
