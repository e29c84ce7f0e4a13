/* Nonblocking and persistent collectives. They are admitted as the blocking ones are, but their
 * plan outlives the call, and holds on to the types that it names. Nothing that runs later
 * touches the communicator's state, so the user may free that too. */
#include <stdio.h>
#include <stdlib.h>

#include "mpi/collectives.h"
#include "mpi/staging.h"
#include "mpi/typemap.h"
#include "util/atomic.h"

typedef struct {
    shmcoll_mpi_plan plan;
    shmcoll_mpi_space space;
    shmcoll_mpi_staging *staging;
    size_t types_held; /* the first so many of the plan's derived ones */
    shmcoll_front_request *token;
} lasting_plan;

/* ---- A plan that lasts ---- */

static void lasting_init(lasting_plan *lasting)
{
    lasting->plan.space = &lasting->space;
    lasting->space = (shmcoll_mpi_space){0};
    lasting->types_held = 0;
    lasting->staging = NULL;
    lasting->token = NULL;
}

/* Only a staged call uses its types after it has started. */
static bool hold_types(lasting_plan *lasting)
{
    for (; lasting->staging && lasting->types_held < lasting->plan.derived_count;
         lasting->types_held++) {
        shmcoll_mpi_type *type = &lasting->plan.derived[lasting->types_held];
        type->hold = MPI_DATATYPE_NULL;
        if (!shmcoll_mpi_combiner_predefined(shmcoll_front_type_combiner(type->handle)) &&
            shmcoll_front_type_hold(type->handle, &type->hold) != MPI_SUCCESS)
            return false;
    }
    return true;
}

/* The error class of a run that has ended. */
static int conclude(const lasting_plan *lasting, shmcoll_status status)
{
    if (status == SHMCOLL_OK && lasting->staging)
        status = shmcoll_mpi_staging_unpack(lasting->staging);
    return shmcoll_mpi_error_class(status);
}

static void lasting_destroy(lasting_plan *lasting)
{
    for (size_t i = 0; i < lasting->types_held; i++)
        if (lasting->plan.derived[i].hold != MPI_DATATYPE_NULL)
            shmcoll_front_type_release(lasting->plan.derived[i].hold);
    if (lasting->staging)
        free(lasting->staging);
    if (lasting->space.blocks || lasting->space.types)
        shmcoll_mpi_space_free(&lasting->space);
}

static int no_memory(MPI_Comm handle)
{
    return shmcoll_front_raise(handle, MPI_ERR_NO_MEM, "no memory for a request");
}

/* These two return an error code that has been raised, or SHMCOLL_MPI_USE_TEAM. */
static int stage(lasting_plan *lasting, MPI_Comm handle)
{
    return shmcoll_mpi_staging_create(&lasting->plan, &lasting->staging) ? SHMCOLL_MPI_USE_TEAM
                                                                         : no_memory(handle);
}

static int pack(const lasting_plan *lasting, MPI_Comm handle)
{
    return !lasting->staging || shmcoll_mpi_staging_pack(lasting->staging) == SHMCOLL_OK
               ? SHMCOLL_MPI_USE_TEAM
               : shmcoll_front_raise(handle, MPI_ERR_TYPE, "the host failed to pack a datatype");
}

/* ---- Nonblocking ---- */

/* The host's request is made only once the engine has taken the call, and by then another thread
 * may be ending it. Whichever of the two is second completes the request. */
typedef struct {
    shmcoll_word arrivals;
    shmcoll_status status;
    lasting_plan lasting;
} pending;

static void finish(pending *call)
{
    shmcoll_front_request *token = call->lasting.token;
    const int error_class = conclude(&call->lasting, call->status);
    lasting_destroy(&call->lasting);
    free(call);
    if (token)
        shmcoll_front_request_complete(token, error_class);
}

static void arrive(pending *call)
{
    /* Pairs with itself: the second sees the status, the request and the holds. */
    if (shmcoll_fetch_add(&call->arrivals, 1) == 1)
        finish(call);
}

static void on_end(void *context, shmcoll_status status)
{
    pending *call = context;
    call->status = status;
    arrive(call);
}

/* For a call that the engine has taken. The user can free nothing until this returns. */
static int hand_over(pending *call, MPI_Comm handle, MPI_Request *request)
{
    /* Pairs with the addition in arrive(). */
    const bool over = shmcoll_load_acquire(&call->arrivals) == 1;
    if (over && call->status == SHMCOLL_OK && !call->lasting.staging) {
        finish(call);
        return shmcoll_front_request_create_complete(handle, request);
    }
    shmcoll_front_request *token = NULL;
    const int error = over || hold_types(&call->lasting)
                          ? shmcoll_front_request_create(handle, request, &token)
                          : no_memory(handle);
    if (error == MPI_SUCCESS)
        call->lasting.token = token;
    if (over) {
        finish(call);
    } else {
        shmcoll_mpi_progress_thread_defer();
        arrive(call);
    }
    return error;
}

static int start(const shmcoll_mpi_call *call, MPI_Comm handle, MPI_Request *request)
{
    const shmcoll_mpi_operation operation =
        (shmcoll_mpi_operation) (SHMCOLL_MPI_TO_START + call->operation);
    int result;
    shmcoll_mpi_comm *comm = shmcoll_mpi_comm_enter(handle, operation, &result);
    if (!comm)
        return result;
    shmcoll_mpi_reason reason = SHMCOLL_MPI_INVALID;
    if (!request || !shmcoll_front_takes_requests(call->operation, &reason))
        return shmcoll_mpi_comm_decline(comm, operation, reason);
    pending *started = malloc(sizeof *started);
    if (!started)
        return no_memory(handle);
    lasting_init(&started->lasting);
    shmcoll_store_relaxed(&started->arrivals, 0); /* the engine publishes it */

    shmcoll_mpi_plan *plan = &started->lasting.plan;
    shmcoll_team *team;
    result = shmcoll_mpi_comm_admit(comm, SHMCOLL_MPI_TO_START, call, plan, &team);
    if (result == SHMCOLL_MPI_USE_TEAM && shmcoll_mpi_may_have_holes(&plan->engine) &&
        (result = stage(&started->lasting, handle)) == SHMCOLL_MPI_USE_TEAM)
        result = pack(&started->lasting, handle);
    if (result == SHMCOLL_MPI_USE_TEAM) {
        if (plan->engine.reduction)
            shmcoll_mpi_progress_thread_share_rounding();
        const shmcoll_status status =
            shmcoll_start(team, &plan->engine, &(shmcoll_completion){on_end, started}, NULL);
        result = shmcoll_mpi_comm_leave(comm, operation, status, plan->empty);
        if (status == SHMCOLL_OK)
            return hand_over(started, handle, request);
    }
    lasting_destroy(&started->lasting);
    free(started);
    return result == MPI_SUCCESS ? shmcoll_front_request_create_complete(handle, request) : result;
}

/* Folding without a team takes several calls of the host, which only a blocking call may make. */
static int warn_if_not_folded(int result, const shmcoll_mpi_call *call, MPI_Comm handle)
{
    static shmcoll_word asked; /* orders nothing */
    if (result != SHMCOLL_MPI_USE_HOST || call->op == MPI_OP_NULL || shmcoll_load_relaxed(&asked) ||
        !shmcoll_compare_and_swap(&asked, 0, 1))
        return result;
    int64_t reproducible = 0;
    shmcoll_setting_number("SHMCOLL_REPRODUCIBLE", &reproducible);
    const shmcoll_mpi_comm *comm = shmcoll_front_comm_find(handle);
    if (reproducible && comm && comm->rank == 0)
        fputs("shmcoll: a nonblocking or persistent reduction went to the host, where "
              "SHMCOLL_REPRODUCIBLE does not reach\n",
              stderr);
    return result;
}

int shmcoll_mpi_start(const shmcoll_mpi_call *call, MPI_Comm handle, MPI_Request *request)
{
    return warn_if_not_folded(start(call, handle, request), call, handle);
}

/* ---- Persistent ---- */

struct shmcoll_mpi_persistent {
    MPI_Comm comm;
    shmcoll_request *engine; /* NULL if there is nothing to do */
    lasting_plan lasting;
};

static void on_persistent_end(void *context, shmcoll_status status)
{
    const shmcoll_mpi_persistent *made = context;
    shmcoll_front_request_complete(made->lasting.token, conclude(&made->lasting, status));
}

int shmcoll_mpi_prepare(const shmcoll_mpi_call *call, MPI_Comm handle,
                        shmcoll_mpi_persistent **made)
{
    const shmcoll_mpi_operation operation =
        (shmcoll_mpi_operation) (SHMCOLL_MPI_TO_PREPARE + call->operation);
    int result;
    *made = NULL;
    shmcoll_mpi_comm *comm = shmcoll_mpi_comm_enter(handle, operation, &result);
    if (!comm)
        return result;
    shmcoll_mpi_persistent *persistent = malloc(sizeof *persistent);
    if (!persistent)
        return no_memory(handle);
    persistent->comm = handle;
    persistent->engine = NULL;
    lasting_init(&persistent->lasting);

    shmcoll_mpi_plan *plan = &persistent->lasting.plan;
    shmcoll_team *team;
    result = shmcoll_mpi_comm_admit(comm, SHMCOLL_MPI_TO_PREPARE, call, plan, &team);
    if (result == SHMCOLL_MPI_USE_TEAM)
        result = stage(&persistent->lasting, handle);
    if (result == SHMCOLL_MPI_USE_TEAM) {
        const shmcoll_completion completion = {on_persistent_end, persistent};
        const shmcoll_status status =
            shmcoll_prepare(team, &plan->engine, &completion, &persistent->engine);
        result = shmcoll_mpi_comm_leave(comm, operation, status, plan->empty);
    }
    if (persistent->engine && !hold_types(&persistent->lasting))
        result = no_memory(handle);
    if (result == MPI_SUCCESS)
        *made = persistent;
    else
        shmcoll_mpi_persistent_free(persistent);
    return warn_if_not_folded(result, call, handle);
}

int shmcoll_mpi_persistent_start(shmcoll_mpi_persistent *made, MPI_Request *inner)
{
    int error = pack(&made->lasting, made->comm);
    if (error == SHMCOLL_MPI_USE_TEAM)
        error = shmcoll_front_request_create(made->comm, inner, &made->lasting.token);
    if (error != MPI_SUCCESS)
        return error;
    shmcoll_mpi_progress_thread_share_rounding();
    shmcoll_mpi_progress_thread_defer();
    const shmcoll_status status = made->engine ? shmcoll_request_start(made->engine) : SHMCOLL_OK;
    if (!made->engine || status != SHMCOLL_OK)
        on_persistent_end(made, status);
    return MPI_SUCCESS;
}

void shmcoll_mpi_persistent_free(shmcoll_mpi_persistent *made)
{
    shmcoll_request_free(made->engine);
    lasting_destroy(&made->lasting);
    free(made);
}
