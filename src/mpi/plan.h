/* From MPI's arguments to the engine's. */
#ifndef SHMCOLL_MPI_PLAN_H
#define SHMCOLL_MPI_PLAN_H

#include "mpi/call.h"
#include "mpi/reduction.h"

/* Two entries for each rank, the input's and then the output's. Allocated when first needed. */
typedef struct {
    shmcoll_block *blocks;
    shmcoll_mpi_type *types;
} shmcoll_mpi_space;

void shmcoll_mpi_space_free(shmcoll_mpi_space *space);

/* It points into itself and its space, so it is never copied. */
typedef struct {
    shmcoll_mpi_space *space; /* the caller sets this */
    int rank;
    int size;

    shmcoll_collective engine;
    bool empty; /* no rank moves a byte, and all of them know it */
    bool valid; /* set by the caller, once it has been made */
    bool out_of_memory;
    const shmcoll_mpi_type *type; /* the last one read: a bcast's or a reduction's only one */
    shmcoll_mpi_reduction reduction;

    /* The types that are not predefined; those of alltoallw are in the space. */
    shmcoll_mpi_type *derived;
    size_t derived_count;
    shmcoll_mpi_type own_derived[2];
} shmcoll_mpi_plan;

/* False if memory ran out, or if the host will refuse the arguments. */
bool shmcoll_mpi_plan_make(shmcoll_mpi_plan *plan, const shmcoll_mpi_call *call, int rank,
                           int size);

static inline shmcoll_block shmcoll_mpi_block_of(const shmcoll_data *data, int rank)
{
    if (data->each)
        return data->each[rank];
    return (shmcoll_block){shmcoll_mpi_offset(data->buffer, (MPI_Count) rank * data->stride),
                           data->bytes, data->layout};
}

static inline bool shmcoll_mpi_in_place(const void *buffer)
{
    return buffer == MPI_IN_PLACE; /* NOLINT(performance-no-int-to-ptr) */
}

#endif
