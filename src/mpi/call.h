/* MPI's arguments for any collective, in one form. Nothing here has been checked. */
#ifndef SHMCOLL_MPI_CALL_H
#define SHMCOLL_MPI_CALL_H

#include "mpi/front.h"

/* An array of int, MPI_Aint or MPI_Count. */
typedef struct {
    const void *values;
    size_t width;
} shmcoll_mpi_array;

/* What the v and w forms say about each rank's block. */
typedef struct {
    shmcoll_mpi_array counts;
    shmcoll_mpi_array displacements;
    const MPI_Datatype *types;
} shmcoll_mpi_arrays;

typedef struct {
    const void *buffer;
    MPI_Count count;
    MPI_Datatype type;
    const shmcoll_mpi_arrays *arrays;
} shmcoll_mpi_side;

/* A reduction has its count and type in `out` alone. */
typedef struct {
    shmcoll_operation operation;
    int root;
    MPI_Op op;
    shmcoll_mpi_side in;
    shmcoll_mpi_side out;
} shmcoll_mpi_call;

/* ---- From MPI's lists of arguments ---- */

/* clang-format off */
#define SHMCOLL_MPI_ARRAY(values) {values, sizeof *(values)}

#define SHMCOLL_MPI_BARE(buffer) {buffer, 0, MPI_DATATYPE_NULL, NULL}
#define SHMCOLL_MPI_EVEN(buffer, count, type) {buffer, count, type, NULL}
#define SHMCOLL_MPI_UNEVEN(buffer, counts, displacements, type, types) \
    {buffer, 0, type,                                                  \
     &(shmcoll_mpi_arrays){SHMCOLL_MPI_ARRAY(counts), SHMCOLL_MPI_ARRAY(displacements), types}}
#define SHMCOLL_MPI_V(buffer, counts, displacements, type) \
    SHMCOLL_MPI_UNEVEN(buffer, counts, displacements, type, NULL)
#define SHMCOLL_MPI_W(buffer, counts, displacements, types) \
    SHMCOLL_MPI_UNEVEN(buffer, counts, displacements, MPI_DATATYPE_NULL, types)

#define SHMCOLL_MPI_CALL(operation, root, op, ...) \
    (&(const shmcoll_mpi_call){operation, root, op, __VA_ARGS__})

/* Each of these takes MPI's arguments in MPI's order, and passes the call, the communicator and
 * whatever follows it to `function`. */
#define SHMCOLL_MPI_WITH_NOTHING(function, operation, ...)                             \
    function(SHMCOLL_MPI_CALL(operation, 0, MPI_OP_NULL, SHMCOLL_MPI_BARE(NULL),       \
                              SHMCOLL_MPI_BARE(NULL)), __VA_ARGS__)

#define SHMCOLL_MPI_WITH_BUFFER(function, operation, buffer, count, type, root, ...)   \
    function(SHMCOLL_MPI_CALL(operation, root, MPI_OP_NULL, SHMCOLL_MPI_BARE(NULL),    \
                              SHMCOLL_MPI_EVEN(buffer, count, type)), __VA_ARGS__)

#define SHMCOLL_MPI_WITH_OP_ROOT(function, operation, in, out, count, type, op, root, ...) \
    function(SHMCOLL_MPI_CALL(operation, root, op, SHMCOLL_MPI_BARE(in),                   \
                              SHMCOLL_MPI_EVEN(out, count, type)), __VA_ARGS__)

#define SHMCOLL_MPI_WITH_OP(function, operation, in, out, count, type, op, ...) \
    SHMCOLL_MPI_WITH_OP_ROOT(function, operation, in, out, count, type, op, 0, __VA_ARGS__)

#define SHMCOLL_MPI_WITH_OP_COUNTS(function, operation, in, out, counts, type, op, ...) \
    function(SHMCOLL_MPI_CALL(operation, 0, op, SHMCOLL_MPI_BARE(in),                   \
                              SHMCOLL_MPI_V(out, counts, counts, type)), __VA_ARGS__)

#define SHMCOLL_MPI_WITH_EVEN_ROOT(function, operation, in, in_count, in_type,                   \
                                   out, out_count, out_type, root, ...)                          \
    function(SHMCOLL_MPI_CALL(operation, root, MPI_OP_NULL,                                      \
                              SHMCOLL_MPI_EVEN(in, in_count, in_type),                           \
                              SHMCOLL_MPI_EVEN(out, out_count, out_type)), __VA_ARGS__)

#define SHMCOLL_MPI_WITH_EVEN(function, operation, in, in_count, in_type,                        \
                              out, out_count, out_type, ...)                                     \
    SHMCOLL_MPI_WITH_EVEN_ROOT(function, operation, in, in_count, in_type,                       \
                               out, out_count, out_type, 0, __VA_ARGS__)

#define SHMCOLL_MPI_WITH_V_OUT_ROOT(function, operation, in, in_count, in_type,                  \
                                    out, out_counts, out_at, out_type, root, ...)                \
    function(SHMCOLL_MPI_CALL(operation, root, MPI_OP_NULL,                                      \
                              SHMCOLL_MPI_EVEN(in, in_count, in_type),                           \
                              SHMCOLL_MPI_V(out, out_counts, out_at, out_type)), __VA_ARGS__)

#define SHMCOLL_MPI_WITH_V_OUT(function, operation, in, in_count, in_type,                       \
                               out, out_counts, out_at, out_type, ...)                           \
    SHMCOLL_MPI_WITH_V_OUT_ROOT(function, operation, in, in_count, in_type,                      \
                                out, out_counts, out_at, out_type, 0, __VA_ARGS__)

#define SHMCOLL_MPI_WITH_V_IN_ROOT(function, operation, in, in_counts, in_at, in_type,           \
                                   out, out_count, out_type, root, ...)                          \
    function(SHMCOLL_MPI_CALL(operation, root, MPI_OP_NULL,                                      \
                              SHMCOLL_MPI_V(in, in_counts, in_at, in_type),                      \
                              SHMCOLL_MPI_EVEN(out, out_count, out_type)), __VA_ARGS__)

/* SIDE is SHMCOLL_MPI_V or SHMCOLL_MPI_W. */
#define SHMCOLL_MPI_WITH_BOTH(SIDE, function, operation, in, in_counts, in_at, in_type,          \
                              out, out_counts, out_at, out_type, ...)                            \
    function(SHMCOLL_MPI_CALL(operation, 0, MPI_OP_NULL, SIDE(in, in_counts, in_at, in_type),    \
                              SIDE(out, out_counts, out_at, out_type)), __VA_ARGS__)
#define SHMCOLL_MPI_WITH_V(...) SHMCOLL_MPI_WITH_BOTH(SHMCOLL_MPI_V, __VA_ARGS__)
#define SHMCOLL_MPI_WITH_W(...) SHMCOLL_MPI_WITH_BOTH(SHMCOLL_MPI_W, __VA_ARGS__)
/* clang-format on */

#endif
