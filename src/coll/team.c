#include "coll/team.h"

#include <stdlib.h>
#include <string.h>

#include "coll/arguments.h"
#include "coll/progress.h"

/* A rank that waits here may be what a peer is waiting for, on another team or in the host. */
static void serve_others(void *context)
{
    const shmcoll_team *team = context;
    shmcoll_progress_poll();
    if (team->progress)
        team->progress(team->context);
}

void shmcoll_team_choose(shmcoll_team *team)
{
    team->choices = shmcoll_choices_for(team);
    for (int operation = 0; operation < SHMCOLL_OPERATION_COUNT; operation++)
        team->straight_below[operation] = team->one_span_below[operation] =
            shmcoll_select_one_span_below(team, operation);
}

bool shmcoll_team_equip(shmcoll_team *team, const shmcoll_host *host)
{
    const int64_t *value = team->terms.settings.value;

    team->kernels = shmcoll_kernels_select((shmcoll_isa) value[SHMCOLL_SETTING_CPU]);
    shmcoll_team_choose(team);
    if (value[SHMCOLL_SETTING_CHECK]) {
        shmcoll_team_detour(team);
        team->check = shmcoll_check_create(team->size);
        if (!team->check)
            return false;
    }
    team->progress = host->progress;
    team->context = host->context;
    team->wait = shmcoll_wait_policy_for(
        (shmcoll_wait_mode) value[SHMCOLL_SETTING_WAIT], team->terms.crowded,
        (uint32_t) value[SHMCOLL_SETTING_POLL_FREQUENCY], serve_others, team);
    team->scratch = shmcoll_scratch_create(SHMCOLL_SMALL_SPAN_BYTES);
    team->split_elements = calloc(2 * (size_t) team->size, sizeof *team->split_elements);
    team->shortened_blocks = calloc((size_t) team->size, sizeof *team->shortened_blocks);
    /* Made now, so that a persistent request cannot fail on one rank after all have agreed. */
    team->queue.spare = calloc(1, sizeof *team->queue.spare);
    team->cpus = host->cpus ? strdup(host->cpus) : NULL;
    return team->scratch.source && team->split_elements && team->shortened_blocks &&
           team->queue.spare && (team->cpus || !host->cpus);
}

void shmcoll_team_detour(shmcoll_team *team)
{
    memset(team->straight_below, 0, sizeof team->straight_below);
}

shmcoll_status shmcoll_team_accept_shorter_bcasts(shmcoll_team *team)
{
    if (!team)
        return shmcoll_check_team(team, 0);
    team->accepts_shorter_bcasts = true;
    return SHMCOLL_OK;
}

void shmcoll_team_free(shmcoll_team *team)
{
    /* The addition pairs with itself: the last holder sees all that the others did. */
    if (!team || shmcoll_fetch_add(&team->other_holders, -1) != 0)
        return;
    shmcoll_team_leave(team);
    shmcoll_requests_destroy(&team->queue);
    shmcoll_region_leave(&team->bulk.region);
    shmcoll_region_leave(&team->region);
    shmcoll_channel_destroy(&team->channel);
    shmcoll_routes_destroy(&team->routes);
    free(team->bulk.scratch.source); /* of an attempt that a lost peer cut short */
    free(team->scratch.source);
    free(team->split_elements);
    free(team->shortened_blocks);
    free(team->cpus);
    free(team->check);
    free(team);
}

bool shmcoll_team_tally(const shmcoll_team *team, size_t index, shmcoll_tally *tally)
{
    if (!team || !tally)
        return false;
    for (int operation = 0; operation < SHMCOLL_OPERATION_COUNT; operation++) {
        const shmcoll_algorithm *rows = shmcoll_algorithms[operation];
        for (int row = 0; rows[row].name; row++) {
            if (index-- > 0)
                continue;
            *tally = (shmcoll_tally){shmcoll_shapes[operation].name, rows[row].name,
                                     team->calls[operation][row]};
            return true;
        }
    }
    return false;
}
