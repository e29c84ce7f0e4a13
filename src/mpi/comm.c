#include "mpi/comm.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "mpi/report.h"
#include "mpi/setup.h"
#include "util/atomic.h"
#include "util/common.h"

#define ALGORITHM_SETTING(name, text) "SHMCOLL_" #name "_ALGORITHM",
#define REASON_SENTENCE(name, word, sentence, remedy) sentence " (" word ")",
static const char *const algorithm_settings[] = {SHMCOLL_MPI_OPERATIONS(ALGORITHM_SETTING)};
static const char *const reason_sentences[] = {SHMCOLL_MPI_REASONS(REASON_SENTENCE)};

#define SAME_NUMBER(name, text) \
    _Static_assert((int) SHMCOLL_MPI_##name == (int) SHMCOLL_##name, text " is out of order");
SHMCOLL_MPI_OPERATIONS(SAME_NUMBER)

/* All forms of an operation have one setting. */
static const char *algorithm_setting(shmcoll_mpi_operation operation)
{
    return algorithm_settings[operation % SHMCOLL_MPI_TO_START];
}

int64_t shmcoll_mpi_warm_up_setting(void)
{
    int64_t warm_up = shmcoll_mpi_warm_up_default();
    int64_t checks = 0;
    int64_t folds = 0;
    shmcoll_setting_number("SHMCOLL_WARM_UP", &warm_up);
    shmcoll_setting_number("SHMCOLL_CHECK", &checks);
    shmcoll_setting_number("SHMCOLL_REPRODUCIBLE", &folds);
    return checks || folds ? 0 : warm_up;
}

int64_t shmcoll_mpi_warm_up_default(void)
{
    enum {
#define NUMBER(name, mpich, value, ...) DEFAULT_##name = (value),
#define CHOICE(...)
#define FLAG(...)
#define SIZE(...)
#define PATH(...)
#include "config/settings.def"
    };
    return DEFAULT_WARM_UP;
}

void shmcoll_mpi_comm_init(shmcoll_mpi_comm *comm, MPI_Comm handle, int rank, int size,
                           int64_t warm_up)
{
    *comm = (shmcoll_mpi_comm){.rank = rank,
                               .size = size,
                               .handle = handle,
                               .set_up_at = warm_up > 1 ? (uint64_t) warm_up : 1,
                               .reason = SHMCOLL_MPI_WARM_UP};
}

static void read_fallback(shmcoll_mpi_comm *comm)
{
    int64_t fallback = SHMCOLL_MPI_FALLBACK_SILENT;
    shmcoll_setting_number("SHMCOLL_FALLBACK", &fallback);
    comm->fallback = (shmcoll_mpi_fallback) fallback;
}

void shmcoll_mpi_comm_bypass(shmcoll_mpi_comm *comm, shmcoll_mpi_reason reason)
{
    comm->bypassed = true;
    comm->reason = reason;
    if (reason != SHMCOLL_MPI_WARM_UP)
        read_fallback(comm);
}

void shmcoll_mpi_comm_retire(shmcoll_mpi_comm *comm)
{
    shmcoll_mpi_setup_abandon(comm);
    shmcoll_mpi_space_free(&comm->space);
    shmcoll_mpi_report_add(&comm->counts, comm->team);
    shmcoll_team_free(comm->team);
    if (comm->span)
        comm->spanner->retire(comm->span);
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

void shmcoll_mpi_algorithm(shmcoll_mpi_operation operation,
                           char name[SHMCOLL_MPI_ALGORITHM_CAPACITY])
{
    if (shmcoll_setting_text(algorithm_setting(operation), name, SHMCOLL_MPI_ALGORITHM_CAPACITY))
        memcpy(name, "auto", sizeof "auto");
}

/* ---- Leaving a call to the host ---- */

/* Applies SHMCOLL_FALLBACK, which concerns only an algorithm that was chosen by name. */
static int object(const shmcoll_mpi_comm *comm, shmcoll_mpi_operation operation,
                  shmcoll_mpi_reason reason)
{
    /* Set by the first thread that prints the message; orders nothing. */
    static shmcoll_word printed[SHMCOLL_MPI_OPERATION_COUNT][SHMCOLL_MPI_REASON_COUNT];

    char algorithm[SHMCOLL_MPI_ALGORITHM_CAPACITY];
    shmcoll_mpi_algorithm(operation, algorithm);
    bool named = strcmp(algorithm, "auto") != 0 && strcmp(algorithm, "host") != 0;
    if (!named && (!comm->demanded_by || reason == SHMCOLL_MPI_SETTING))
        return SHMCOLL_MPI_USE_HOST;

    char choice[96];
    snprintf(choice, sizeof choice, "%s=%s", algorithm_setting(operation), algorithm);
    char message[MPI_MAX_ERROR_STRING];
    snprintf(message, sizeof message, "%s cannot use shared memory as %s asks: %s",
             shmcoll_mpi_operation_name(operation), named ? choice : comm->demanded_by,
             reason_sentences[reason]);
    /* Until a blocking call settles the attempt, peers may know no reason, and wait in the host. */
    if (comm->fallback == SHMCOLL_MPI_FALLBACK_ERROR && !comm->attempt)
        return shmcoll_front_raise(comm->handle, MPI_ERR_OTHER, message);
    if (comm->rank == 0 && shmcoll_compare_and_swap(&printed[operation][reason], 0, 1))
        fprintf(stderr, "shmcoll: %s\n", message);
    return SHMCOLL_MPI_USE_HOST;
}

int shmcoll_mpi_comm_decline(shmcoll_mpi_comm *comm, shmcoll_mpi_operation operation,
                             shmcoll_mpi_reason reason)
{
    int result = SHMCOLL_MPI_USE_HOST;
    if (comm->fallback != SHMCOLL_MPI_FALLBACK_SILENT && reason != SHMCOLL_MPI_INVALID &&
        reason != SHMCOLL_MPI_WARM_UP)
        result = object(comm, operation, reason);
    if (result == SHMCOLL_MPI_USE_HOST)
        shmcoll_mpi_report_host_call(&comm->counts, operation, reason);
    return result;
}

/* ---- The steps of a call ---- */

shmcoll_mpi_comm *shmcoll_mpi_comm_enter(MPI_Comm handle, shmcoll_mpi_operation operation,
                                         int *result)
{
    shmcoll_mpi_comm *comm = shmcoll_front_comm_find(handle);
    if (!comm) {
        shmcoll_mpi_reason reason = SHMCOLL_MPI_INVALID;
        *result = handle == MPI_COMM_NULL ? SHMCOLL_MPI_USE_HOST
                                          : shmcoll_front_comm_add(handle, &comm, &reason);
        if (*result == SHMCOLL_MPI_USE_HOST && reason != SHMCOLL_MPI_REASON_COUNT)
            shmcoll_mpi_report_stray_call(operation, reason);
        if (*result != MPI_SUCCESS)
            return NULL;
    }
    if (!comm->bypassed)
        return comm;
    *result = shmcoll_mpi_comm_decline(comm, operation, comm->reason);
    return NULL;
}

/* For a valid call on a communicator with no team. */
__attribute__((noinline)) static int warm_up(shmcoll_mpi_comm *comm, shmcoll_mpi_form form,
                                             shmcoll_mpi_operation operation, bool empty,
                                             shmcoll_team **team)
{
    const shmcoll_mpi_reason before = comm->reason;
    const bool due = comm->calls + 1 == comm->set_up_at;
    const int error = shmcoll_mpi_setup_advance(comm, form, team);
    if (error != MPI_SUCCESS)
        return error;
    if (due || comm->reason != before || comm->team)
        read_fallback(comm);
    if (*team)
        return SHMCOLL_MPI_USE_TEAM;

    const bool spanned = comm->span && operation <= SHMCOLL_MPI_ALLREDUCE;
    /* Some hosts hang or fail when ranks describe an empty message in different ways. */
    if (empty) {
        comm->counts.shm[operation] += spanned;
        return MPI_SUCCESS;
    }
    return spanned ? SHMCOLL_MPI_USE_SPAN : shmcoll_mpi_comm_decline(comm, operation, comm->reason);
}

int shmcoll_mpi_comm_admit(shmcoll_mpi_comm *comm, shmcoll_mpi_form form,
                           const shmcoll_mpi_call *call, shmcoll_mpi_plan *plan,
                           shmcoll_team **team)
{
    const shmcoll_mpi_operation operation = (shmcoll_mpi_operation) (form + call->operation);
    /* Spares a large communicator that is with the host for good the reading of the arrays. */
    if (!comm->team && (call->in.arrays || call->out.arrays) && shmcoll_mpi_setup_over(comm) &&
        !comm->reproducible)
        return shmcoll_mpi_comm_decline(comm, operation, comm->reason);

    if (!shmcoll_mpi_plan_make(plan, call, comm->rank, comm->size))
        return plan->out_of_memory ? shmcoll_front_raise(comm->handle, MPI_ERR_NO_MEM,
                                                         "no memory to list the blocks")
                                   : shmcoll_mpi_comm_decline(comm, operation, SHMCOLL_MPI_INVALID);

    plan->valid = true;
    /* An empty call runs too, so that a rank that disagrees can get an error and not a hang. The
     * engine refuses elements of no bytes, and any reduction will do. */
    static const shmcoll_reduction of_nothing = {.op = SHMCOLL_BOR, .type = SHMCOLL_UINT8};
    if (plan->empty && plan->engine.reduction)
        plan->engine.reduction = &of_nothing;
    /* The progress thread may not call the host, and MPI has no way to keep an operation alive
     * that the user frees. */
    if (form != SHMCOLL_MPI_TO_RUN && plan->engine.reduction && plan->engine.reduction->apply)
        return shmcoll_mpi_comm_decline(comm, operation, SHMCOLL_MPI_USER_OP);
    *team = comm->team;
    return *team ? SHMCOLL_MPI_USE_TEAM : warm_up(comm, form, operation, plan->empty, team);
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

/* As often as makes the cost small beside the time between calls. */
void shmcoll_mpi_comm_drive_host(shmcoll_mpi_comm *comm)
{
    enum { WANTED_INTERVAL_NS = 100000, MOST_CALLS = 256 };
    const uint64_t now = shmcoll_now_ns();
    const uint64_t calls =
        (uint64_t) comm->calls_per_progress * WANTED_INTERVAL_NS / (now - comm->progress_at_ns + 1);
    comm->calls_until_progress = comm->calls_per_progress =
        (int32_t) MAX(MIN(calls, MOST_CALLS), 1);
    comm->progress_at_ns = now;
    shmcoll_front_progress();
}

int shmcoll_mpi_comm_leave(shmcoll_mpi_comm *comm, shmcoll_mpi_operation operation,
                           shmcoll_status status, bool empty)
{
    if (status > 0)
        return empty ? MPI_SUCCESS
                     : shmcoll_mpi_comm_decline(comm, operation, shmcoll_mpi_reason_for(status));
    if (status == SHMCOLL_OK) {
        shmcoll_mpi_comm_count(comm, operation);
        return MPI_SUCCESS;
    }
    comm->counts.shm[operation]++;
    return shmcoll_front_raise(comm->handle, shmcoll_mpi_error_class(status), shmcoll_last_error());
}
