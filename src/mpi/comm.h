/* The state of one communicator: its warm-up, its team, and its counts.
 *
 * Every rank counts the valid collective calls on the communicator, so all reach the call that
 * sets the team up together. MPI lets one thread at a time call collectives on a communicator,
 * so nothing here needs a lock. */
#ifndef SHMCOLL_MPI_COMM_H
#define SHMCOLL_MPI_COMM_H

#include "mpi/counts.h"
#include "mpi/plan.h"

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

/* A span serves a communicator whose ranks are on several nodes. A front end brings these functions
 * unless its host splits such calls by node itself. */
typedef struct shmcoll_mpi_span shmcoll_mpi_span;
typedef struct {
    /* Collective. If it returns NULL, it does so on all ranks and for the same reason. */
    shmcoll_mpi_span *(*create)(const shmcoll_mpi_comm *comm, shmcoll_mpi_reason *reason);
    /* For a blocking call that is not empty. Counts it, and returns as the collectives do. */
    int (*run)(shmcoll_mpi_comm *comm, const shmcoll_mpi_call *call, const shmcoll_mpi_plan *plan);
    void (*retire)(shmcoll_mpi_span *span);
} shmcoll_mpi_spanner;

typedef struct shmcoll_mpi_attempt shmcoll_mpi_attempt;

struct shmcoll_mpi_comm {
    shmcoll_team *team;
    int rank;
    int size;
    /* `size` if calls may take the short cuts, or else 0, so that one test checks the root too. */
    unsigned short_cut_roots;
    /* No call is looked at, and the host gets them all. */
    bool bypassed;
    int32_t calls_until_progress; /* see shmcoll_mpi_comm_count() */
    shmcoll_mpi_counts counts;
    shmcoll_mpi_space space; /* for the blocking call that is running */

    MPI_Comm handle;
    uint64_t progress_at_ns; /* when a call last drove the host without waiting */
    int32_t calls_per_progress;
    uint64_t calls;                /* made while there was no team */
    uint64_t set_up_at;            /* the call that makes the next attempt, or 0 for none */
    shmcoll_mpi_attempt *attempt;  /* one that no blocking call has settled yet */
    bool may_block;                /* the call that is making an attempt */
    shmcoll_mpi_reason reason;     /* why there is no team */
    shmcoll_mpi_fallback fallback; /* silent until the warm-up is over */
    /* A variable of the host that chose us by name for this call, as NAME=value; or NULL. */
    const char *demanded_by;

    /* Agreed at set-up: reductions must be folded even without the team, through this host. */
    bool reproducible;
    shmcoll_host host;

    /* For the report of a hang. shmcoll_front_comm_host() may fill it in. */
    char name[MPI_MAX_OBJECT_NAME];

    const shmcoll_mpi_spanner *spanner; /* may be set after shmcoll_mpi_comm_init() */
    shmcoll_mpi_span *span;             /* only while there is no team */
};

enum { SHMCOLL_MPI_ALGORITHM_CAPACITY = 32 };

/* The name of the operation's algorithm as this process has it set. */
void shmcoll_mpi_algorithm(shmcoll_mpi_operation operation,
                           char name[SHMCOLL_MPI_ALGORITHM_CAPACITY]);

shmcoll_mpi_reason shmcoll_mpi_reason_for(shmcoll_status declined);

/* SHMCOLL_WARM_UP as this process has it, and as it is built in. There is no warm-up while calls
 * are to be checked or reproducible. */
int64_t shmcoll_mpi_warm_up_setting(void);
int64_t shmcoll_mpi_warm_up_default(void);

/* Call number `warm_up`, which must be the same on all ranks, will set the team up. */
void shmcoll_mpi_comm_init(shmcoll_mpi_comm *comm, MPI_Comm handle, int rank, int size,
                           int64_t warm_up);

/* Leaves every call to the host, for this reason. There must be no team. */
void shmcoll_mpi_comm_bypass(shmcoll_mpi_comm *comm, shmcoll_mpi_reason reason);

/* Hands the counts to the report and frees the team. Later calls go to the host. Waits only for an
 * exchange that a nonblocking call started. */
void shmcoll_mpi_comm_retire(shmcoll_mpi_comm *comm);

/* The state of a communicator whose calls are looked at; or else NULL, and `result` for the caller,
 * with the call counted. */
shmcoll_mpi_comm *shmcoll_mpi_comm_enter(MPI_Comm handle, shmcoll_mpi_operation operation,
                                         int *result);

/* Plans a call and chooses its path. Returns USE_TEAM with `team` set; USE_SPAN, for a blocking
 * call only; USE_HOST; an error code; or MPI_SUCCESS if there is nothing to do. */
int shmcoll_mpi_comm_admit(shmcoll_mpi_comm *comm, shmcoll_mpi_form form,
                           const shmcoll_mpi_call *call, shmcoll_mpi_plan *plan,
                           shmcoll_team **team);

/* The slow half of the next. */
void shmcoll_mpi_comm_drive_host(shmcoll_mpi_comm *comm);

/* Counts a call in shared memory. The host's own collective would have served the rank's pending
 * messages and one-sided calls, so a rank that never has to wait does that now and then. */
static inline void shmcoll_mpi_comm_count(shmcoll_mpi_comm *comm, shmcoll_mpi_operation operation)
{
    comm->counts.shm[operation]++;
    if (--comm->calls_until_progress <= 0)
        shmcoll_mpi_comm_drive_host(comm);
}

/* Counts a call that was given to the engine, and turns its status into a result. */
int shmcoll_mpi_comm_leave(shmcoll_mpi_comm *comm, shmcoll_mpi_operation operation,
                           shmcoll_status status, bool empty);

/* For a call that cannot use shared memory. Returns USE_HOST, or an error code if
 * SHMCOLL_FALLBACK forbids that. */
int shmcoll_mpi_comm_decline(shmcoll_mpi_comm *comm, shmcoll_mpi_operation operation,
                             shmcoll_mpi_reason reason);

int shmcoll_mpi_error_class(shmcoll_status status);

#endif
