/* Nonblocking and persistent collectives. They are admitted as the blocking ones are, but their
 * plan outlives the call, and keeps references to the type maps that it needs. Nothing that runs
 * later touches the communicator's state, so the user may free the communicator meanwhile. */
#include <stdio.h>
#include <stdlib.h>

#include "mpi/collectives.h"

struct shmcoll_mpi_request {
    shmcoll_mpi_plan plan;
    shmcoll_mpi_space space;
    bool retains_types;
    shmcoll_front_request *token; /* the host's request, which we are to complete; or NULL */

    /* Nonblocking only. The host's request is made after the engine has taken the call, and by then
     * another thread may be ending it. Whichever arrives second completes the request. */
    shmcoll_word arrivals;
    shmcoll_status status; /* the engine's result; written before its thread arrives */

    /* Persistent only. */
    MPI_Comm comm;
    shmcoll_request *prepared; /* NULL if there is nothing to do */
};

/* ---- Both kinds ---- */

/* Sets field by field, because clearing the plan would slow a short message down. */
static shmcoll_mpi_request *create(void)
{
    shmcoll_mpi_request *request = malloc(sizeof *request);
    if (!request)
        return NULL;
    request->plan.space = &request->space;
    request->space = (shmcoll_mpi_space){0};
    request->retains_types = false;
    request->token = NULL;
    request->prepared = NULL;
    shmcoll_store_relaxed(&request->arrivals, 0); /* published by shmcoll_start() */
    return request;
}

/* The tests for NULL save a short message two calls. */
void shmcoll_mpi_request_free(shmcoll_mpi_request *request)
{
    if (request->prepared)
        shmcoll_request_free(request->prepared);
    if (request->retains_types)
        shmcoll_mpi_plan_release(&request->plan);
    if (request->space.blocks || request->space.types)
        shmcoll_mpi_space_free(&request->space);
    free(request);
}

static void retain_types(shmcoll_mpi_request *request)
{
    shmcoll_mpi_plan_retain(&request->plan);
    request->retains_types = true;
}

static int no_memory(MPI_Comm handle)
{
    return shmcoll_front_raise(handle, MPI_ERR_NO_MEM, "no memory for a request");
}

/* Without a team, a reproducible reduction takes several blocking exchanges (fold.c), which a
 * request cannot make. Warns of that once, and returns `result`. */
static int warn_if_not_folded(int result, const shmcoll_mpi_args *args, MPI_Comm handle)
{
    static shmcoll_word asked; /* orders nothing */
    if (result != SHMCOLL_MPI_USE_HOST || shmcoll_load_relaxed(&asked) ||
        !shmcoll_operations[args->operation].combines || !shmcoll_compare_and_swap(&asked, 0, 1))
        return result;
    const shmcoll_mpi_comm *comm = shmcoll_front_comm_find(handle);
    if (shmcoll_mpi_setting("SHMCOLL_REPRODUCIBLE") && comm && comm->rank == 0)
        fputs("shmcoll: a nonblocking or persistent reduction went to the host, where "
              "SHMCOLL_REPRODUCIBLE does not reach\n",
              stderr);
    return result;
}

/* ---- Nonblocking ---- */

static void finish(shmcoll_mpi_request *request)
{
    SHMCOLL_ASSERT(request->status != SHMCOLL_PENDING && !request->prepared);
    shmcoll_front_request *token = request->token;
    const int error_class = shmcoll_mpi_error_class(request->status);
    shmcoll_mpi_request_free(request);
    if (token)
        shmcoll_front_request_complete(token, error_class);
}

static void arrive(shmcoll_mpi_request *request)
{
    /* Pairs with itself: the second thread sees the status, the token and the references. */
    const uint32_t before = shmcoll_fetch_add(&request->arrivals, 1);
    SHMCOLL_ASSERT(before <= 1);
    if (before == 1)
        finish(request);
}

static void on_end(void *context, shmcoll_status status)
{
    shmcoll_mpi_request *request = context;
    request->status = status;
    arrive(request);
}

/* Gives the user a request for a call that the engine has taken. It is not too late to retain the
 * datatypes, because the user cannot free them before the call that starts the request returns. */
static int hand_over(shmcoll_mpi_request *request, MPI_Comm handle, MPI_Request *users)
{
    /* Pairs with the addition in arrive(). */
    const bool over = shmcoll_load_acquire(&request->arrivals) == 1;
    if (over && request->status == SHMCOLL_OK) {
        shmcoll_mpi_request_free(request);
        return shmcoll_front_request_create_complete(handle, users);
    }
    retain_types(request);
    const int error = shmcoll_front_request_create(handle, users, &request->token);
    if (over) {
        finish(request);
    } else {
        shmcoll_mpi_progress_thread_defer();
        arrive(request);
    }
    return error;
}

static int start(const shmcoll_mpi_args *args, MPI_Comm handle, MPI_Request *users)
{
    const shmcoll_mpi_function function = SHMCOLL_MPI_NONBLOCKING + args->operation;
    int result;
    shmcoll_mpi_comm *comm = shmcoll_mpi_comm_begin_call(handle, function, &result);
    if (!comm)
        return result;
    shmcoll_mpi_reason reason = SHMCOLL_MPI_INVALID;
    if (!users || !shmcoll_front_takes_requests(args->operation, &reason))
        return shmcoll_mpi_comm_decline(comm, function, reason);
    shmcoll_mpi_request *request = create();
    if (!request)
        return no_memory(handle);

    const shmcoll_mpi_plan *plan = &request->plan;
    shmcoll_team *team;
    result = shmcoll_mpi_comm_admit(comm, SHMCOLL_MPI_NONBLOCKING, args, &request->plan, &team);
    if (result == SHMCOLL_MPI_USE_TEAM) {
        const shmcoll_status status =
            shmcoll_start(team, &plan->collective, &(shmcoll_completion){on_end, request}, NULL);
        result = shmcoll_mpi_comm_finish_call(comm, function, status, plan->empty);
        if (status == SHMCOLL_OK)
            return hand_over(request, handle, users);
    }
    shmcoll_mpi_request_free(request);
    return result == MPI_SUCCESS ? shmcoll_front_request_create_complete(handle, users) : result;
}

int shmcoll_mpi_start(const shmcoll_mpi_args *args, MPI_Comm handle, MPI_Request *request)
{
    return warn_if_not_folded(start(args, handle, request), args, handle);
}

/* ---- Persistent ---- */

static void on_persistent_end(void *context, shmcoll_status status)
{
    const shmcoll_mpi_request *request = context;
    SHMCOLL_ASSERT(request->token);
    shmcoll_front_request_complete(request->token, shmcoll_mpi_error_class(status));
}

int shmcoll_mpi_prepare(const shmcoll_mpi_args *args, MPI_Comm handle, shmcoll_mpi_request **made)
{
    SHMCOLL_ASSERT(shmcoll_operations[args->operation].basic);
    const shmcoll_mpi_function function = SHMCOLL_MPI_PERSISTENT + args->operation;
    int result;
    *made = NULL;
    shmcoll_mpi_comm *comm = shmcoll_mpi_comm_begin_call(handle, function, &result);
    if (!comm)
        return result;
    shmcoll_mpi_request *request = create();
    if (!request)
        return no_memory(handle);
    request->comm = handle;

    shmcoll_team *team;
    result = shmcoll_mpi_comm_admit(comm, SHMCOLL_MPI_PERSISTENT, args, &request->plan, &team);
    if (result == SHMCOLL_MPI_USE_TEAM) {
        const shmcoll_completion completion = {on_persistent_end, request};
        const shmcoll_status status =
            shmcoll_prepare(team, &request->plan.collective, &completion, &request->prepared);
        result = shmcoll_mpi_comm_finish_call(comm, function, status, request->plan.empty);
    }
    if (request->prepared)
        retain_types(request);
    if (result == MPI_SUCCESS)
        *made = request;
    else
        shmcoll_mpi_request_free(request);
    return warn_if_not_folded(result, args, handle);
}

int shmcoll_mpi_persistent_start(shmcoll_mpi_request *request, MPI_Request *inner)
{
    const int error = shmcoll_front_request_create(request->comm, inner, &request->token);
    if (error != MPI_SUCCESS)
        return error;
    shmcoll_mpi_progress_thread_defer();
    const shmcoll_status status =
        request->prepared ? shmcoll_request_start(request->prepared) : SHMCOLL_OK;
    if (!request->prepared || status != SHMCOLL_OK)
        on_persistent_end(request, status);
    return MPI_SUCCESS;
}
