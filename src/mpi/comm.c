#include "mpi/comm.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/atomic.h"
#include "mpi/report.h"

#define ALGORITHM_SETTING(name, text) "SHMCOLL_" #name "_ALGORITHM",
#define REASON_SENTENCE(name, word, sentence, remedy) sentence " (" word ")",
static const char *const algorithm_settings[] = {SHMCOLL_MPI_OPERATIONS(ALGORITHM_SETTING)};
static const char *const reason_sentences[] = {SHMCOLL_MPI_REASONS(REASON_SENTENCE)};

int64_t shmcoll_mpi_warm_up_setting(void)
{
    int64_t warm_up = shmcoll_mpi_warm_up_default();
    shmcoll_setting_number("SHMCOLL_WARM_UP", &warm_up);
    return warm_up;
}

int64_t shmcoll_mpi_warm_up_default(void)
{
    enum {
#define NUMBER(name, mpich, value, ...) DEFAULT_##name = (value),
#define CHOICE(...)
#define FLAG(...)
#define SIZE(...)
#define PATH(...)
#include "base/settings.def"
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
    if (shmcoll_setting_text(algorithm_settings[operation], name, SHMCOLL_MPI_ALGORITHM_CAPACITY))
        memcpy(name, "auto", sizeof "auto");
}

bool shmcoll_mpi_fears_gpu(void)
{
    int64_t promised = 0;
    shmcoll_setting_number("SHMCOLL_HOST_BUFFERS", &promised);
    return !promised && shmcoll_front_uses_gpu();
}

static shmcoll_status create_team(shmcoll_mpi_comm *comm, const shmcoll_host *host)
{
    bool mine = shmcoll_mpi_fears_gpu();
    bool *fears = malloc((size_t) host->size * sizeof *fears);
    if (!fears)
        return SHMCOLL_ERR_MEMORY;
    bool heard = host->exchange(host->context, &mine, fears, sizeof mine) == 0;
    bool feared = heard && memchr(fears, true, (size_t) host->size);
    free(fears);
    if (feared) {
        comm->reason = SHMCOLL_MPI_GPU;
        return SHMCOLL_DECLINED_SYSTEM;
    }
    shmcoll_status status = heard ? shmcoll_team_create(host, &comm->team) : SHMCOLL_ERR_CALLBACK;
    comm->reason = shmcoll_mpi_reason_for(status);
    return status;
}

static shmcoll_status set_up(shmcoll_mpi_comm *comm)
{
    /* The host may make the exchange from collectives that come back here. */
    comm->set_up_at = 0;

    shmcoll_host host;
    shmcoll_status status = shmcoll_front_comm_host(comm, &host);
    if (status == SHMCOLL_OK)
        status = create_team(comm, &host);
    else if (status == SHMCOLL_DECLINED_APART && comm->spanner)
        comm->span = comm->spanner->create(comm, &comm->reason);
    else
        comm->reason = shmcoll_mpi_reason_for(status);

    read_fallback(comm);
    /* Other communicators may give memory back. Doubling keeps the cost of asking small. */
    if (comm->reason == SHMCOLL_MPI_LIMIT || comm->reason == SHMCOLL_MPI_FULL ||
        comm->reason == SHMCOLL_MPI_TOO_MANY)
        comm->set_up_at = comm->span ? 0 : 2 * comm->calls;
    return status;
}

int shmcoll_mpi_comm_warm_up(shmcoll_mpi_comm *comm, shmcoll_mpi_operation operation, bool empty)
{
    if (++comm->calls == comm->set_up_at) {
        shmcoll_status status = set_up(comm);
        if (status == SHMCOLL_OK)
            return SHMCOLL_MPI_USE_TEAM;
        if (status < 0)
            return shmcoll_mpi_comm_fail(comm, operation, status);
    }
    /* Some hosts hang or fail when ranks describe an empty message in different ways. */
    if (empty) {
        comm->counts.shm[operation] += comm->span != NULL;
        return MPI_SUCCESS;
    }
    return comm->span ? SHMCOLL_MPI_USE_SPAN
                      : shmcoll_mpi_comm_decline(comm, operation, comm->reason);
}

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
    snprintf(choice, sizeof choice, "%s=%s", algorithm_settings[operation], algorithm);
    char message[MPI_MAX_ERROR_STRING];
    snprintf(message, sizeof message, "%s cannot use shared memory as %s asks: %s",
             shmcoll_mpi_operation_name(operation), named ? choice : comm->demanded_by,
             reason_sentences[reason]);
    if (comm->fallback == SHMCOLL_MPI_FALLBACK_ERROR)
        return shmcoll_front_raise(comm->handle, MPI_ERR_OTHER, message);
    if (comm->rank == 0 && shmcoll_compare_and_swap(&printed[operation][reason], 0, 1))
        fprintf(stderr, "shmcoll: %s\n", message);
    return SHMCOLL_MPI_USE_HOST;
}

int shmcoll_mpi_comm_decline(shmcoll_mpi_comm *comm, shmcoll_mpi_operation operation,
                             shmcoll_mpi_reason reason)
{
    int result = SHMCOLL_MPI_USE_HOST;
    if (comm->fallback != SHMCOLL_MPI_FALLBACK_SILENT && reason != SHMCOLL_MPI_INVALID)
        result = object(comm, operation, reason);
    if (result == SHMCOLL_MPI_USE_HOST)
        comm->counts.host[operation][reason]++;
    return result;
}

static int error_class_for(shmcoll_status error)
{
    switch (error) {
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

int shmcoll_mpi_comm_fail(shmcoll_mpi_comm *comm, shmcoll_mpi_operation operation,
                          shmcoll_status status)
{
    if (status > 0)
        return shmcoll_mpi_comm_decline(comm, operation, shmcoll_mpi_reason_for(status));

    if (comm->team || comm->span)
        comm->counts.shm[operation]++;
    return shmcoll_front_raise(comm->handle, error_class_for(status), shmcoll_last_error());
}
