/* Counts of the calls that used shared memory and of those that went to the host, their times, and
 * the report that is made from them. */
#ifndef SHMCOLL_MPI_REPORT_H
#define SHMCOLL_MPI_REPORT_H

#include <stdio.h>
#include <string.h>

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

/* The collectives that the preload only times: ROW(as in MPI, as in the report). */
/* clang-format off */
#define SHMCOLL_MPI_UNSERVED(ROW)                                                              \
    ROW(Comm_dup, comm_dup) ROW(Comm_dup_with_info, comm_dup_with_info)                        \
    ROW(Comm_idup, comm_idup) ROW(Comm_idup_with_info, comm_idup_with_info)                    \
    ROW(Comm_split, comm_split) ROW(Comm_split_type, comm_split_type)                          \
    ROW(Comm_create, comm_create) ROW(Comm_create_group, comm_create_group)                    \
    ROW(Intercomm_merge, intercomm_merge) ROW(Cart_create, cart_create) ROW(Cart_sub, cart_sub) \
    ROW(Graph_create, graph_create) ROW(Dist_graph_create, dist_graph_create)                  \
    ROW(Dist_graph_create_adjacent, dist_graph_create_adjacent) ROW(Win_fence, win_fence)      \
    ROW(File_read_all, file_read_all) ROW(File_read_at_all, file_read_at_all)                  \
    ROW(File_write_all, file_write_all) ROW(File_write_at_all, file_write_at_all)
/* clang-format on */

/* They are functions too, and follow the preload's persistent collectives, which it only times. */
#define SHMCOLL_MPI_UNSERVED_ENUMERATOR(Name, name) SHMCOLL_MPI_UNSERVED_##Name,
enum {
    SHMCOLL_MPI_UNSERVED_INIT = SHMCOLL_MPI_PERSISTENT + SHMCOLL_OPERATION_COUNT,
    SHMCOLL_MPI_LAST_INIT = SHMCOLL_MPI_UNSERVED_INIT + SHMCOLL_OPERATION_COUNT - 1,
    SHMCOLL_MPI_UNSERVED(SHMCOLL_MPI_UNSERVED_ENUMERATOR) SHMCOLL_MPI_TIMED_COUNT
};

extern const char *const shmcoll_mpi_function_names[];

/* Why a call goes to the host: ROW(name, as in the report, as in a message, what to do about it).
 * WARM_UP is 0 and is never an objection to a set-up, so a reason can be given to shmcoll_agree. */
/* clang-format off */
#define SHMCOLL_MPI_REASONS(ROW)                                                                   \
    ROW(WARM_UP, "warm-up", "the communicator has had too few calls",                              \
        "reuse communicators, or lower SHMCOLL_WARM_UP")                                           \
    ROW(DISABLED, "disabled", "SHMCOLL_ENABLE is 0", "")                                           \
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

/* ---- Times ---- */

/* Each size class ends at eight times the last one's bytes. */
enum { SHMCOLL_MPI_LONGEST = 7, SHMCOLL_MPI_ANY_SIZE, SHMCOLL_MPI_SIZE_CLASSES };

static inline uint64_t shmcoll_mpi_size_class_end(unsigned size_class)
{
    return UINT64_C(64) << 3 * size_class;
}

/* A row is one size class of one function. */
enum { SHMCOLL_MPI_ROW_COUNT = SHMCOLL_MPI_TIMED_COUNT * SHMCOLL_MPI_SIZE_CLASSES };

static inline bool shmcoll_mpi_row_is_served(int row)
{
    return row / SHMCOLL_MPI_SIZE_CLASSES < SHMCOLL_MPI_FUNCTION_COUNT;
}

/* The seconds are the sum of the last three. */
enum {
    SHMCOLL_MPI_CALLS,
    SHMCOLL_MPI_SECONDS,
    SHMCOLL_MPI_WAITING,
    SHMCOLL_MPI_MOVING,
    SHMCOLL_MPI_IN_HOST,
    SHMCOLL_MPI_MEASURE_COUNT
};

/* One rank's. It is reduced as an array of doubles. */
typedef struct {
    double run, share;
    double all[SHMCOLL_MPI_MEASURE_COUNT];
    double served[SHMCOLL_MPI_MEASURE_COUNT], unserved[SHMCOLL_MPI_MEASURE_COUNT];
    double rows[SHMCOLL_MPI_ROW_COUNT][SHMCOLL_MPI_MEASURE_COUNT];
} shmcoll_mpi_times;

typedef struct {
    int ranks;
    shmcoll_mpi_times least, mean, most;
} shmcoll_mpi_spread;

/* ---- The report, and its formats in report_text.c and report_json.c ---- */

enum { SHMCOLL_MPI_MOST_TALLIES = SHMCOLL_OPERATION_COUNT * SHMCOLL_ALGORITHM_COUNT };

typedef struct {
    uint64_t shm[SHMCOLL_MPI_FUNCTION_COUNT];
    uint64_t host[SHMCOLL_MPI_FUNCTION_COUNT][SHMCOLL_MPI_REASON_COUNT];
    shmcoll_tally tallies[SHMCOLL_MPI_MOST_TALLIES]; /* indexed as by shmcoll_team_tally() */
    const shmcoll_mpi_spread *times;                 /* NULL if the calls were not timed */
    shmcoll_node_state node;
    bool enabled;
} shmcoll_mpi_report;

static inline uint64_t shmcoll_mpi_report_host_calls(const shmcoll_mpi_report *report, int function)
{
    uint64_t calls = 0;
    for (int reason = 0; reason < SHMCOLL_MPI_REASON_COUNT; reason++)
        calls += report->host[function][reason];
    return calls;
}

static inline bool shmcoll_mpi_tally_is_for(const shmcoll_tally *tally, const char *name)
{
    return tally->calls > 0 && strcmp(tally->operation, name) == 0;
}

void shmcoll_mpi_report_print_text(FILE *out, const shmcoll_mpi_report *report);
void shmcoll_mpi_report_print_json(FILE *out, const shmcoll_mpi_report *report);

/* ---- This process's totals. Any thread may call these. ---- */

/* Adds a communicator's counts and its team's to the totals. Either may be NULL. */
void shmcoll_mpi_report_add(const shmcoll_mpi_counts *counts, const shmcoll_team *team);

void shmcoll_mpi_report_host_call(shmcoll_mpi_counts *counts, shmcoll_mpi_function function,
                                  shmcoll_mpi_reason reason);

/* Counts a call that goes to the host on a communicator that has no state. */
void shmcoll_mpi_report_stateless_call(shmcoll_mpi_function function, shmcoll_mpi_reason reason);

/* `times` must last until the report is written. */
void shmcoll_mpi_report_set_times(const shmcoll_mpi_spread *times);

/* Writes the report if the settings ask for one. The next report counts from here. */
void shmcoll_mpi_report_write(const shmcoll_node_state *node);

#endif
