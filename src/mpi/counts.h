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

/* ROW(name, as in the report, as in a message, what the user can do about it) */
/* clang-format off */
#define SHMCOLL_MPI_REASONS(ROW)                                                                   \
    ROW(WARM_UP, "warm-up", "the communicator has had too few calls",                              \
        "reuse communicators, or lower SHMCOLL_WARM_UP")                                           \
    ROW(SETTING, "setting", "the algorithm is set to host", "")                                    \
    ROW(LIMIT, "limit", "the node's limit, SHMCOLL_LIMIT, is reached",                             \
        "raise it, or free communicators sooner")                                                  \
    ROW(FULL, "shm-full", "/dev/shm has too little room", "enlarge it")                            \
    ROW(SYSTEM, "system", "a system call or an allocation failed on some rank",                    \
        "check the limits on open files and memory")                                               \
    ROW(MULTI_NODE, "multi-node", "the communicator spans nodes", "")                              \
    ROW(TOO_LONG, "multi-node-size", "the message is too long for a communicator that spans nodes", \
        "raise SHMCOLL_MULTI_NODE")                                                                \
    ROW(ORDER, "multi-node-order",                                                                 \
        "the operation is not commutative, and a node's ranks are not consecutive",                \
        "place ranks on nodes in blocks")                                                          \
    ROW(TOO_MANY, "multi-node-count", "too many communicators that span nodes are in use",         \
        "free communicators sooner")                                                               \
    ROW(INTERCOMM, "intercomm", "the communicator is an intercommunicator", "")                    \
    ROW(OTHER_JOB, "other-job", "the communicator has spawned or connected processes", "")         \
    ROW(GPU, "gpu", "a buffer may be in a GPU's memory",                                           \
        "if none ever is, set SHMCOLL_HOST_BUFFERS=1")                                             \
    ROW(ELEMENT, "element", "one element of the reduction is larger than a cell",                  \
        "use more and smaller elements")                                                           \
    ROW(INVALID, "invalid", "the MPI standard does not allow these arguments", "")
/* clang-format on */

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
