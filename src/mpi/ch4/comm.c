/* The life of the job and of its communicators, and MPICH as the host of their teams. */
#include "mpi/ch4/glue.h"

#include <pthread.h>

#include "util/error.h"

enum { CACHE_LINE = 64 };

_Thread_local bool MPIDI_SHMCOLL_unlocked;
bool MPIDI_SHMCOLL_enabled = true;

static struct {
    pthread_mutex_t lock; /* guards `states` */
    MPIDI_SHMCOLL_state_t *states;
    /* The rest is written only while MPICH starts or ends. */
    bool agreed; /* all of MPI_COMM_WORLD has the same settings */
    shmcoll_mpi_node on_node;
    bool ending;
    shmcoll_node_state node; /* as it was when the end began */
} job = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* ---- The host ---- */

/* Uses MPICH's point-to-point algorithm directly, so that the call cannot come back to us. */
static int exchange(void *context, const void *mine, void *all, size_t bytes)
{
    MPIR_Comm *comm = context;
    MPI_Datatype byte = internal_type(MPI_BYTE);
    int mpi_errno;
    INSIDE_MPICH(mpi_errno = MPIR_Allgather_fallback(mine, (MPI_Aint) bytes, byte, all,
                                                     (MPI_Aint) bytes, byte, comm, NO_ATTRIBUTES));
    return mpi_errno;
}

void shmcoll_front_progress(void *unused)
{
    (void) unused;
    INSIDE_MPICH(MPID_Progress_test(NULL));
}

/* NULL stands for this process alone, for which the engine makes no exchange. */
static shmcoll_host host_of(MPIR_Comm *comm)
{
    return (shmcoll_host){.rank = comm ? comm->rank : 0,
                          .size = comm ? comm->local_size : 1,
                          .context = comm,
                          .exchange = exchange,
                          .progress = shmcoll_front_progress};
}

void shmcoll_front_comm_host(shmcoll_mpi_comm *comm)
{
    comm->host = host_of(comm_of(comm->handle));
    MPL_strncpy(comm->name, comm_of(comm->handle)->name, sizeof comm->name);
}

/* One that spans nodes is bypassed. */
shmcoll_status shmcoll_front_comm_locate(const shmcoll_mpi_comm *comm)
{
    (void) comm;
    return SHMCOLL_OK;
}

int shmcoll_front_neighbor_counts(MPI_Comm handle, int *source_count, int *destination_count)
{
    const MPIR_Topology *topology;
    int weighted;
    *source_count = *destination_count = 0;
    INSIDE_MPICH(topology = MPIR_Topology_get(comm_of(handle)));
    if (!topology)
        return MPI_UNDEFINED;
    INSIDE_MPICH(
        MPIR_Topo_canon_nhb_count(comm_of(handle), source_count, destination_count, &weighted));
    return (int) topology->kind;
}

void shmcoll_front_neighbors(MPI_Comm handle, int *sources, int *destinations, int *room)
{
    int source_count, destination_count;
    shmcoll_front_neighbor_counts(handle, &source_count, &destination_count);
    INSIDE_MPICH(MPIR_Topo_canon_nhb(comm_of(handle), source_count, sources, room,
                                     destination_count, destinations, room + source_count));
}

bool shmcoll_front_accepts_shorter_bcasts(void)
{
    return false;
}

bool shmcoll_front_uses_gpu(void)
{
    return ENABLE_GPU;
}

/* MPICH's script extracterrmsgs accepts a variable for the class only if it is named errclass. */
int MPIDI_SHMCOLL_error(int errclass, const char *message)
{
    bool entered = enter_mpich();
    int mpi_errno = MPIR_Err_create_code(MPI_SUCCESS, MPIR_ERR_RECOVERABLE, __func__, __LINE__,
                                         errclass, "**fail", "**fail %s", message);
    if (entered)
        leave_mpich();
    return mpi_errno;
}

/* Calls no handler: MPICH's binding does that when the code is returned to it. */
int shmcoll_front_raise(MPI_Comm handle, int error_class, const char *message)
{
    /* If the job will abort, the launcher may kill the process before MPICH's message gets out. */
    const MPIR_Errhandler *handler = comm_of(handle)->errhandler;
    if (!handler || handler->handle == MPI_ERRORS_ARE_FATAL)
        shmcoll_warn("%s", message);
    return MPIDI_SHMCOLL_error(error_class, message);
}

/* ---- States ---- */

static int compare_ranks(const void *one, const void *other)
{
    return *(const int *) one - *(const int *) other;
}

/* False unless all ranks are of this world and this node, and so have agreed with each other. */
static bool find_members(MPIR_Comm *comm, int *members)
{
    const int *world_ranks = MPIR_Process.node_local_map;
    if (!MPIDI_POSIX_COMM(comm, shmcoll).after_world)
        return false;
    for (int rank = 0; rank < comm->local_size; rank++) {
        const int wanted = world_rank_of(comm, rank);
        const int *found = bsearch(&wanted, world_ranks, (size_t) MPIR_Process.local_size,
                                   sizeof wanted, compare_ranks);
        if (!found)
            return false;
        members[rank] = (int) (found - world_ranks);
    }
    return true;
}

shmcoll_mpi_comm *shmcoll_front_comm_find(MPI_Comm handle)
{
    MPIDI_SHMCOLL_state_t *state = MPIDI_POSIX_COMM(comm_of(handle), shmcoll).state;
    return state ? &state->shared : NULL;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): here every communicator can have a state. */
int shmcoll_front_comm_add(MPI_Comm handle, shmcoll_mpi_comm **comm, shmcoll_mpi_reason *reason)
{
    (void) reason;
    static pthread_once_t types_once = PTHREAD_ONCE_INIT;
    pthread_once(&types_once, shmcoll_mpi_types_init);
    MPIDI_SHMCOLL_cvars_warn();

    MPIR_Comm *own = comm_of(handle);
    const bool inter = own->comm_kind == MPIR_COMM_KIND__INTERCOMM;
    const bool local = !inter && (is_subcomm(own) || lies_on_one_node(own));
    /* Its thread writes it on every call, so it shares no line with another's. */
    const size_t bytes =
        sizeof(MPIDI_SHMCOLL_state_t) + (local ? own->local_size * sizeof(int) : 0);
    MPIDI_SHMCOLL_state_t *state =
        MPL_aligned_alloc(CACHE_LINE, MPL_ROUND_UP_ALIGN(bytes, CACHE_LINE), MPL_MEM_COMM);
    if (!state)
        return shmcoll_front_raise(handle, MPI_ERR_NO_MEM,
                                   "no memory for the state of a communicator");

    /* All ranks must set up in the same call, so those that have not agreed on the setting use the
     * built-in value. */
    const bool agreed = local && find_members(own, state->members);
    const shmcoll_mpi_identity identity = {identity_of(own),
                                           agreed && job.on_node.has_pool ? state->members : NULL};
    state->usual = false;
    state->comm = own;
    shmcoll_mpi_comm_init(&state->shared, handle, own->rank, own->local_size,
                          agreed ? shmcoll_mpi_common_settings()->warm_up : SHMCOLL_DEFAULT_WARM_UP,
                          identity);
    if (!inter && !(job.agreed ? MPIDI_SHMCOLL_enabled : shmcoll_mpi_common_settings()->enabled))
        shmcoll_mpi_comm_bypass(&state->shared, SHMCOLL_MPI_DISABLED);
    else if (!local)
        shmcoll_mpi_comm_bypass(&state->shared,
                                inter ? SHMCOLL_MPI_INTERCOMM : SHMCOLL_MPI_MULTI_NODE);
    else if (MPIR_CVAR_ENABLE_FT)
        shmcoll_mpi_comm_bypass(&state->shared, SHMCOLL_MPI_FAULT_TOLERANCE);
    else if (agreed && shmcoll_mpi_node_has_gpu(&job.on_node, state->members, own->local_size))
        shmcoll_mpi_comm_bypass(&state->shared, SHMCOLL_MPI_GPU);

    pthread_mutex_lock(&job.lock);
    DL_APPEND(job.states, state);
    pthread_mutex_unlock(&job.lock);
    MPIDI_POSIX_COMM(own, shmcoll).state = state;
    *comm = &state->shared;
    return MPI_SUCCESS;
}

shmcoll_mpi_comm *MPIDI_SHMCOLL_comm_adopt(MPIR_Comm *comm, int *result)
{
    /* MPICH makes collective calls before its datatypes and its communicators are complete. */
    bool ready = MPL_atomic_load_int(&MPIR_Process.mpich_state) == MPICH_MPI_STATE__INITIALIZED &&
                 MPIDI_POSIX_COMM(comm, shmcoll).committed;
    /* On a periodic grid, a rank that is alone is still its own neighbour. */
    bool alone = comm->comm_kind == MPIR_COMM_KIND__INTRACOMM && comm->local_size == 1 &&
                 !MPIR_Topology_get(comm);
    shmcoll_mpi_comm *state = NULL;
    *result = !ready || alone || has_streams_or_threads(comm)
                  ? SHMCOLL_MPI_USE_HOST
                  : shmcoll_front_comm_add(comm->handle, &state, NULL);
    return state;
}

static void discard(MPIDI_SHMCOLL_state_t *state)
{
    shmcoll_mpi_comm_retire(&state->shared);
    MPIDI_POSIX_COMM(state->comm, shmcoll).state = NULL;
    pthread_mutex_lock(&job.lock);
    DL_DELETE(job.states, state);
    pthread_mutex_unlock(&job.lock);
    MPL_free(state);
}

/* ---- Hooks ---- */

void MPIDI_SHMCOLL_comm_create(MPIR_Comm *comm)
{
    MPIDI_POSIX_COMM(comm, shmcoll) = (MPIDI_SHMCOLL_comm_t){0};
}

int MPIDI_SHMCOLL_comm_commit(MPIR_Comm *comm)
{
    MPIDI_POSIX_COMM(comm, shmcoll).committed = true;
    MPIDI_POSIX_COMM(comm, shmcoll).after_world = job.agreed;
    int mpi_errno = MPIDI_SHMCOLL_progress_start();
    if (mpi_errno != MPI_SUCCESS)
        return mpi_errno;
    if (comm != MPIR_Process.comm_world)
        return MPIDI_SHMCOLL_PASS;

    MPIDI_SHMCOLL_cvars_warn();
    shmcoll_host world = host_of(comm);
    shmcoll_host node = host_of(comm->node_comm);
    if (shmcoll_job_agree(&world) < 0)
        return shmcoll_front_raise(comm->handle, MPI_ERR_OTHER, shmcoll_last_error());
    MPIDI_SHMCOLL_enabled = shmcoll_mpi_common_settings()->enabled;
    const shmcoll_status status =
        MPIDI_SHMCOLL_enabled ? shmcoll_mpi_node_attach(&node, &job.on_node) : SHMCOLL_OK;
    if (status < 0)
        return shmcoll_front_raise(comm->handle, MPI_ERR_OTHER, shmcoll_status_text(status));
    job.agreed = MPIDI_POSIX_COMM(comm, shmcoll).after_world = true;
    if (comm->node_comm)
        MPIDI_POSIX_COMM(comm->node_comm, shmcoll).after_world = true;
    shmcoll_mpi_profile_start();
    return MPIDI_SHMCOLL_PASS;
}

void *MPIDI_SHMCOLL_alloc_mem(MPI_Aint bytes, const MPIR_Info *info)
{
    return info ? NULL : shmcoll_mpi_memory_alloc(bytes);
}

bool MPIDI_SHMCOLL_free_mem(void *memory)
{
    return shmcoll_mpi_memory_free(memory);
}

static void leave_pool(void)
{
    if (job.on_node.has_pool)
        shmcoll_pool_leave(job.on_node.rank);
}

static void begin_ending(void)
{
    if (job.ending)
        return;
    for (const MPIDI_SHMCOLL_state_t *state = job.states; state; state = state->next)
        shmcoll_team_leave(state->shared.team);
    leave_pool();
    job.node = shmcoll_node_query();
    job.ending = true;
}

static int reduce_times(const double *in, double *out, int count, MPI_Op op)
{
    return MPIR_Reduce_intra_binomial(in, out, count, internal_type(MPI_DOUBLE), op, 0,
                                      MPIR_Process.comm_world, NO_ATTRIBUTES);
}

void MPIDI_SHMCOLL_comm_finalize(const MPIR_Comm *comm)
{
    if (comm != MPIR_Process.comm_world)
        return;
    /* First, so that a rank that still waits for this one in a collective learns of its end. */
    begin_ending();
    /* After a death, the others would wait for that rank's times. */
    if (job.agreed && !MPIR_CVAR_ENABLE_FT)
        shmcoll_mpi_profile_merge(reduce_times, MPIR_Process.size);
}

void MPIDI_SHMCOLL_comm_free(MPIR_Comm *comm)
{
    if (MPIDI_POSIX_COMM(comm, shmcoll).state)
        discard(MPIDI_POSIX_COMM(comm, shmcoll).state);
}

void MPIDI_SHMCOLL_finalize(void)
{
    begin_ending();
    shmcoll_mpi_profile_merge(NULL, 1);
    shmcoll_mpi_progress_thread_stop();
    while (job.states)
        discard(job.states);
    leave_pool(); /* again, for the memory of the teams that were just freed */
    MPIDI_SHMCOLL_progress_stop();
    MPIDI_SHMCOLL_cvars_warn();
    if (MPIR_Process.rank == 0)
        shmcoll_mpi_report_write(&job.node);
    /* A new session may start MPICH again. */
    shmcoll_mpi_type_forget(0);
    job.agreed = job.ending = job.on_node.has_pool = false;
}
