/* The state of one communicator: its team, its counts, and its warm-up (the calls before set-up).
 *
 * Every rank counts the valid collective calls on the communicator, so all reach the call that
 * sets the team up together. MPI lets one thread at a time call collectives on a communicator,
 * so nothing here needs a lock. */
#ifndef SHMCOLL_MPI_COMM_H
#define SHMCOLL_MPI_COMM_H

#include "config/settings.h"
#include "mpi/plan.h"

/* Returned in place of an MPI error code, which is never negative. */
enum {
    SHMCOLL_MPI_USE_HOST = -1,      /* nothing was touched: the front end calls the host */
    SHMCOLL_MPI_USE_TEAM = -2,      /* the call goes on to the engine */
    SHMCOLL_MPI_USE_MULTI_NODE = -3 /* the call goes on to `multi_node_functions` */
};

/* In the order of SHMCOLL_FALLBACK's choices. */
typedef enum {
    SHMCOLL_MPI_FALLBACK_SILENT,
    SHMCOLL_MPI_FALLBACK_PRINT,
    SHMCOLL_MPI_FALLBACK_ERROR
} shmcoll_mpi_fallback;

/* For a multi-node communicator, whose ranks are on several nodes. A front end supplies these
 * functions unless its host splits such calls by node itself. */
typedef struct shmcoll_mpi_multi_node shmcoll_mpi_multi_node;
typedef struct {
    /* Collective. If it returns NULL, it does so on all ranks and for the same reason. */
    shmcoll_mpi_multi_node *(*create)(const shmcoll_mpi_comm *comm, shmcoll_mpi_reason *reason);
    /* For a blocking call that is not empty. Counts it, and returns as the collectives do. */
    int (*run)(shmcoll_mpi_comm *comm, const shmcoll_mpi_args *args, const shmcoll_mpi_plan *plan);
    void (*retire)(shmcoll_mpi_multi_node *multi_node);
} shmcoll_mpi_multi_node_functions;

/* What a communicator's ranks meet under in the pool: the arguments of shmcoll_team_open. */
typedef struct {
    uint64_t number;
    const int *members; /* NULL, on all ranks alike, if they cannot meet there */
} shmcoll_mpi_identity;

struct shmcoll_mpi_comm {
    shmcoll_team *team;
    int rank;
    int size;
    /* `size` if calls may take the fast paths, or else 0, so that one test checks the root too. */
    unsigned fast_path_roots;
    /* The host gets every call, and its arguments are not read. */
    bool bypassed;
    int32_t calls_until_progress; /* see shmcoll_mpi_comm_count() */
    shmcoll_mpi_counts counts;
    shmcoll_mpi_space space;        /* for the blocking call that is running */
    shmcoll_mpi_topology *topology; /* NULL until the first neighbourhood collective */
    bool team_has_neighbors;

    MPI_Comm handle;
    uint64_t progress_at_ns; /* when a call last drove the host without waiting */
    int32_t calls_per_progress;
    uint64_t calls;     /* made while there was no team */
    uint64_t set_up_at; /* the call that makes the next attempt, or 0 for none */
    shmcoll_mpi_identity identity;
    shmcoll_mpi_reason reason;     /* why there is no team */
    shmcoll_mpi_fallback fallback; /* silent until the warm-up is over */
    /* The host's variable that asks for shmcoll for this call, as NAME=value; or NULL. */
    const char *demanded_by;

    /* Agreed at set-up: a reduction that cannot use the team goes to fold.c, with this host. */
    bool reproducible;
    shmcoll_host host;

    /* For the report of a hang. shmcoll_front_comm_host() fills it in. */
    char name[MPI_MAX_OBJECT_NAME];

    const shmcoll_mpi_multi_node_functions
        *multi_node_functions;          /* may be set after shmcoll_mpi_comm_init() */
    shmcoll_mpi_multi_node *multi_node; /* only while there is no team */
};

/* ---- Settings, as this process has them ---- */

/* The value of a number or a flag. */
int64_t shmcoll_mpi_setting(const char *name);

bool shmcoll_mpi_set_to_host(shmcoll_operation operation);

/* Those that every communicator needs, which are too slow to look up by name each time. */
typedef struct {
    int64_t warm_up; /* 0 if SHMCOLL_CHECK or SHMCOLL_REPRODUCIBLE is set */
    shmcoll_mpi_fallback fallback;
    bool reproducible;
    bool reports, times;
    bool enabled;
} shmcoll_mpi_settings;

/* This thread's copy. */
const shmcoll_mpi_settings *shmcoll_mpi_common_settings(void);

/* ---- The state's life, and the steps of a call: comm.c ---- */

/* `warm_up` is the value of SHMCOLL_WARM_UP, and must be the same on all ranks. The identity's
 * members must last until the state is retired. */
void shmcoll_mpi_comm_init(shmcoll_mpi_comm *comm, MPI_Comm handle, int rank, int size,
                           int64_t warm_up, shmcoll_mpi_identity identity);

/* Leaves every call to the host, for this reason. There must be no team. */
void shmcoll_mpi_comm_bypass(shmcoll_mpi_comm *comm, shmcoll_mpi_reason reason);

/* Hands the counts to the report and frees the team. Later calls go to the host. Local. */
void shmcoll_mpi_comm_retire(shmcoll_mpi_comm *comm);

/* Finds or makes the communicator's state. If it can have none or is bypassed, this counts the
 * call, sets the caller's `result` and returns NULL. */
shmcoll_mpi_comm *shmcoll_mpi_comm_begin_call(MPI_Comm handle, shmcoll_mpi_function function,
                                              int *result);

/* Plans a call and chooses its path. Returns USE_TEAM with `team` set; USE_MULTI_NODE, for a
 * blocking call only; USE_HOST; an error code; or MPI_SUCCESS if there is nothing to do. */
int shmcoll_mpi_comm_admit(shmcoll_mpi_comm *comm, shmcoll_mpi_form form,
                           const shmcoll_mpi_args *args, shmcoll_mpi_plan *plan,
                           shmcoll_team **team);

/* Drives the host's progress engine, and decides after how many calls to do so again. */
void shmcoll_mpi_comm_drive_host(shmcoll_mpi_comm *comm);

/* Counts a call in shared memory. The host's own collective would have served the rank's pending
 * messages and one-sided calls, so a rank that never has to wait does that now and then. */
static inline void shmcoll_mpi_comm_count(shmcoll_mpi_comm *comm, shmcoll_mpi_function function)
{
    comm->counts.shm[function]++;
    if (--comm->calls_until_progress <= 0)
        shmcoll_mpi_comm_drive_host(comm);
}

/* Counts a call that was given to the engine, and turns its status into a result. */
int shmcoll_mpi_comm_finish_call(shmcoll_mpi_comm *comm, shmcoll_mpi_function function,
                                 shmcoll_status status, bool empty);

/* For a call that cannot use shared memory. Returns USE_HOST, or an error code if
 * SHMCOLL_FALLBACK forbids that. */
int shmcoll_mpi_comm_decline(shmcoll_mpi_comm *comm, shmcoll_mpi_function function,
                             shmcoll_mpi_reason reason);

shmcoll_mpi_reason shmcoll_mpi_reason_for(shmcoll_status declined);
int shmcoll_mpi_error_class(shmcoll_status status);

/* ---- Set-up: setup.c ---- */

/* What the job's ranks on one node agree on when MPI starts. */
typedef struct {
    int rank; /* among them */
    bool has_pool;
    bool *may_get_gpu_buffers; /* by rank */
} shmcoll_mpi_node;

/* Collective over those ranks. `node` starts zeroed. Only a negative status is a failure. */
shmcoll_status shmcoll_mpi_node_attach(const shmcoll_host *host, shmcoll_mpi_node *node);

/* Whether one of these ranks may get buffers in a GPU's memory. `members` may be NULL. */
bool shmcoll_mpi_node_has_gpu(const shmcoll_mpi_node *node, const int *members, int size);

/* Counts a valid call on a communicator with no team, and sets the team up if that is due. If there
 * is still none, `reason` says why. Returns an MPI error code, which has been raised. */
int shmcoll_mpi_setup_advance(shmcoll_mpi_comm *comm, shmcoll_mpi_form form);

/* Names the team after the communicator. `part` is put in front of that. */
void shmcoll_mpi_name_team(const shmcoll_mpi_comm *comm, shmcoll_team *team, const char *part);

/* Whether this process may be given buffers in a GPU's memory, which the engine cannot read. */
bool shmcoll_mpi_may_get_gpu_buffers(void);

/* ---- The program's own buffers: memory.c ---- */

/* Local, while MPI starts. */
void shmcoll_mpi_memory_begin(const shmcoll_host *node);

/* For MPI_Alloc_mem without hints, and MPI_Free_mem. NULL or false if the call is the host's. */
void *shmcoll_mpi_memory_alloc(MPI_Aint bytes);
bool shmcoll_mpi_memory_free(void *memory);

/* ---- Reproducible reductions without a team: fold.c ---- */

/* For a valid blocking reduction that is not empty. Returns an MPI error code, which has been
 * raised. */
int shmcoll_mpi_fold(const shmcoll_mpi_comm *comm, const shmcoll_collective *reduction,
                     size_t element_bytes);

#endif
