/* Recursive doubling for scan and exscan: in round k a rank adds what the rank 2^k below it has so
 * far. It combines in rank order. */
#include "coll/alg/algs.h"

/* Doubling passes over the message log p times; a chain passes once, but after p hand-overs. */
bool shmcoll_doubling_suits(const shmcoll_call *call)
{
    size_t rounds = 0;
    while (INT64_C(1) << rounds < call->team->size)
        rounds++;
    return rounds > 1 && call->bytes <= ((size_t) call->team->size - 1 - rounds) *
                                            SHMCOLL_HANDOVER_BYTES / (rounds - 1);
}

/* Among the ranks from `lowest` up: passes `mine` on, and takes that of the rank `distance` below,
 * alone or combined with `mine`. Leaves the outcome as the step's value. */
static bool pass_up(shmcoll_call *call, int32_t lowest, int32_t distance, const void *mine,
                    bool combines)
{
    const shmcoll_team *team = call->team;
    const shmcoll_ranks reader = shmcoll_one_rank(team, (int64_t) team->rank + distance);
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

bool shmcoll_doubling_move(shmcoll_call *call)
{
    /* An exscan is a scan of the inputs moved up by one rank. */
    const int32_t lowest = call->args.operation == SHMCOLL_EXSCAN;
    shmcoll_step *step = &call->step;

    if (call->round == 0) {
        step->value = call->source;
        if (lowest && !pass_up(call, 0, 1, call->source, false))
            return false;
        call->round = 1;
    }
    for (; call->round < call->team->size - lowest; call->round *= 2)
        if (!pass_up(call, lowest, call->round, step->value, true))
            return false;
    shmcoll_step_deliver(step, call->sink, step->value);
    return true;
}
