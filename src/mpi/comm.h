/* The state of one communicator: its warm-up, its team, and its counts.
 *
 * Every rank counts the valid collective calls on the communicator, so all reach the call that
 * sets the team up together. MPI lets one thread at a time call collectives on a communicator,
 * so nothing here needs a lock. */
#ifndef SHMCOLL_MPI_COMM_H
#define SHMCOLL_MPI_COMM_H

#include "mpi/counts.h"
#include "mpi/reduction.h"

/* Returned in place of an MPI error code, which is never negative. */
enum {
    SHMCOLL_MPI_USE_HOST = -1, /* nothing was touched: the front end calls the host */
    SHMCOLL_MPI_USE_TEAM = -2, /* the call goes on to the engine */
    SHMCOLL_MPI_USE_SPAN = -3  /* the call goes on to the communicator's span */
};

/* In the order of SHMCOLL_FALLBACK's choices. */
typedef enum {
    SHMCOLL_MPI_FALLBACK_SILENT,
    SHMCOLL_MPI_FALLBACK_PRINT,
    SHMCOLL_MPI_FALLBACK_ERROR
} shmcoll_mpi_fallback;

/* The valid arguments of a barrier, or of a bcast, reduce or allreduce that is not empty. */
typedef struct {
    const void *in; /* the same as `out` in place of MPI_IN_PLACE */
    void *out;
    MPI_Count count;
    size_t bytes;
    const shmcoll_mpi_type *type;
    MPI_Op op;
    const shmcoll_mpi_reduction *reduction;
    int root;
} shmcoll_mpi_message;

/* A span serves a communicator whose ranks are on several nodes. A front end brings these functions
 * unless its host splits such calls by node itself. */
typedef struct shmcoll_mpi_span shmcoll_mpi_span;
typedef struct {
    /* Collective. If it returns NULL, it does so on all ranks and for the same reason. */
    shmcoll_mpi_span *(*create)(const shmcoll_mpi_comm *comm, shmcoll_mpi_reason *reason);
    /* Counts the call. Returns as the collectives do. */
    int (*run)(shmcoll_mpi_comm *comm, shmcoll_mpi_operation operation,
               const shmcoll_mpi_message *message);
    void (*retire)(shmcoll_mpi_span *span);
} shmcoll_mpi_spanner;

struct shmcoll_mpi_comm {
    shmcoll_team *team;
    int rank;
    int size;
    /* No call is looked at, and the host gets them all. */
    bool bypassed;
    shmcoll_mpi_counts counts;

    MPI_Comm handle;
    uint64_t calls;                /* made while there was no team */
    uint64_t set_up_at;            /* the call that makes the next attempt, or 0 for none */
    shmcoll_mpi_reason reason;     /* why there is no team */
    shmcoll_mpi_fallback fallback; /* silent until the warm-up is over */
    /* A variable of the host that chose us by name for this call, as NAME=value; or NULL. */
    const char *demanded_by;

    const shmcoll_mpi_spanner *spanner; /* may be set after shmcoll_mpi_comm_init() */
    shmcoll_mpi_span *span;             /* only while there is no team */
};

enum { SHMCOLL_MPI_ALGORITHM_CAPACITY = 32 };

/* The name of the operation's algorithm as this process has it set. */
void shmcoll_mpi_algorithm(shmcoll_mpi_operation operation,
                           char name[SHMCOLL_MPI_ALGORITHM_CAPACITY]);

/* Whether this process keeps its communicators from shared memory for fear of GPU buffers. */
bool shmcoll_mpi_fears_gpu(void);

shmcoll_mpi_reason shmcoll_mpi_reason_for(shmcoll_status declined);

/* SHMCOLL_WARM_UP as this process has it, and as it is built in. */
int64_t shmcoll_mpi_warm_up_setting(void);
int64_t shmcoll_mpi_warm_up_default(void);

/* Call number `warm_up`, which must be the same on all ranks, will set the team up. */
void shmcoll_mpi_comm_init(shmcoll_mpi_comm *comm, MPI_Comm handle, int rank, int size,
                           int64_t warm_up);

/* Leaves every call to the host, for this reason. There must be no team. */
void shmcoll_mpi_comm_bypass(shmcoll_mpi_comm *comm, shmcoll_mpi_reason reason);

/* Local. Hands the counts to the report and frees the team. Later calls go to the host. */
void shmcoll_mpi_comm_retire(shmcoll_mpi_comm *comm);

/* Counts a valid call on a communicator with no team, and sets one up if the time has come.
 * Returns USE_TEAM, USE_SPAN, USE_HOST or an error code; for an `empty` call, MPI_SUCCESS in
 * place of USE_SPAN and USE_HOST. */
int shmcoll_mpi_comm_warm_up(shmcoll_mpi_comm *comm, shmcoll_mpi_operation operation, bool empty);

/* For a call that cannot use shared memory. Returns USE_HOST, or an error code if
 * SHMCOLL_FALLBACK forbids that. */
int shmcoll_mpi_comm_decline(shmcoll_mpi_comm *comm, shmcoll_mpi_operation operation,
                             shmcoll_mpi_reason reason);

/* For a status other than SHMCOLL_OK: declines the call or raises the error. */
int shmcoll_mpi_comm_fail(shmcoll_mpi_comm *comm, shmcoll_mpi_operation operation,
                          shmcoll_status status);

#endif
