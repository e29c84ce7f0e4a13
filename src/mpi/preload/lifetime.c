/* The entry points at which the job begins and ends.
 *
 * The host runs from the first MPI_Init or MPI_Session_init until both the world and the last
 * session are finalized. Those may nest or overlap in any way. */
#include <pthread.h>

#include "mpi/preload/backend.h"

static struct {
    pthread_mutex_t lock; /* guards the rest; never held while the user's callbacks may run */
    bool world;           /* between MPI_Init and MPI_Finalize */
    int sessions;         /* the user's */
    bool ended;           /* the host has run before */
    int rank;             /* among the job's processes */
} job = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* ---- Our own session ---- */

/* It takes the place of MPI_COMM_WORLD and MPI_COMM_SELF while the program has only sessions.
 * Nothing of ours may derive from one of those, because the program can end it at any time. */
static struct {
    bool open;
    MPI_Session handle;
    MPI_Group everyone;
} own; /* written under job.lock */

bool shmcoll_session_is_open(void)
{
    return own.open;
}

/* The private self communicator must have been closed, or opened from another parent. */
static void close_session(void)
{
    if (!own.open)
        return;
    own.open = false;
    shmcoll_world_set_session_group(NULL);
    shmcoll_pmpi.Group_free(&own.everyone);
    shmcoll_pmpi.Session_finalize(&own.handle);
}

static bool open_self_in_session(void)
{
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Comm self = MPI_COMM_NULL;
    if (shmcoll_pmpi.Group_from_session_pset(own.handle, "mpi://SELF", &group) != MPI_SUCCESS)
        return false;
    int error = shmcoll_pmpi.Comm_create_from_group(group, "shmcoll", MPI_INFO_NULL,
                                                    MPI_ERRORS_RETURN, &self);
    shmcoll_pmpi.Group_free(&group);
    if (error != MPI_SUCCESS)
        return false;
    error = shmcoll_self_open(self);
    shmcoll_pmpi.Comm_free(&self);
    return error == MPI_SUCCESS;
}

/* Local. Does nothing if it is open already, or if the host refuses. */
static void open_session(void)
{
    if (own.open ||
        shmcoll_pmpi.Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &own.handle) != MPI_SUCCESS)
        return;
    if (shmcoll_pmpi.Group_from_session_pset(own.handle, "mpi://WORLD", &own.everyone) !=
        MPI_SUCCESS) {
        shmcoll_pmpi.Session_finalize(&own.handle);
        return;
    }
    own.open = true;
    shmcoll_pmpi.Group_rank(own.everyone, &job.rank);
    shmcoll_world_set_session_group(&own.everyone);
    if (!open_self_in_session())
        close_session();
    else if (!job.world)
        shmcoll_mpi_profile_start();
}

/* ---- The host's start and end ---- */

static bool running(void)
{
    return job.world || job.sessions > 0;
}

static void begin(void)
{
    if (job.ended)
        shmcoll_registry_forget_all();
    job.ended = false;
}

static void leave_teams(shmcoll_mpi_comm *comm)
{
    shmcoll_team_leave(comm->team);
    if (comm->multi_node)
        shmcoll_team_leave(comm->multi_node->team);
}

static void leave_pool(void)
{
    if (shmcoll_world_node()->has_pool)
        shmcoll_pool_leave(shmcoll_world_node()->rank);
}

static void release_host_objects(shmcoll_mpi_comm *comm)
{
    if (comm->multi_node)
        shmcoll_multi_node_close(comm->multi_node);
}

/* Gives back the requests and communicators that were taken from the host. If it is `ending`, it is
 * about to wait for all ranks, and one of them may be waiting in a collective for this one. So the
 * teams are told first that this rank will call no more. */
static void leave_host(bool ending)
{
    if (ending) {
        shmcoll_registry_visit(leave_teams);
        leave_pool();
    }
    shmcoll_registry_visit(release_host_objects);
    shmcoll_requests_leave_host();
    shmcoll_world_leave();
    if (ending)
        shmcoll_self_close();
}

/* Runs after the host has finalized. Freeing a team needs no host, so teams are kept until now and
 * serve the collectives that the user's callbacks make during MPI_Finalize. */
static void end(void)
{
    shmcoll_mpi_progress_thread_stop();
    shmcoll_node_state node = shmcoll_node_query();
    shmcoll_registry_visit(shmcoll_mpi_comm_retire);
    leave_pool(); /* again, for the memory of the teams that were just freed */
    if (job.rank == 0)
        shmcoll_mpi_report_write(&node);
    job.ended = true;
}

/* ---- The world ---- */

/* The last communicator whose attributes MPI_Finalize deletes. Open MPI leaves the world's. */
#ifdef OPEN_MPI
#define LAST_TO_GO MPI_COMM_SELF
#else
#define LAST_TO_GO MPI_COMM_WORLD
#endif

/* MPI_COMM_NULL_COPY_FN, which in Open MPI is a function of a library that we are not linked to. */
static int copy_nothing(MPI_Comm handle, int key, void *extra, void *value, void *copy, int *kept)
{
    (void) handle, (void) key, (void) extra, (void) value, (void) copy;
    *kept = 0;
    return MPI_SUCCESS;
}

/* Attributes are deleted newest first, so this runs after all of the user's callbacks, and is the
 * last moment at which the host takes calls. */
static int on_finalize(MPI_Comm handle, int key, void *value, void *extra)
{
    (void) handle, (void) key, (void) value, (void) extra;
    leave_host(!own.open);
    return MPI_SUCCESS;
}

static int start_world(int error)
{
    /* We may have been here already, if a profiler turned MPI_Init into MPI_Init_thread. Or the
     * call went to a serial library's stub, and no MPI is running. */
    int initialized = 0;
    if (error != MPI_SUCCESS || job.world ||
        shmcoll_pmpi.Initialized(&initialized) != MPI_SUCCESS || !initialized)
        return error;
    pthread_mutex_lock(&job.lock);
    begin();
    /* Made now, because later the host may have run out of communicators. */
    if (!own.open)
        error = shmcoll_self_open(MPI_COMM_SELF);
    job.world = true;
    pthread_mutex_unlock(&job.lock);
    if (error == MPI_SUCCESS)
        error = shmcoll_world_join();

    int keyval = MPI_KEYVAL_INVALID;
    if (error == MPI_SUCCESS)
        error = shmcoll_pmpi.Comm_create_keyval(copy_nothing, on_finalize, &keyval, NULL);
    if (error == MPI_SUCCESS) {
        error = shmcoll_pmpi.Comm_set_attr(LAST_TO_GO, keyval, NULL);
        shmcoll_pmpi.Comm_free_keyval(&keyval);
    }
    return error;
}

int shmcoll_on_Init(const shmcoll_entry_points *next, int *argc, char ***argv)
{
    return start_world(next->Init(argc, argv));
}

int shmcoll_on_Init_thread(const shmcoll_entry_points *next, int *argc, char ***argv, int required,
                           int *provided)
{
    return start_world(next->Init_thread(argc, argv, required, provided));
}

int shmcoll_on_Finalize(const shmcoll_entry_points *next)
{
    int initialized = 0;
    int finalized = 0;
    shmcoll_pmpi.Initialized(&initialized);
    shmcoll_pmpi.Finalized(&finalized);
    if (!initialized || finalized)
        return next->Finalize();

    /* The private self communicator moves to the world or our session, whichever ends later. */
    pthread_mutex_lock(&job.lock);
    shmcoll_pmpi.Comm_rank(MPI_COMM_WORLD, &job.rank);
    if (job.sessions > 0) {
        open_session();
    } else if (own.open) {
        shmcoll_self_open(MPI_COMM_SELF);
        close_session();
    }
    pthread_mutex_unlock(&job.lock);

    int error = next->Finalize();

    pthread_mutex_lock(&job.lock);
    job.world = false;
    if (!running())
        end();
    pthread_mutex_unlock(&job.lock);
    return error;
}

/* ---- Sessions ---- */

#ifdef MPI_SESSION_NULL
int shmcoll_on_Session_init(const shmcoll_entry_points *next, MPI_Info info,
                            MPI_Errhandler errhandler, MPI_Session *session)
{
    /* A program that looks for it at run time finds ours, even if the host has none. */
    if (!next->Session_init)
        return MPI_ERR_UNSUPPORTED_OPERATION;
    int error = next->Session_init(info, errhandler, session);
    if (error != MPI_SUCCESS)
        return error;
    pthread_mutex_lock(&job.lock);
    begin();
    if (!running())
        open_session();
    job.sessions++;
    pthread_mutex_unlock(&job.lock);
    return error;
}

int shmcoll_on_Session_finalize(const shmcoll_entry_points *next, MPI_Session *session)
{
    if (!next->Session_finalize)
        return MPI_ERR_UNSUPPORTED_OPERATION;
    /* Our own session keeps the host running until after this. */
    int error = next->Session_finalize(session);
    pthread_mutex_lock(&job.lock);
    if (error == MPI_SUCCESS && job.sessions > 0 && --job.sessions == 0 && !job.world) {
        leave_host(true);
        close_session();
        end();
    }
    pthread_mutex_unlock(&job.lock);
    return error;
}
#endif
