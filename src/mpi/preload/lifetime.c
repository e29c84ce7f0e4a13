/* The entry points at which the job and its communicators begin and end.
 *
 * The host runs from the first MPI_Init or MPI_Session_init until both the world and the last
 * session are finalized. Those may nest or overlap in any way. */
#include <pthread.h>

#include "mpi/preload/aside.h"
#include "mpi/preload/backend.h"
#include "mpi/preload/registry.h"
#include "mpi/preload/requests.h"
#include "mpi/preload/session.h"
#include "mpi/preload/world.h"
#include "mpi/progress_thread.h"
#include "mpi/report.h"

static struct {
    pthread_mutex_t lock; /* guards the rest; never held while the user's callbacks may run */
    bool world;           /* between MPI_Init and MPI_Finalize */
    int sessions;         /* the user's */
    bool ended;           /* the host has run before */
    int rank;             /* among the job's processes */
} job = {.lock = PTHREAD_MUTEX_INITIALIZER};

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

/* Teams need no host to be freed, so they served the user's callbacks to the last. */
static void end(void)
{
    shmcoll_mpi_progress_thread_stop();
    shmcoll_node_state node = shmcoll_node_query();
    shmcoll_registry_retire_all();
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

/* Attributes are deleted newest first, so this runs after all of the user's callbacks, and is the
 * last moment at which the host takes calls. */
static int on_finalize(MPI_Comm handle, int key, void *value, void *extra)
{
    (void) handle;
    (void) key;
    (void) value;
    (void) extra;
    /* The host is about to wait for all ranks, and one of them may be waiting for this one. */
    if (!shmcoll_session_is_open())
        shmcoll_registry_leave_teams();
    shmcoll_registry_leave_host();
    shmcoll_requests_leave_host();
    shmcoll_world_leave();
    if (!shmcoll_session_is_open())
        shmcoll_aside_close();
    return MPI_SUCCESS;
}

static int start_world(int error)
{
    /* A profiler may have turned the call into another of ours, and a stand-in starts nothing. */
    int initialized = 0;
    if (error != MPI_SUCCESS || job.world ||
        shmcoll_pmpi.Initialized(&initialized) != MPI_SUCCESS || !initialized)
        return error;
    pthread_mutex_lock(&job.lock);
    begin();
    /* Made once, and while the host has communicators to spare. */
    if (!shmcoll_session_is_open())
        error = shmcoll_aside_anchor(MPI_COMM_SELF);
    job.world = true;
    pthread_mutex_unlock(&job.lock);
    if (error == MPI_SUCCESS)
        error = shmcoll_world_join();

    int keyval = MPI_KEYVAL_INVALID;
    if (error == MPI_SUCCESS)
        error = shmcoll_pmpi.Comm_create_keyval(shmcoll_registry_copy_nothing, on_finalize, &keyval,
                                                NULL);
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

    /* The aside moves to whichever will last longer. */
    pthread_mutex_lock(&job.lock);
    shmcoll_pmpi.Comm_rank(MPI_COMM_WORLD, &job.rank);
    if (job.sessions > 0) {
        shmcoll_session_open(&job.rank);
    } else if (shmcoll_session_is_open()) {
        shmcoll_aside_anchor(MPI_COMM_SELF);
        shmcoll_session_close();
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
        shmcoll_session_open(&job.rank);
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
        shmcoll_registry_leave_teams();
        shmcoll_registry_leave_host();
        shmcoll_requests_leave_host();
        shmcoll_aside_close();
        shmcoll_session_close();
        end();
    }
    pthread_mutex_unlock(&job.lock);
    return error;
}
#endif

/* ---- Communicators ---- */

int shmcoll_on_Comm_free(const shmcoll_entry_points *next, MPI_Comm *comm)
{
    return shmcoll_registry_free(comm, next->Comm_free);
}

int shmcoll_on_Comm_disconnect(const shmcoll_entry_points *next, MPI_Comm *comm)
{
    return shmcoll_registry_free(comm, next->Comm_disconnect);
}
