/* What became of the calls: the operations, and the reasons for leaving one to the host. */
#ifndef SHMCOLL_MPI_COUNTS_H
#define SHMCOLL_MPI_COUNTS_H

#include <stdint.h>

/* ROW(as in the names of settings, as in the report) */
#define SHMCOLL_MPI_OPERATIONS(ROW) \
    ROW(BARRIER, "barrier")         \
    ROW(BCAST, "bcast")             \
    ROW(REDUCE, "reduce")           \
    ROW(ALLREDUCE, "allreduce")

/* ROW(name, as in the report, as in a message) */
#define SHMCOLL_MPI_REASONS(ROW)                                                  \
    ROW(WARM_UP, "warm-up", "the communicator has had too few calls")             \
    ROW(SETTING, "setting", "the algorithm is set to host")                       \
    ROW(LIMIT, "limit", "the node's limit, SHMCOLL_LIMIT, is reached")            \
    ROW(FULL, "shm-full", "/dev/shm has too little room")                         \
    ROW(SYSTEM, "system", "a system call or an allocation failed on some rank")   \
    ROW(MULTI_NODE, "multi-node", "the communicator spans nodes")                 \
    ROW(INTERCOMM, "intercomm", "the communicator is an intercommunicator")       \
    ROW(GPU, "gpu", "a buffer may be in a GPU's memory")                          \
    ROW(ELEMENT, "element", "one element of the reduction is larger than a cell") \
    ROW(INVALID, "invalid", "the MPI standard does not allow these arguments")

#define SHMCOLL_MPI_ENUMERATOR(name, ...) SHMCOLL_MPI_##name,

typedef enum {
    SHMCOLL_MPI_OPERATIONS(SHMCOLL_MPI_ENUMERATOR) SHMCOLL_MPI_OPERATION_COUNT
} shmcoll_mpi_operation;

typedef enum {
    SHMCOLL_MPI_REASONS(SHMCOLL_MPI_ENUMERATOR) SHMCOLL_MPI_REASON_COUNT
} shmcoll_mpi_reason;

typedef struct {
    uint64_t shm[SHMCOLL_MPI_OPERATION_COUNT];
    uint64_t host[SHMCOLL_MPI_OPERATION_COUNT][SHMCOLL_MPI_REASON_COUNT];
} shmcoll_mpi_counts;

#endif
