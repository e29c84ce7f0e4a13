/* Our requests are MPI's generalized requests, which the host's Wait and Test calls take beside any
 * other.
 *
 * Making, completing and freeing one costs more than a small collective does, so MPI_Wait has a
 * fast path for those in a small table. It claims the request and drives the engine itself. The
 * host is never told that the request has ended, and its handle serves again for a later call. */
#include "mpi/preload/backend.h"

#include <sched.h>
#include <stdlib.h>

enum { TABLE_LENGTH = 8 };

/* VACANT -> TAKEN -> PENDING -> CLAIMED -> ENDED -> VACANT on the fast path, and otherwise
 * PENDING -> TAKEN -> VACANT. Each change releases the record to the thread that makes the next,
 * which acquires it with a load or a compare-and-swap. */
enum { VACANT, TAKEN, PENDING, CLAIMED, ENDED };

struct shmcoll_front_request {
    _Alignas(SHMCOLL_LINE_BYTES) shmcoll_word state;
    /* The handle while the host has a request for this record, or NULL. Any MPI_Wait reads it. */
    shmcoll_pointer key;
    MPI_Request handle;
    int error;
    /* Two while the host has a request: one is dropped when we complete it, one when the host
     * frees it, in either order. */
    shmcoll_word references;
    void *allocation; /* itself, if the table was full */
};

static shmcoll_front_request table[TABLE_LENGTH];

/* ---- Records ---- */

static bool take(shmcoll_front_request *request)
{
    return shmcoll_load_relaxed(&request->state) == VACANT &&
           shmcoll_compare_and_swap(&request->state, VACANT, TAKEN);
}

static shmcoll_front_request *take_any(void)
{
    for (int i = 0; i < TABLE_LENGTH; i++)
        if (take(&table[i]))
            return &table[i];
    shmcoll_front_request *request = aligned_alloc(SHMCOLL_LINE_BYTES, sizeof *request);
    if (request)
        *request = (shmcoll_front_request){.allocation = request};
    return request;
}

static void vacate(shmcoll_front_request *request)
{
    SHMCOLL_ASSERT(shmcoll_load_relaxed(&request->state) != PENDING);
    if (request->allocation)
        free(request->allocation);
    else
        shmcoll_store_release(&request->state, VACANT);
}

static void drop_reference(shmcoll_front_request *request)
{
    /* Pairs with itself: the second has the record to itself. */
    if (shmcoll_fetch_add(&request->references, -1) == 1)
        vacate(request);
}

/* ---- What the host calls ---- */

static int on_query(void *state, MPI_Status *status)
{
    const shmcoll_front_request *request = state;
    status->MPI_SOURCE = MPI_UNDEFINED;
    status->MPI_TAG = MPI_UNDEFINED;
    shmcoll_pmpi.Status_set_cancelled(status, 0);
    shmcoll_pmpi.Status_set_elements(status, MPI_BYTE, 0);
    return request->error;
}

static int on_free(void *state)
{
    shmcoll_front_request *request = state;
    /* Before the host can give the handle to another request. Pairs with claim(). */
    shmcoll_pointer_store_release(&request->key, NULL);
    drop_reference(request);
    return MPI_SUCCESS;
}

/* MPI does not allow a collective to be cancelled. */
static int on_cancel(void *state, int complete)
{
    (void) state, (void) complete;
    return MPI_ERR_REQUEST;
}

static bool give_handle(shmcoll_front_request *request)
{
    if (shmcoll_pointer_load_acquire(&request->key))
        return true;
    if (shmcoll_pmpi.Grequest_start(on_query, on_free, on_cancel, request, &request->handle) !=
        MPI_SUCCESS)
        return false;
    shmcoll_store_relaxed(&request->references, 2); /* published with the state */
    shmcoll_pointer_store_release(&request->key,
                                  SHMCOLL_MPI_KEY(request->handle)); /* pairs with claim() */
    return true;
}

static void tell_host(shmcoll_front_request *request)
{
    MPI_Request handle = request->handle;
    drop_reference(request);
    shmcoll_pmpi.Grequest_complete(handle);
}

/* ---- What src/mpi calls ---- */

bool shmcoll_front_takes_requests(shmcoll_operation operation, shmcoll_mpi_reason *reason)
{
    const bool has_hook = shmcoll_host_has_hook();
    *reason = has_hook ? SHMCOLL_MPI_HOST_REQUEST : SHMCOLL_MPI_NO_HOOK;
#ifdef OPEN_MPI
    /* Its Fortran bindings store their converted arrays of counts in the request that they get
     * back, as if it were one of its own collectives. Any rank may come through them. */
    if (shmcoll_operations[operation].lengths != SHMCOLL_EVEN &&
        operation != SHMCOLL_NEIGHBOR_ALLGATHER && operation != SHMCOLL_NEIGHBOR_ALLTOALL)
        return false;
#endif
    (void) operation;
    return has_hook;
}

/* A send to MPI_PROC_NULL is the cheapest way to get a request that is complete. */
int shmcoll_front_request_create_complete(MPI_Comm handle, MPI_Request *request)
{
    return shmcoll_pmpi.Isend(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, handle, request);
}

int shmcoll_front_request_create(MPI_Comm handle, MPI_Request *request,
                                 shmcoll_front_request **token)
{
    shmcoll_front_request *record = take_any();
    if (!record || !give_handle(record) || shmcoll_hook_retain() != MPI_SUCCESS) {
        /* A record that has a handle cannot be reused or freed, because the host points to it. */
        if (record && !shmcoll_pointer_load_acquire(&record->key))
            vacate(record);
        return shmcoll_front_raise(handle, MPI_ERR_NO_MEM, "a request could not be made");
    }
    *request = record->handle;
    *token = record;
    shmcoll_store_release(&record->state, PENDING);
    return MPI_SUCCESS;
}

void shmcoll_front_request_complete(shmcoll_front_request *token, int error_class)
{
    SHMCOLL_ASSERT(shmcoll_load_relaxed(&token->state) == PENDING ||
                   shmcoll_load_relaxed(&token->state) == CLAIMED);
    token->error = error_class;
    shmcoll_hook_release();
    if (shmcoll_load_acquire(&token->state) == PENDING &&
        shmcoll_compare_and_swap(&token->state, PENDING, TAKEN))
        tell_host(token);
    else
        shmcoll_store_release(&token->state, ENDED);
}

/* ---- The fast path ---- */

static shmcoll_front_request *claim(MPI_Request handle)
{
    for (int i = 0; i < TABLE_LENGTH; i++)
        if (shmcoll_pointer_load_acquire(&table[i].key) == SHMCOLL_MPI_KEY(handle) &&
            SHMCOLL_MPI_KEY(handle))
            return shmcoll_compare_and_swap(&table[i].state, PENDING, CLAIMED) ? &table[i] : NULL;
    return NULL;
}

/* The host believes that the request is pending, so asking for its status drives its progress. */
static void wait_for(const shmcoll_front_request *request)
{
    enum { POLLS_BEFORE_PROGRESS = 64, POLLS_PER_YIELD = 512 };
    bool crowded = false;
    for (uint64_t polls = 1;; polls++) {
        shmcoll_mpi_progress();
        if (shmcoll_load_acquire(&request->state) == ENDED)
            return;
        if (polls < POLLS_BEFORE_PROGRESS)
            continue;
        if (polls == POLLS_BEFORE_PROGRESS)
            crowded = shmcoll_node_query().crowded;
        int complete = 0;
        shmcoll_pmpi.Request_get_status(request->handle, &complete, MPI_STATUS_IGNORE);
        if (crowded || polls % POLLS_PER_YIELD == 0)
            sched_yield();
    }
}

int shmcoll_on_Wait(const shmcoll_entry_points *next, MPI_Request *handle, MPI_Status *status)
{
    shmcoll_front_request *request = handle && shmcoll_hook_in_use() ? claim(*handle) : NULL;
    if (request) {
        wait_for(request);
        if (request->error == MPI_SUCCESS) {
            if (status && status != MPI_STATUS_IGNORE)
                on_query(request, status);
            *handle = MPI_REQUEST_NULL;
            vacate(request);
            return MPI_SUCCESS;
        }
        tell_host(request);
    }
    return next->Wait(handle, status);
}

void shmcoll_requests_leave_host(void)
{
    for (shmcoll_front_request *request = table; request < table + TABLE_LENGTH; request++) {
        if (!shmcoll_pointer_load_acquire(&request->key) || !take(request))
            continue;
        MPI_Request handle = request->handle;
        tell_host(request);
        shmcoll_pmpi.Wait(&handle, MPI_STATUS_IGNORE);
    }
}
