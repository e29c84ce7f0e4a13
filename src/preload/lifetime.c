/* The entry points at which the job and its communicators begin and end. */
#include "mpi/report.h"
#include "preload/aside.h"
#include "preload/backend.h"
#include "preload/registry.h"
#include "preload/world.h"

/* Attributes are deleted newest first, so this runs after all of the user's callbacks, and is the
 * last moment at which the host takes calls. */
static int on_finalize(MPI_Comm handle, int key, void *value, void *extra)
{
    (void) handle;
    (void) key;
    (void) value;
    (void) extra;
    shmcoll_world_leave();
    shmcoll_aside_close();
    return MPI_SUCCESS;
}

static int start(int error)
{
    /* Held to the end, so that it is made once, and while the host has communicators to spare. */
    if (error == MPI_SUCCESS)
        error = shmcoll_aside_hold(MPI_COMM_SELF);
    if (error == MPI_SUCCESS)
        error = shmcoll_world_join();

    int keyval = MPI_KEYVAL_INVALID;
    if (error == MPI_SUCCESS)
        error = PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &keyval, NULL);
    if (error == MPI_SUCCESS) {
        error = PMPI_Comm_set_attr(MPI_COMM_WORLD, keyval, NULL);
        PMPI_Comm_free_keyval(&keyval);
    }
    return error;
}

int shmcoll_MPI_Init(int *argc, char ***argv)
{
    return start(shmcoll_next.Init(argc, argv));
}

int shmcoll_MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    return start(shmcoll_next.Init_thread(argc, argv, required, provided));
}

int shmcoll_MPI_Finalize(void)
{
    int initialized = 0;
    int finalized = 0;
    PMPI_Initialized(&initialized);
    PMPI_Finalized(&finalized);
    if (!initialized || finalized)
        return shmcoll_next.Finalize();

    int rank = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int error = shmcoll_next.Finalize();

    /* Teams need no host to be freed, so they served the callbacks to the last. */
    shmcoll_node_state node = shmcoll_node_query();
    shmcoll_registry_retire_all();
    if (rank == 0)
        shmcoll_mpi_report_write(&node);
    return error;
}

int shmcoll_MPI_Comm_free(MPI_Comm *comm)
{
    return shmcoll_registry_free(comm, shmcoll_next.Comm_free);
}

int shmcoll_MPI_Comm_disconnect(MPI_Comm *comm)
{
    return shmcoll_registry_free(comm, shmcoll_next.Comm_disconnect);
}
