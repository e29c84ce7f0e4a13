/* Gives a communicator its team, in the call at which all ranks have agreed to do so.
 *
 * An attempt has three steps: the ranks exchange cards, each joins the team, and they vote on how
 * that went. A blocking call takes all the steps that remain.
 *
 * A nonblocking call may not wait, so it only starts the exchange. Later ones go to the host until
 * every rank has joined, and the team itself then says from which call on it serves. The vote is
 * left to the first blocking call, if one ever comes. Until then, if a rank failed to join, all
 * ranks go on using the host. */
#include "mpi/comm.h"

#include <stdio.h>
#include <stdlib.h>

#include "team/agree.h"

/* Nonblocking calls that go to the host in any case, counting the one that begins the attempt.
 * Set-up is nearly always over by then, so each run of a program changes path at the same call,
 * and gets the same rounding in its sums. */
enum { GRACE_CALLS = 4 };

/* The bits of a card's note. */
enum { MAY_GET_GPU_BUFFERS = 1, WANTS_REPRODUCIBLE = 2 };

struct shmcoll_mpi_attempt {
    shmcoll_team *team; /* NULL after an objection */
    shmcoll_host host;
    uint64_t calls_before;
    uint64_t grace_calls;
    bool exchanging; /* `request` is open */
    bool answered;   /* this rank has joined, or has an objection */
    int objection;   /* a shmcoll_mpi_reason, or 0 */
    MPI_Request request;
    shmcoll_card mine;
    _Alignas(shmcoll_vote) shmcoll_card cards[];
};

bool shmcoll_mpi_may_get_gpu_buffers(void)
{
    return !shmcoll_mpi_setting("SHMCOLL_HOST_BUFFERS") && shmcoll_front_uses_gpu();
}

void shmcoll_mpi_name_team(const shmcoll_mpi_comm *comm, shmcoll_team *team, const char *part)
{
    char name[MPI_MAX_OBJECT_NAME + 64];
    if (comm->name[0] || comm->handle == MPI_COMM_WORLD)
        snprintf(name, sizeof name, "%s%s", part, comm->name[0] ? comm->name : "MPI_COMM_WORLD");
    else
        snprintf(name, sizeof name, "%san unnamed communicator of %d ranks", part, comm->size);
    shmcoll_team_rename(team, name);
}

/* ---- The steps ---- */

static void give_up(shmcoll_mpi_attempt *attempt, shmcoll_mpi_reason reason)
{
    attempt->answered = true;
    attempt->objection = (int) reason;
    shmcoll_team_free(attempt->team);
    attempt->team = NULL;
}

/* Leaves no attempt if the ranks cannot be a team, and `reason` then says why. */
static int begin(shmcoll_mpi_comm *comm, bool may_block)
{
    shmcoll_host host;
    comm->may_block = may_block;
    const shmcoll_status status = shmcoll_front_comm_host(comm, &host);
    if (status != SHMCOLL_OK) {
        comm->reason = shmcoll_mpi_reason_for(status);
        return MPI_SUCCESS;
    }

    /* Without room for the cards a rank cannot even tell its peers that it has failed. */
    shmcoll_mpi_attempt *attempt =
        malloc(sizeof *attempt + (size_t) comm->size * sizeof *attempt->cards);
    if (!attempt)
        return shmcoll_front_raise(comm->handle, MPI_ERR_NO_MEM, "no memory to set up a team");
    *attempt = (shmcoll_mpi_attempt){.host = host,
                                     .calls_before = comm->calls - 1,
                                     .grace_calls = comm->calls > 1 ? GRACE_CALLS : 1,
                                     .exchanging = !may_block};
    shmcoll_setup_begin(&host, &attempt->team, &attempt->mine);
    const bool reproducible = shmcoll_mpi_setting("SHMCOLL_REPRODUCIBLE");
    attempt->mine.note = (shmcoll_mpi_may_get_gpu_buffers() ? MAY_GET_GPU_BUFFERS : 0) |
                         (reproducible ? WANTS_REPRODUCIBLE : 0);
    attempt->cards[0].note = 0; /* in case the exchange fails */
    comm->attempt = attempt;

    const size_t bytes = sizeof attempt->mine;
    if (may_block ? host.exchange(host.context, &attempt->mine, attempt->cards, bytes)
                  : shmcoll_front_exchange_start(comm->handle, &attempt->mine, attempt->cards,
                                                 bytes, &attempt->request)) {
        attempt->exchanging = false;
        give_up(attempt, SHMCOLL_MPI_SYSTEM);
    }
    return MPI_SUCCESS;
}

static void receive_cards(shmcoll_mpi_attempt *attempt, bool wait)
{
    bool done = false;
    if (!attempt->exchanging)
        return;
    if (shmcoll_front_exchange_finish(&attempt->request, wait, &done) != MPI_SUCCESS) {
        done = true;
        give_up(attempt, SHMCOLL_MPI_SYSTEM);
    }
    attempt->exchanging = !done;
}

static void join(const shmcoll_mpi_comm *comm, shmcoll_mpi_attempt *attempt)
{
    if (attempt->exchanging || attempt->answered)
        return;
    for (int rank = 0; rank < comm->size; rank++) {
        if (attempt->cards[rank].note & MAY_GET_GPU_BUFFERS) {
            give_up(attempt, SHMCOLL_MPI_GPU);
            return;
        }
    }
    const uint64_t call = comm->calls - attempt->calls_before;
    const shmcoll_status status =
        shmcoll_setup_join(attempt->team, &attempt->host, attempt->cards,
                           call > attempt->grace_calls ? call : attempt->grace_calls);
    attempt->answered = true;
    if (status != SHMCOLL_OK) {
        give_up(attempt, shmcoll_mpi_reason_for(status));
        return;
    }
    shmcoll_mpi_name_team(comm, attempt->team, "");
    if (shmcoll_front_accepts_shorter_bcasts())
        shmcoll_team_accept_shorter_bcasts(attempt->team);
}

/* The votes are gathered over the cards, which are no longer needed. */
static shmcoll_status allreduce_vote(void *context, shmcoll_vote *vote)
{
    _Static_assert(sizeof *vote <= sizeof(shmcoll_card), "a vote must fit in a card");
    shmcoll_mpi_attempt *attempt = context;
    const shmcoll_host *host = &attempt->host;
    if (host->exchange(host->context, vote, attempt->cards, sizeof *vote) != 0)
        return SHMCOLL_ERR_CALLBACK;
    shmcoll_votes_merge(vote, (const void *) attempt->cards, host->size);
    return SHMCOLL_OK;
}

static void conclude(shmcoll_mpi_comm *comm, shmcoll_mpi_attempt *attempt)
{
    SHMCOLL_ASSERT(attempt->answered && !attempt->exchanging);
    const bool reproducible = attempt->cards[0].note & WANTS_REPRODUCIBLE;
    int verdict =
        shmcoll_agree(comm->rank, attempt->objection, &(shmcoll_vote){0}, allreduce_vote, attempt);
    if (verdict < 0)
        verdict = SHMCOLL_MPI_SYSTEM;

    comm->host = attempt->host;
    comm->reproducible =
        reproducible && verdict != SHMCOLL_MPI_GPU && verdict != SHMCOLL_MPI_MULTI_NODE;
    if (verdict == 0) {
        comm->fast_path_roots = reproducible ? 0 : (unsigned) comm->size;
        comm->team = attempt->team;
    } else {
        comm->reason = (shmcoll_mpi_reason) verdict;
        shmcoll_team_free(attempt->team);
    }
    free(attempt);
}

/* ---- The forms of call ---- */

static int advance_blocking(shmcoll_mpi_comm *comm)
{
    /* The host may build the exchanges from collectives that reach us again. Those must not begin
     * another attempt. */
    comm->set_up_at = 0;
    const int error = comm->attempt ? MPI_SUCCESS : begin(comm, true);
    shmcoll_mpi_attempt *attempt = comm->attempt;
    comm->attempt = NULL;
    if (attempt) {
        receive_cards(attempt, true);
        join(comm, attempt);
        conclude(comm, attempt);
    }
    if (error != MPI_SUCCESS || comm->team)
        return error;

    if (comm->reason == SHMCOLL_MPI_MULTI_NODE && comm->multi_node_functions)
        comm->multi_node = comm->multi_node_functions->create(comm, &comm->reason);
    /* Try again later, when other communicators may have been freed. Doubling the number of calls
     * each time keeps the cost of failed attempts small. */
    if (comm->reason == SHMCOLL_MPI_LIMIT || comm->reason == SHMCOLL_MPI_FULL ||
        comm->reason == SHMCOLL_MPI_TOO_MANY)
        comm->set_up_at = 2 * comm->calls;
    return MPI_SUCCESS;
}

static int advance_nonblocking(shmcoll_mpi_comm *comm, shmcoll_team **team)
{
    shmcoll_mpi_attempt *attempt = comm->attempt;
    if (!attempt)
        return comm->calls == comm->set_up_at ? begin(comm, false) : MPI_SUCCESS;

    receive_cards(attempt, false);
    join(comm, attempt);
    if (attempt->objection)
        comm->reason = (shmcoll_mpi_reason) attempt->objection;
    else if (attempt->answered &&
             shmcoll_setup_admit(attempt->team, comm->calls - attempt->calls_before))
        *team = attempt->team;
    return MPI_SUCCESS;
}

int shmcoll_mpi_setup_advance(shmcoll_mpi_comm *comm, shmcoll_mpi_form form, shmcoll_team **team)
{
    SHMCOLL_ASSERT(!comm->team);
    *team = NULL;
    comm->calls++;
    if (form == SHMCOLL_MPI_NONBLOCKING)
        return advance_nonblocking(comm, team);

    /* A persistent request keeps its path for life, so it does not wait for the warm-up. */
    const bool due = comm->set_up_at != 0 &&
                     (comm->calls >= comm->set_up_at ||
                      (form == SHMCOLL_MPI_PERSISTENT && comm->reason == SHMCOLL_MPI_WARM_UP));
    const int error = due ? advance_blocking(comm) : MPI_SUCCESS;
    *team = comm->team;
    return error;
}

void shmcoll_mpi_setup_await(shmcoll_mpi_comm *comm)
{
    if (comm->attempt)
        receive_cards(comm->attempt, true);
}

void shmcoll_mpi_comm_leave_team(shmcoll_mpi_comm *comm)
{
    shmcoll_team_leave(comm->attempt ? comm->attempt->team : comm->team);
}

void shmcoll_mpi_setup_abandon(shmcoll_mpi_comm *comm)
{
    if (!comm->attempt)
        return;
    shmcoll_mpi_setup_await(comm);
    shmcoll_mpi_report_add(NULL, comm->attempt->team);
    shmcoll_team_free(comm->attempt->team);
    free(comm->attempt);
    comm->attempt = NULL;
}
