#include "coll/scan.h"

#include "coll/call.h"

/* Among the ranks from `lowest` up: passes `mine` on, and takes that of the rank `distance` below,
 * alone or combined with `mine`. Leaves the outcome as the step's value. */
static bool pass_up(shmcoll_call *call, int32_t lowest, int32_t distance, const void *mine,
                    bool combines)
{
    const shmcoll_team *team = call->team;
    const shmcoll_ranks reader = shmcoll_team_only(team, (int64_t) team->rank + distance);
    shmcoll_step *step = &call->step;

    shmcoll_step_begin(step, mine);
    if (team->rank >= lowest && !shmcoll_step_post(step, mine, &reader))
        return false;
    if (team->rank - distance >= lowest) {
        const void *theirs = shmcoll_step_read(step, team->rank - distance);
        if (!theirs)
            return false;
        if (combines)
            shmcoll_step_combine(step, call->sink, theirs, mine);
        else
            step->value = memcpy(call->sink, theirs, step->bytes);
    }
    return shmcoll_step_end(step);
}

bool shmcoll_scan_doubling(shmcoll_call *call)
{
    /* An exscan is a scan of the inputs moved up by one rank. */
    const int32_t lowest = call->operation == SHMCOLL_EXSCAN;
    shmcoll_step *step = &call->step;

    if (call->turn == 0) {
        step->value = call->source;
        if (lowest && !pass_up(call, 0, 1, call->source, false))
            return false;
        call->turn = 1;
    }
    for (; call->turn < call->team->size - lowest; call->turn *= 2)
        if (!pass_up(call, lowest, call->turn, step->value, true))
            return false;
    shmcoll_step_deliver(step, call->sink, step->value);
    return true;
}

bool shmcoll_scan_chain(shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    const shmcoll_ranks next = shmcoll_team_only(team, team->rank + 1);
    const bool inclusive = call->operation == SHMCOLL_SCAN;
    shmcoll_step *step = &call->step;
    const void *below = NULL;

    shmcoll_step_begin(step, call->source);
    if (team->rank > 0 && !(below = shmcoll_step_read(step, team->rank - 1)))
        return false;
    if (below && step->peers_read == 0 && (inclusive || next.count))
        shmcoll_step_combine(step, inclusive ? call->sink : team->scratch.source, below,
                             call->source);
    step->peers_read = 1;
    if (!shmcoll_step_post(step, step->value, &next))
        return false;
    if (inclusive || below)
        shmcoll_step_deliver(step, call->sink, inclusive ? step->value : below);
    return shmcoll_step_end(step);
}
