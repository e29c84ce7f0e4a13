/* From MPI's arguments to the engine's description of the call. */
#ifndef SHMCOLL_MPI_PLAN_H
#define SHMCOLL_MPI_PLAN_H

#include "coll/pack.h"
#include "mpi/datatype.h"

/* ---- MPI's arguments, unchecked. arguments.h fills these in. ---- */

/* An array of int, MPI_Aint or MPI_Count. */
typedef struct {
    const void *values;
    size_t width;
} shmcoll_mpi_array;

static inline MPI_Count shmcoll_mpi_array_at(shmcoll_mpi_array array, int index)
{
    if (array.width == sizeof(int))
        return ((const int *) array.values)[index];
    /* MPI_Aint and MPI_Count may be different types of one width. */
    MPI_Count value;
    memcpy(&value, (const char *) array.values + (size_t) index * sizeof value, sizeof value);
    return value;
}

/* What the v and w forms say about each rank's block. */
typedef struct {
    shmcoll_mpi_array counts, displacements;
    const MPI_Datatype *types;
} shmcoll_mpi_arrays;

typedef struct {
    const void *buffer;
    MPI_Count count;
    MPI_Datatype type;
    const shmcoll_mpi_arrays *arrays;
} shmcoll_mpi_side;

/* What the operation does not have is 0. A bcast or a reduction has its count and type in `out`. */
typedef struct {
    shmcoll_operation operation;
    int root;
    MPI_Op op;
    shmcoll_mpi_side in, out;
} shmcoll_mpi_args;

/* ---- From an MPI_Op and a datatype to the engine's reduction: reduction.c ---- */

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

    if (!(type->element.has_loop >> which & 1) ||
        type->element.family == SHMCOLL_MPI_FORTRAN_LOGICAL)
        return shmcoll_mpi_reduction_init_rare(reduction, (shmcoll_op) which, type, count);
    shmcoll_mpi_reduction_init_loop(reduction, (shmcoll_op) which, type);
    return true;
}

/* ---- A communicator's neighbours: topology.c ---- */

typedef struct {
    const shmcoll_neighbor *list;
    int count;
    bool has_edges; /* not all are MPI_PROC_NULL */
} shmcoll_mpi_neighbors;

typedef struct {
    bool exists;
    shmcoll_mpi_neighbors sources, destinations;
    shmcoll_neighbor all[];
} shmcoll_mpi_topology;

/* Local. One block for free(), or NULL if out of memory. */
shmcoll_mpi_topology *shmcoll_mpi_topology_read(MPI_Comm handle);

/* ---- The plan of a call: plan.c ---- */

/* Lists with two entries for each rank or neighbour, the input's and then the output's. They are
 * allocated when first needed, and are apart from the plan so that a communicator's blocking calls
 * reuse them. */
typedef struct {
    shmcoll_block *blocks;
    shmcoll_mpi_type *types;
    size_t width; /* of one side */
} shmcoll_mpi_space;

void shmcoll_mpi_space_free(shmcoll_mpi_space *space);

/* The engine's description of a call, and what that points to. So it is never copied. */
typedef struct {
    shmcoll_mpi_space *space;             /* the caller sets this */
    const shmcoll_mpi_topology *topology; /* and this, for a neighbourhood collective */
    int rank;
    int size;

    shmcoll_collective collective;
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
bool shmcoll_mpi_plan_make(shmcoll_mpi_plan *plan, const shmcoll_mpi_args *args, int rank,
                           int size);

/* Keeps the plan's type maps while it runs, since any thread may free the types meanwhile. */
static inline void shmcoll_mpi_plan_retain(const shmcoll_mpi_plan *plan)
{
    for (size_t i = 0; i < plan->derived_count; i++)
        if (plan->derived[i].map)
            shmcoll_fetch_add(&plan->derived[i].map->references, 1);
}

static inline void shmcoll_mpi_plan_release(const shmcoll_mpi_plan *plan)
{
    for (size_t i = 0; i < plan->derived_count; i++)
        shmcoll_mpi_typemap_release(plan->derived[i].map);
}

static inline bool shmcoll_mpi_in_place(const void *buffer)
{
    return buffer == MPI_IN_PLACE;
}

#endif
