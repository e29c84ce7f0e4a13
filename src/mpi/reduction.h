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

static inline void shmcoll_mpi_reduction_init_loop(shmcoll_mpi_reduction *reduction, shmcoll_op op,
                                                   const shmcoll_mpi_type *type)
{
    reduction->engine = (shmcoll_reduction){.op = op, .type = type->element.type};
    reduction->layout = type->contiguous ? NULL : &type->structs;
}

/* The cases below that may call the host: an operation that is not predefined; and a predefined
 * one on Fortran's LOGICAL, or on a type for which the engine has no loop. */
bool shmcoll_mpi_reduction_init_user(shmcoll_mpi_reduction *reduction, MPI_Op op,
                                     const shmcoll_mpi_type *type, MPI_Count count);
bool shmcoll_mpi_reduction_init_rare(shmcoll_mpi_reduction *reduction, shmcoll_op op,
                                     const shmcoll_mpi_type *type, MPI_Count count);

/* False if the standard does not allow the operation on this type. `type` must outlive the
 * reduction. */
static inline bool shmcoll_mpi_reduction_init(shmcoll_mpi_reduction *reduction, MPI_Op op,
                                              const shmcoll_mpi_type *type, MPI_Count count)
{
    unsigned which = 0;
    while (shmcoll_mpi_ops[which] != op)
        if (++which == SHMCOLL_MPI_OP_COUNT)
            return shmcoll_mpi_reduction_init_user(reduction, op, type, count);

    if (!(type->element.looped >> which & 1) || type->element.family == SHMCOLL_MPI_FORTRAN_LOGICAL)
        return shmcoll_mpi_reduction_init_rare(reduction, (shmcoll_op) which, type, count);
    shmcoll_mpi_reduction_init_loop(reduction, (shmcoll_op) which, type);
    return true;
}

#endif
