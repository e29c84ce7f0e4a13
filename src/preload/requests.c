/* The requests of mpi/front.h, as MPI's generalized requests. The host's own Wait and Test calls
 * take those beside any other, so none of them needs an entry point. */
#include <stdlib.h>

#include "mpi/front.h"
#include "preload/hook.h"

/* Lives until the host has both seen it complete and been told to free it. */
struct shmcoll_front_request {
    MPI_Request handle;
    int error;
};

static int on_query(void *state, MPI_Status *status)
{
    const shmcoll_front_request *request = state;
    status->MPI_SOURCE = MPI_UNDEFINED;
    status->MPI_TAG = MPI_UNDEFINED;
    status->MPI_ERROR = request->error;
    PMPI_Status_set_cancelled(status, 0);
    PMPI_Status_set_elements(status, MPI_BYTE, 0);
    return request->error;
}

static int on_free(void *state)
{
    free(state);
    return MPI_SUCCESS;
}

/* MPI does not allow a collective to be cancelled. */
static int on_cancel(void *state, int complete)
{
    (void) state;
    (void) complete;
    return MPI_ERR_REQUEST;
}

bool shmcoll_front_takes_requests(void)
{
    return shmcoll_hook_exists();
}

int shmcoll_front_request_create(MPI_Comm comm, MPI_Request *handle, shmcoll_front_request **made)
{
    shmcoll_front_request *request = malloc(sizeof *request);
    int error = request ? shmcoll_hook_hold() : MPI_ERR_NO_MEM;
    if (error == MPI_SUCCESS) {
        error = PMPI_Grequest_start(on_query, on_free, on_cancel, request, handle);
        if (error != MPI_SUCCESS)
            shmcoll_hook_release();
    }
    if (error != MPI_SUCCESS) {
        free(request);
        return shmcoll_front_raise(comm, MPI_ERR_NO_MEM, "a request could not be made");
    }
    *request = (shmcoll_front_request){.handle = *handle};
    *made = request;
    return MPI_SUCCESS;
}

void shmcoll_front_request_complete(shmcoll_front_request *request, int error)
{
    request->error = error;
    shmcoll_hook_release();
    PMPI_Grequest_complete(request->handle);
}
