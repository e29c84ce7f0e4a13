/* One collective call of any operation, with made-up arguments and a known result. */
#ifndef SHMCOLL_TEST_CALLS_H
#define SHMCOLL_TEST_CALLS_H

#include "harness.h"

typedef enum {
    BARRIER,
    BCAST,
    REDUCE,
    ALLREDUCE,
    ALLGATHER,
    ALLGATHERV,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLTOALL,
    ALLTOALLV,
    ALLTOALLW,
    REDUCE_SCATTER,
    REDUCE_SCATTER_BLOCK,
    SCAN,
    EXSCAN,
    OPERATION_COUNT
} operation;

enum { MOST_RANKS = 16 };

/* A value is kept as an integer, small enough for sums to be exact in every type. */
typedef struct element_kind {
    const char *name;
    MPI_Datatype type;
    MPI_Op op;
    size_t extent;
    uint32_t mask;
    uint32_t (*combine)(uint32_t left, uint32_t right);
    void (*store)(char *element, uint32_t value);
    const struct element_kind *twin; /* has the same signature and another extent; or NULL */
} element_kind;

/* Those whose operation is not commutative come last. */
typedef struct {
    element_kind kind[8];
    size_t count;
    size_t commutative_count;
} element_kinds;

void shmcoll_test_kinds_create(element_kinds *kinds);
void shmcoll_test_kinds_free(element_kinds *kinds);

/* One side of a call. */
typedef struct {
    char *memory;   /* with a margin at each end */
    char *expected; /* what that must hold afterwards */
    size_t bytes;   /* of each */
    size_t defined; /* so many of them are compared */
    bool from_mpi;  /* `memory` is from MPI_Alloc_mem */
    char *start;
    const element_kind *kind[MOST_RANKS];
    MPI_Datatype types[MOST_RANKS];
    size_t offsets[MOST_RANKS];
    int counts[MOST_RANKS];
    int displacements[MOST_RANKS];
    MPI_Count large_counts[MOST_RANKS];
    MPI_Aint large_displacements[MOST_RANKS];
} side;

typedef struct {
    /* The caller sets these, the same on all ranks. */
    MPI_Comm comm;
    const char *path;
    uint64_t key; /* seeds the data, the uneven counts and each rank's own choices */
    operation operation;
    const element_kind *kind;
    int count; /* of the longest block */
    int root;
    bool in_place;
    bool nonblocking;

    int rank;
    int size;
    side in;
    side out;
    MPI_Request request;
} call;

/* Fills the buffers and makes the call, which must then stay where it is. */
void shmcoll_test_call_issue(call *c);

/* The path that a nonblocking call takes under this host, if `c->path` is that of a blocking one.
 */
const char *shmcoll_test_path_of_request(const call *c);

/* For a call that is complete: checks both buffers, and frees them. */
void shmcoll_test_call_check(call *c);

static inline bool has_many_blocks(operation which)
{
    return which >= ALLGATHER && which <= REDUCE_SCATTER_BLOCK;
}

#endif
