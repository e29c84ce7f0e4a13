/* Chooses between the team and the host for each call on a communicator, and counts the calls. */
#include "mpi/comm.h"

#include <stdio.h>
#include <stdlib.h>

/* ---- Settings ---- */

static const char *const algorithm_settings[] = {
#define OPERATION(NAME, ...) "SHMCOLL_" #NAME "_ALGORITHM",
#include "coll/ops.def"
};

int64_t shmcoll_mpi_setting(const char *name)
{
    int64_t value = 0;
    shmcoll_setting_number(name, &value);
    return value;
}

bool shmcoll_mpi_set_to_host(shmcoll_operation operation)
{
    return shmcoll_mpi_setting(algorithm_settings[operation]) == SHMCOLL_CHOICE_HOST;
}

const shmcoll_mpi_settings *shmcoll_mpi_common_settings(void)
{
    static _Thread_local struct {
        uint64_t stamp;
        shmcoll_mpi_settings settings;
    } cached;
    const uint64_t stamp = shmcoll_settings_stamp();
    if (cached.stamp != stamp) {
        const bool reproducible = shmcoll_mpi_setting("SHMCOLL_REPRODUCIBLE");
        const bool at_once = reproducible || shmcoll_mpi_setting("SHMCOLL_CHECK");
        cached.stamp = stamp;
        cached.settings = (shmcoll_mpi_settings){
            .warm_up = at_once ? 0 : shmcoll_mpi_setting("SHMCOLL_WARM_UP"),
            .fallback = (shmcoll_mpi_fallback) shmcoll_mpi_setting("SHMCOLL_FALLBACK"),
            .reproducible = reproducible,
            .enabled = shmcoll_mpi_setting("SHMCOLL_ENABLE"),
            .reports = shmcoll_mpi_setting("SHMCOLL_REPORT") ||
                       shmcoll_mpi_setting("SHMCOLL_REPORT_FILE")};
        cached.settings.times =
            cached.settings.reports && shmcoll_mpi_setting("SHMCOLL_REPORT_TIMES");
    }
    return &cached.settings;
}

/* ---- The state's life ---- */

void shmcoll_mpi_comm_init(shmcoll_mpi_comm *comm, MPI_Comm handle, int rank, int size,
                           int64_t warm_up, shmcoll_mpi_identity identity)
{
    /* Set-up by exchanges costs as much as a hundred calls, and most communicators see few. */
    enum { WARM_UP_FOR_EXCHANGES = 5 };
    /* The host has just made progress, in the constructor. */
    enum { CALLS_BEFORE_PROGRESS = 16 };
    if (warm_up == SHMCOLL_DEFAULT_WARM_UP && !identity.members && handle != MPI_COMM_WORLD)
        warm_up = WARM_UP_FOR_EXCHANGES;
    *comm = (shmcoll_mpi_comm){.rank = rank,
                               .size = size,
                               .calls_until_progress = CALLS_BEFORE_PROGRESS,
                               .handle = handle,
                               .set_up_at = warm_up > 1 ? (uint64_t) warm_up : 1,
                               .identity = identity,
                               .reason = SHMCOLL_MPI_WARM_UP};
}

void shmcoll_mpi_comm_bypass(shmcoll_mpi_comm *comm, shmcoll_mpi_reason reason)
{
    SHMCOLL_ASSERT(!comm->team);
    comm->bypassed = true;
    comm->reason = reason;
    comm->fallback = shmcoll_mpi_common_settings()->enabled
                         ? shmcoll_mpi_common_settings()->fallback
                         : SHMCOLL_MPI_FALLBACK_SILENT;
}

void shmcoll_mpi_comm_retire(shmcoll_mpi_comm *comm)
{
    shmcoll_mpi_space_free(&comm->space);
    free(comm->topology);
    if (shmcoll_mpi_common_settings()->reports)
        shmcoll_mpi_report_add(&comm->counts, comm->team);
    shmcoll_team_free(comm->team);
    if (comm->multi_node)
        comm->multi_node_functions->retire(comm->multi_node);
    *comm = (shmcoll_mpi_comm){.bypassed = true, .handle = comm->handle};
}

shmcoll_mpi_reason shmcoll_mpi_reason_for(shmcoll_status declined)
{
    switch (declined) {
    case SHMCOLL_DECLINED_SETTING:
        return SHMCOLL_MPI_SETTING;
    case SHMCOLL_DECLINED_LIMIT:
        return SHMCOLL_MPI_LIMIT;
    case SHMCOLL_DECLINED_FULL:
        return SHMCOLL_MPI_FULL;
    case SHMCOLL_DECLINED_APART:
        return SHMCOLL_MPI_MULTI_NODE;
    case SHMCOLL_DECLINED_ELEMENT:
        return SHMCOLL_MPI_ELEMENT;
    default:
        return SHMCOLL_MPI_SYSTEM;
    }
}

/* ---- Leaving a call to the host ---- */

/* Applies SHMCOLL_FALLBACK, which concerns only an algorithm that was chosen by name. */
static int apply_fallback_setting(const shmcoll_mpi_comm *comm, shmcoll_mpi_function function,
                                  shmcoll_mpi_reason reason)
{
    /* Set by the first thread that prints the message; orders nothing. */
    static shmcoll_word printed[SHMCOLL_MPI_FUNCTION_COUNT][SHMCOLL_MPI_REASON_COUNT];

    const shmcoll_operation operation = function % SHMCOLL_OPERATION_COUNT;
    const bool named = shmcoll_mpi_setting(algorithm_settings[operation]) > SHMCOLL_CHOICE_HOST;
    if (!named && (!comm->demanded_by || reason == SHMCOLL_MPI_SETTING))
        return SHMCOLL_MPI_USE_HOST;

    char algorithm[32] = "", choice[96];
    shmcoll_setting_text(algorithm_settings[operation], algorithm, sizeof algorithm);
    snprintf(choice, sizeof choice, "%s=%s", algorithm_settings[operation], algorithm);
    char message[MPI_MAX_ERROR_STRING];
    snprintf(message, sizeof message, "%s cannot use shared memory as %s asks: %s (%s)",
             shmcoll_mpi_function_names[function], named ? choice : comm->demanded_by,
             shmcoll_mpi_reasons[reason].sentence, shmcoll_mpi_reasons[reason].word);
    if (comm->fallback == SHMCOLL_MPI_FALLBACK_ERROR)
        return shmcoll_front_raise(comm->handle, MPI_ERR_OTHER, message);
    if (comm->rank == 0 && shmcoll_compare_and_swap(&printed[function][reason], 0, 1))
        fprintf(stderr, "shmcoll: %s\n", message);
    return SHMCOLL_MPI_USE_HOST;
}

int shmcoll_mpi_comm_decline(shmcoll_mpi_comm *comm, shmcoll_mpi_function function,
                             shmcoll_mpi_reason reason)
{
    int result = SHMCOLL_MPI_USE_HOST;
    if (comm->fallback != SHMCOLL_MPI_FALLBACK_SILENT && reason != SHMCOLL_MPI_INVALID &&
        reason != SHMCOLL_MPI_WARM_UP)
        result = apply_fallback_setting(comm, function, reason);
    if (result == SHMCOLL_MPI_USE_HOST)
        shmcoll_mpi_report_host_call(&comm->counts, function, reason);
    return result;
}

/* ---- The steps of a call ---- */

shmcoll_mpi_comm *shmcoll_mpi_comm_begin_call(MPI_Comm handle, shmcoll_mpi_function function,
                                              int *result)
{
    shmcoll_mpi_comm *comm = shmcoll_front_comm_find(handle);
    if (!comm) {
        shmcoll_mpi_reason reason = SHMCOLL_MPI_INVALID;
        *result = handle == MPI_COMM_NULL ? SHMCOLL_MPI_USE_HOST
                                          : shmcoll_front_comm_add(handle, &comm, &reason);
        if (*result == SHMCOLL_MPI_USE_HOST && reason != SHMCOLL_MPI_REASON_COUNT)
            shmcoll_mpi_report_stateless_call(function, reason);
        if (*result != MPI_SUCCESS)
            return NULL;
    }
    if (!comm->bypassed)
        return comm;
    *result = shmcoll_mpi_comm_decline(comm, function, comm->reason);
    return NULL;
}

/* For a valid call on a communicator with no team. */
__attribute__((noinline)) static int warm_up(shmcoll_mpi_comm *comm, shmcoll_mpi_form form,
                                             shmcoll_operation operation, bool empty,
                                             shmcoll_team **team)
{
    const shmcoll_mpi_function function = form + operation;
    const int error = shmcoll_mpi_setup_advance(comm, form);
    if (error != MPI_SUCCESS)
        return error;
    *team = comm->team;
    if (*team)
        return SHMCOLL_MPI_USE_TEAM;

    const bool multi_node =
        comm->multi_node && form == SHMCOLL_MPI_BLOCKING && shmcoll_operations[operation].basic;
    /* Some hosts hang or fail when ranks describe an empty message in different ways. */
    if (empty) {
        comm->counts.shm[function] += multi_node;
        return MPI_SUCCESS;
    }
    return multi_node ? SHMCOLL_MPI_USE_MULTI_NODE
                      : shmcoll_mpi_comm_decline(comm, function, comm->reason);
}

static int no_memory(const shmcoll_mpi_comm *comm)
{
    return shmcoll_front_raise(comm->handle, MPI_ERR_NO_MEM, "no memory to describe the blocks");
}

static int give_neighbors(shmcoll_mpi_comm *comm)
{
    const shmcoll_mpi_topology *topology = comm->topology;
    comm->team_has_neighbors =
        shmcoll_team_set_neighbors(comm->team, topology->sources.list, topology->sources.count,
                                   topology->destinations.list,
                                   topology->destinations.count) == SHMCOLL_OK;
    return comm->team_has_neighbors ? SHMCOLL_MPI_USE_TEAM : no_memory(comm);
}

int shmcoll_mpi_comm_admit(shmcoll_mpi_comm *comm, shmcoll_mpi_form form,
                           const shmcoll_mpi_args *args, shmcoll_mpi_plan *plan,
                           shmcoll_team **team)
{
    const shmcoll_mpi_function function = form + args->operation;
    SHMCOLL_ASSERT(!comm->bypassed && !(comm->team && comm->multi_node));
    /* The arrays have an entry for each rank. Do not read them if there will never be a team. */
    if (!comm->team && (args->in.arrays || args->out.arrays) && comm->set_up_at == 0 &&
        !comm->reproducible)
        return shmcoll_mpi_comm_decline(comm, function, comm->reason);

    const bool has_neighbors = shmcoll_operations[args->operation].lengths == SHMCOLL_NEIGHBORS;
    if (has_neighbors && !comm->topology &&
        !(comm->topology = shmcoll_mpi_topology_read(comm->handle)))
        return no_memory(comm);
    plan->topology = comm->topology;
    if (!shmcoll_mpi_plan_make(plan, args, comm->rank, comm->size))
        return plan->out_of_memory ? no_memory(comm)
                                   : shmcoll_mpi_comm_decline(comm, function, SHMCOLL_MPI_INVALID);

    plan->valid = true;
    /* An empty call runs too, so that a rank that disagrees can get an error and not a hang. The
     * engine refuses elements of no bytes, and any reduction will do. */
    static const shmcoll_reduction of_nothing = {.op = SHMCOLL_BOR, .type = SHMCOLL_UINT8};
    if (plan->empty && plan->collective.reduction)
        plan->collective.reduction = &of_nothing;
    /* The progress thread may not call the host, and MPI has no way to keep an operation alive
     * that the user frees. */
    if (form != SHMCOLL_MPI_BLOCKING && plan->collective.reduction &&
        plan->collective.reduction->apply)
        return shmcoll_mpi_comm_decline(comm, function, SHMCOLL_MPI_USER_OP);
    *team = comm->team;
    const int path =
        *team ? SHMCOLL_MPI_USE_TEAM : warm_up(comm, form, args->operation, plan->empty, team);
    return path == SHMCOLL_MPI_USE_TEAM && has_neighbors && !comm->team_has_neighbors
               ? give_neighbors(comm)
               : path;
}

int shmcoll_mpi_error_class(shmcoll_status status)
{
    switch (status) {
    case SHMCOLL_OK:
        return MPI_SUCCESS;
    case SHMCOLL_ERR_ARGUMENT:
        return MPI_ERR_ARG;
    case SHMCOLL_ERR_MEMORY:
        return MPI_ERR_NO_MEM;
    case SHMCOLL_ERR_MISMATCH:
        return MPI_ERR_TRUNCATE;
    default:
        return MPI_ERR_OTHER;
    }
}

/* Aims at one round of progress in each interval, so that its cost is small beside the calls'. */
void shmcoll_mpi_comm_drive_host(shmcoll_mpi_comm *comm)
{
    enum { WANTED_INTERVAL_NS = 100000, MOST_CALLS = 256 };
    const uint64_t now = shmcoll_now_ns();
    const uint64_t calls =
        (uint64_t) comm->calls_per_progress * WANTED_INTERVAL_NS / (now - comm->progress_at_ns + 1);
    comm->calls_until_progress = comm->calls_per_progress =
        (int32_t) MAX(MIN(calls, MOST_CALLS), 1);
    comm->progress_at_ns = now;
    shmcoll_front_progress(NULL);
}

int shmcoll_mpi_comm_finish_call(shmcoll_mpi_comm *comm, shmcoll_mpi_function function,
                                 shmcoll_status status, bool empty)
{
    if (status > 0)
        return empty ? MPI_SUCCESS
                     : shmcoll_mpi_comm_decline(comm, function, shmcoll_mpi_reason_for(status));
    if (status == SHMCOLL_OK) {
        shmcoll_mpi_comm_count(comm, function);
        return MPI_SUCCESS;
    }
    comm->counts.shm[function]++;
    return shmcoll_front_raise(comm->handle, shmcoll_mpi_error_class(status), shmcoll_last_error());
}
