/* Control messages: the engine's own bcast and allreduce of up to one line, such as a length or a
 * vote. They are marked, so that a peer cannot take one for the user's data. */
#include "team/team.h"

static shmcoll_step *step_of(shmcoll_control *control, shmcoll_team *team, size_t bytes)
{
    shmcoll_step *step = &control->step;
    SHMCOLL_ASSERT(bytes <= SHMCOLL_LINE_PAYLOAD);
    step->channel = &team->channel;
    step->carrier = SHMCOLL_IN_LINES;
    step->bytes = bytes;
    step->slack = 0;
    step->control = SHMCOLL_CONTROL_LINE;
    return step;
}

bool shmcoll_control_bcast(shmcoll_control *control, shmcoll_team *team, const shmcoll_links *links,
                           void *value, size_t bytes)
{
    return shmcoll_step_release(step_of(control, team, bytes), links, value, value);
}

bool shmcoll_control_max(shmcoll_control *control, shmcoll_team *team, uint64_t *words,
                         size_t count)
{
    shmcoll_combiner largest = {.loop = team->kernels->loop[SHMCOLL_UINT64][SHMCOLL_MAX]};
    shmcoll_step *step = step_of(control, team, count * sizeof *words);

    step->count = count;
    step->combiner = &largest;
    const bool done =
        shmcoll_exchange_over_forest(step, &control->phase, team->peers.nearest_first.forest, words,
                                     words, team->scratch.source);
    step->combiner = NULL;
    return done;
}
