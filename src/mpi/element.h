/* What a predefined datatype means to a reduction. */
#ifndef SHMCOLL_MPI_ELEMENT_H
#define SHMCOLL_MPI_ELEMENT_H

#include "mpi/front.h"

/* The standard's groups of types, split further where the engine's type differs. */
typedef enum {
    SHMCOLL_MPI_OPAQUE, /* no predefined operation applies: derived types, characters */
    SHMCOLL_MPI_SIGNED,
    SHMCOLL_MPI_UNSIGNED,
    SHMCOLL_MPI_FORTRAN_INTEGER, /* and MPI_AINT, MPI_OFFSET and MPI_COUNT */
    SHMCOLL_MPI_BYTE,
    SHMCOLL_MPI_BOOL,
    SHMCOLL_MPI_FORTRAN_LOGICAL,
    SHMCOLL_MPI_REAL,
    SHMCOLL_MPI_LONG_REAL,
    SHMCOLL_MPI_COMPLEX,
    SHMCOLL_MPI_LONG_COMPLEX,
    SHMCOLL_MPI_INTEGER_AND_INT,
    SHMCOLL_MPI_REAL_AND_INT,
    SHMCOLL_MPI_TWO_INTEGERS,
    SHMCOLL_MPI_TWO_REALS
} shmcoll_mpi_family;

/* The sets have bit 1 << op for each shmcoll_op. */
typedef struct {
    shmcoll_mpi_family family;
    uint32_t allowed;  /* by the standard */
    uint32_t looped;   /* those of them that the engine has a loop for */
    shmcoll_type type; /* for those loops */
} shmcoll_mpi_element;

shmcoll_mpi_element shmcoll_mpi_element_of(shmcoll_mpi_family family, MPI_Count size);

/* The family of a type that the table of predefined ones lacks. */
shmcoll_mpi_family shmcoll_mpi_family_of(MPI_Datatype type);

#endif
