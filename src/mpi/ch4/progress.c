/* The requests of mpi/front.h, and the hook through which MPICH's progress engine advances them.
 * The hook is active only while one is open. */
#include "mpi/ch4/glue.h"

#include <pthread.h>

static struct {
    pthread_mutex_t lock; /* guards `registered` */
    bool registered;
    int id;
    shmcoll_word open; /* requests that are not complete */
} hook = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* ---- The hook ---- */

static int advance(VCI_PARAMETER int *made_progress)
{
    uint32_t before = shmcoll_load_relaxed(&hook.open);
    if (before > 0)
        shmcoll_mpi_progress();
    uint32_t after = shmcoll_load_relaxed(&hook.open);
    *made_progress = after < before;
    if (after > 0)
        return MPI_SUCCESS;

    MPIR_Progress_hook_deactivate(hook.id);
    /* Pairs with the addition in shmcoll_front_request_create(): if that one came first we see it,
     * and if not, its activation comes after our deactivation. */
    if (shmcoll_fetch_add(&hook.open, 0) > 0)
        MPIR_Progress_hook_activate(hook.id);
    return MPI_SUCCESS;
}

int MPIDI_SHMCOLL_progress_start(void)
{
    int mpi_errno = MPI_SUCCESS;
    pthread_mutex_lock(&hook.lock);
    if (!hook.registered)
        mpi_errno = MPIR_Progress_hook_register(ANY_VCI advance, &hook.id);
    hook.registered = mpi_errno == MPI_SUCCESS;
    pthread_mutex_unlock(&hook.lock);
    return mpi_errno;
}

void MPIDI_SHMCOLL_progress_stop(void)
{
    if (hook.registered)
        MPIR_Progress_hook_deregister(hook.id);
    hook.registered = false;
}

/* ---- Our requests ---- */

/* NOLINTNEXTLINE(readability-non-const-parameter) */
bool shmcoll_front_takes_requests(shmcoll_operation operation, shmcoll_mpi_reason *reason)
{
    (void) operation, (void) reason;
    return true;
}

/* Only nonblocking calls come here, and they keep the global mutex. */
int shmcoll_front_request_create(MPI_Comm handle, MPI_Request *request,
                                 shmcoll_front_request **token)
{
    MPIR_Request *made = MPIR_Request_create(MPIR_REQUEST_KIND__COLL);
    if (!made)
        return shmcoll_front_raise(handle, MPI_ERR_NO_MEM, "no memory for a request");
    made->comm = comm_of(handle);
    MPIR_Comm_add_ref(made->comm);
    MPIR_Request_add_ref(made); /* ours, until it is complete */
    *request = made->handle;
    *token = (shmcoll_front_request *) made;

    shmcoll_fetch_add(&hook.open, 1); /* pairs with the one in advance() */
    MPIR_Progress_hook_activate(hook.id);
    return MPI_SUCCESS;
}

int shmcoll_front_request_create_complete(MPI_Comm handle, MPI_Request *request)
{
    (void) handle;
    *request = MPIR_Request_create_complete(MPIR_REQUEST_KIND__COLL)->handle;
    return MPI_SUCCESS;
}

void shmcoll_front_request_complete(shmcoll_front_request *token, int error_class)
{
    MPIR_Request *request = (MPIR_Request *) token;
    if (error_class != MPI_SUCCESS)
        request->status.MPI_ERROR =
            MPIDI_SHMCOLL_error(error_class, "a collective in shared memory failed");
    shmcoll_fetch_add(&hook.open, -1);
    INSIDE_MPICH(MPIR_Request_complete(request));
}
