/* Counts of the calls that used shared memory and of those that went to the host, and the report
 * that is made from them. */
#ifndef SHMCOLL_MPI_REPORT_H
#define SHMCOLL_MPI_REPORT_H

#include "config/operations.h"

/* Each form of an operation is counted apart. A form plus an operation is one of MPI's functions:
 * SHMCOLL_MPI_NONBLOCKING + SHMCOLL_BCAST stands for MPI_Ibcast. */
typedef enum {
    SHMCOLL_MPI_BLOCKING = 0,
    SHMCOLL_MPI_NONBLOCKING = SHMCOLL_OPERATION_COUNT,
    SHMCOLL_MPI_PERSISTENT = 2 * SHMCOLL_OPERATION_COUNT /* of the basic operations only */
} shmcoll_mpi_form;
typedef unsigned shmcoll_mpi_function;

enum {
    SHMCOLL_MPI_BASIC_COUNT = 0
#define OPERATION(NAME, name, Name, in, out, lengths, work, LIST, basic) +(basic) /* NOLINT */
#include "coll/ops.def"
    ,
    SHMCOLL_MPI_FUNCTION_COUNT = SHMCOLL_MPI_PERSISTENT + SHMCOLL_MPI_BASIC_COUNT
};

extern const char *const shmcoll_mpi_function_names[];

/* Why a call goes to the host: ROW(name, as in the report, as in a message, what to do about it).
 * WARM_UP is 0 and is never an objection to a set-up, so a reason can be given to shmcoll_agree. */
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
        "if no collective is given one, set SHMCOLL_HOST_BUFFERS=1")                               \
    ROW(ELEMENT, "element", "one element of the reduction is larger than a cell",                  \
        "use more and smaller elements")                                                           \
    ROW(INVALID, "invalid", "the MPI standard does not allow these arguments", "")
/* clang-format on */

#define SHMCOLL_MPI_ENUMERATOR(name, ...) SHMCOLL_MPI_##name,
typedef enum {
    SHMCOLL_MPI_REASONS(SHMCOLL_MPI_ENUMERATOR) SHMCOLL_MPI_REASON_COUNT
} shmcoll_mpi_reason;

typedef struct {
    const char *word, *sentence, *remedy;
} shmcoll_mpi_reason_text;

extern const shmcoll_mpi_reason_text shmcoll_mpi_reasons[SHMCOLL_MPI_REASON_COUNT];

/* A communicator's calls since it last handed them to the report. */
typedef struct {
    uint64_t shm[SHMCOLL_MPI_FUNCTION_COUNT];
    uint64_t host[SHMCOLL_MPI_FUNCTION_COUNT];
    uint8_t reason[SHMCOLL_MPI_FUNCTION_COUNT]; /* the one reason of all the calls in `host` */
} shmcoll_mpi_counts;

/* ---- This process's totals. Any thread may call these. ---- */

/* Adds a communicator's counts and its team's to the totals. Either may be NULL. */
void shmcoll_mpi_report_add(const shmcoll_mpi_counts *counts, const shmcoll_team *team);

void shmcoll_mpi_report_host_call(shmcoll_mpi_counts *counts, shmcoll_mpi_function function,
                                  shmcoll_mpi_reason reason);

/* Counts a call that goes to the host on a communicator that has no state. */
void shmcoll_mpi_report_stateless_call(shmcoll_mpi_function function, shmcoll_mpi_reason reason);

/* Writes the report if the settings ask for one. The next report counts from here. */
void shmcoll_mpi_report_write(const shmcoll_node_state *node);

#endif
