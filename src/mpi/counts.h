/* What became of the calls: the operations, and the reasons for leaving one to the host. */
#ifndef SHMCOLL_MPI_COUNTS_H
#define SHMCOLL_MPI_COUNTS_H

#include <stdint.h>

/* ROW(as in the engine and in the names of settings, as in the report), in the engine's order. */
#define SHMCOLL_MPI_PERSISTENT_OPERATIONS(ROW) \
    ROW(BARRIER, "barrier")                    \
    ROW(BCAST, "bcast")                        \
    ROW(REDUCE, "reduce")                      \
    ROW(ALLREDUCE, "allreduce")
#define SHMCOLL_MPI_OPERATIONS(ROW)                   \
    SHMCOLL_MPI_PERSISTENT_OPERATIONS(ROW)            \
    ROW(ALLGATHER, "allgather")                       \
    ROW(ALLGATHERV, "allgatherv")                     \
    ROW(GATHER, "gather")                             \
    ROW(GATHERV, "gatherv")                           \
    ROW(SCATTER, "scatter")                           \
    ROW(SCATTERV, "scatterv")                         \
    ROW(ALLTOALL, "alltoall")                         \
    ROW(ALLTOALLV, "alltoallv")                       \
    ROW(ALLTOALLW, "alltoallw")                       \
    ROW(REDUCE_SCATTER, "reduce_scatter")             \
    ROW(REDUCE_SCATTER_BLOCK, "reduce_scatter_block") \
    ROW(SCAN, "scan")                                 \
    ROW(EXSCAN, "exscan")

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
    ROW(TOO_LONG, "multi-node-size",                                                               \
        "the message is too long for a communicator that spans nodes", "raise SHMCOLL_MULTI_NODE") \
    ROW(ORDER, "multi-node-order",                                                                 \
        "the operation is not commutative, and a node's ranks are not consecutive",                \
        "place ranks on nodes in blocks")                                                          \
    ROW(TOO_MANY, "multi-node-count", "too many communicators that span nodes are in use",         \
        "free communicators sooner")                                                               \
    ROW(INTERCOMM, "intercomm", "the communicator is an intercommunicator", "")                    \
    ROW(OTHER_JOB, "other-job", "the communicator has spawned or connected processes", "")         \
    ROW(NO_HOOK, "no-hook", "this MPI gives no safe way to advance a nonblocking call",            \
        "use MPICH 5, Open MPI, or shmcoll built into MPICH")                                      \
    ROW(HOST_REQUEST, "host-request",                                                              \
        "Open MPI needs a request of its own for a nonblocking call with arrays of counts", "")    \
    ROW(USER_OP, "user-op",                                                                        \
        "only the MPI can apply this operation after the call that starts it has returned", "")    \
    ROW(THREADS, "threadcomm", "the communicator's ranks are threads", "")                         \
    ROW(STREAMS, "streams", "the job may have MPIX streams, which only the MPI advances", "")      \
    ROW(FAULT_TOLERANCE, "fault-tolerance",                                                        \
        "the job may survive a rank's death, or the communicator is revoked", "")                  \
    ROW(GPU, "gpu", "the MPI accepts buffers in a GPU's memory",                                   \
        "if no collective is given one, set SHMCOLL_HOST_BUFFERS=1")                                             \
    ROW(ELEMENT, "element", "one element of the reduction is larger than a cell",                  \
        "use more and smaller elements")                                                           \
    ROW(INVALID, "invalid", "the MPI standard does not allow these arguments", "")
/* clang-format on */

#define SHMCOLL_MPI_ENUMERATOR(name, ...) SHMCOLL_MPI_##name,
#define SHMCOLL_MPI_NONBLOCKING(name, ...) SHMCOLL_MPI_I##name,
#define SHMCOLL_MPI_PERSISTENT(name, ...) SHMCOLL_MPI_##name##_INIT,

/* Each form of an operation is counted apart. */
/* clang-format off */
typedef enum {
    SHMCOLL_MPI_OPERATIONS(SHMCOLL_MPI_ENUMERATOR)
    SHMCOLL_MPI_OPERATIONS(SHMCOLL_MPI_NONBLOCKING)
    SHMCOLL_MPI_PERSISTENT_OPERATIONS(SHMCOLL_MPI_PERSISTENT)
    SHMCOLL_MPI_OPERATION_COUNT
} shmcoll_mpi_operation;
/* clang-format on */

/* The engine's operation added to one of these is a shmcoll_mpi_operation. */
typedef enum {
    SHMCOLL_MPI_TO_RUN = SHMCOLL_MPI_BARRIER,
    SHMCOLL_MPI_TO_START = SHMCOLL_MPI_IBARRIER,
    SHMCOLL_MPI_TO_PREPARE = SHMCOLL_MPI_BARRIER_INIT
} shmcoll_mpi_form;

typedef enum {
    SHMCOLL_MPI_REASONS(SHMCOLL_MPI_ENUMERATOR) SHMCOLL_MPI_REASON_COUNT
} shmcoll_mpi_reason;

/* A communicator's calls since it last handed them to the report. */
typedef struct {
    uint64_t shm[SHMCOLL_MPI_OPERATION_COUNT];
    uint64_t host[SHMCOLL_MPI_OPERATION_COUNT];
    uint8_t reason[SHMCOLL_MPI_OPERATION_COUNT]; /* for all of those */
} shmcoll_mpi_counts;

#endif
