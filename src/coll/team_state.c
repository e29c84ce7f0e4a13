/* The part of a team that belongs to src/coll, and the public functions that read or set it. */
#include "coll/neighbors.h"
#include "coll/request.h"
#include "coll/sparse.h"

/* A peer may need this rank to make progress on another team, or in the host. */
static void progress_while_waiting(void *context)
{
    const shmcoll_team *team = context;
    shmcoll_progress_poll();
    if (team->progress)
        team->progress(team->context);
}

bool shmcoll_coll_attach(shmcoll_team *team)
{
    const int64_t *value = team->config.settings.value;
    shmcoll_selection_init(team);
    /* Times mean little where ranks wait for a CPU. */
    team->times_transfers = !team->config.crowded;
    team->wait = shmcoll_wait_policy_for(
        (shmcoll_wait_mode) value[SHMCOLL_SETTING_WAIT], team->config.crowded,
        (uint32_t) value[SHMCOLL_SETTING_POLL_FREQUENCY], progress_while_waiting, team);
    if (value[SHMCOLL_SETTING_CHECK]) {
        team->fast_path_roots = 0;
        if (!(team->check = shmcoll_check_create(team->size)))
            return false;
    }
    team->split_elements = calloc(2 * (size_t) team->size, sizeof *team->split_elements);
    team->shortened_blocks = calloc((size_t) team->size, sizeof *team->shortened_blocks);
    /* Made now, so that a persistent request cannot fail on one rank after all have agreed. */
    team->queue.spare = calloc(1, sizeof *team->queue.spare);
    team->sparse = shmcoll_sparse_create(team->size);
    return team->sparse && team->split_elements && team->shortened_blocks && team->queue.spare;
}

static void free_list(shmcoll_request *request)
{
    for (shmcoll_request *next; request; request = next) {
        next = request->next;
        free(request->blocks);
        free(request);
    }
}

void shmcoll_coll_detach(shmcoll_team *team)
{
    /* A pending request has a reference to the team. */
    SHMCOLL_ASSERT(shmcoll_progress_idle(team));
    free_list(team->queue.spare);
    free_list(shmcoll_requests_take_all(&team->queue.returned));
    for (int32_t rank = 0; team->peer_buffers && rank < team->size; rank++)
        shmcoll_arena_view_close(&team->peer_buffers[rank].view);
    free(team->peer_buffers);
    free(team->split_elements);
    free(team->shortened_blocks);
    free(team->check);
    free(team->sparse);
    free(team->graph);
}

static int exchange_on_team(void *team, const void *mine, void *all, size_t bytes)
{
    const shmcoll_collective allgather = {SHMCOLL_ALLGATHER, .in = {(void *) mine, bytes},
                                          .out = {all, bytes}};
    return shmcoll_run_internal(team, &allgather);
}

/* The team serves as the host of the copy's set-up, so the real host is not called. */
shmcoll_status shmcoll_team_dup(shmcoll_team *team, shmcoll_team **copy)
{
    const shmcoll_host host = {team->rank, team->size, team->cpus, .context = team,
                               .exchange = exchange_on_team};
    const shmcoll_status status = shmcoll_team_set_up(&host, team->config.crowded, copy);
    if (status == SHMCOLL_OK) {
        (*copy)->progress = team->progress;
        (*copy)->context = team->context;
        (*copy)->accepts_shorter_bcasts = team->accepts_shorter_bcasts;
        (*copy)->trusts_layouts = team->trusts_layouts;
        shmcoll_team_rename(*copy, team->watchdog.name);
    }
    return status < 0 && team->watchdog.lost ? shmcoll_watchdog_failure(team, SHMCOLL_ALLGATHER)
                                             : status;
}

shmcoll_status shmcoll_team_accept_shorter_bcasts(shmcoll_team *team)
{
    if (team)
        team->accepts_shorter_bcasts = true;
    return shmcoll_validate_team(team, 0);
}

shmcoll_status shmcoll_team_decline_long_calls(shmcoll_team *team)
{
    if (team)
        team->declines_long_calls = true;
    return shmcoll_validate_team(team, 0);
}

shmcoll_status shmcoll_team_trust_layouts(shmcoll_team *team)
{
    if (team)
        team->trusts_layouts = true;
    return shmcoll_validate_team(team, 0);
}

/* Each pair of an operation and an algorithm that serves it. */
static struct {
    size_t count;
    struct {
        shmcoll_operation operation;
        shmcoll_algorithm algorithm;
    } pair[SHMCOLL_OPERATION_COUNT * SHMCOLL_ALGORITHM_COUNT];
} tallied;

static void list_tallied(void)
{
    for (shmcoll_operation operation = 0; operation < SHMCOLL_OPERATION_COUNT; operation++) {
        for (shmcoll_algorithm algorithm = 0; algorithm < SHMCOLL_ALGORITHM_COUNT; algorithm++) {
            tallied.pair[tallied.count].operation = operation;
            tallied.pair[tallied.count].algorithm = algorithm;
            tallied.count += shmcoll_serves(algorithm, operation);
        }
    }
}

bool shmcoll_team_tally(const shmcoll_team *team, size_t index, shmcoll_tally *tally)
{
    static pthread_once_t listed = PTHREAD_ONCE_INIT;
    pthread_once(&listed, list_tallied);
    if (!team || !tally || index >= tallied.count)
        return false;
    const shmcoll_operation operation = tallied.pair[index].operation;
    const shmcoll_algorithm algorithm = tallied.pair[index].algorithm;
    *tally = (shmcoll_tally){shmcoll_operation_name(operation), shmcoll_algorithms[algorithm].name,
                             team->selection[operation].calls[algorithm]};
    return true;
}
