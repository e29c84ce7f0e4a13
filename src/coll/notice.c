#include "coll/notice.h"

#include "coll/exchange.h"
#include "coll/team.h"

static shmcoll_step *step_of(shmcoll_notice *notice, shmcoll_team *team, size_t bytes)
{
    shmcoll_step *step = &notice->step;
    step->channel = &team->channel;
    step->carrier = SHMCOLL_IN_LINES;
    step->bytes = bytes;
    step->slack = 0;
    step->note = SHMCOLL_NOTE_NOTICE;
    return step;
}

bool shmcoll_notice_release(shmcoll_notice *notice, shmcoll_team *team, const shmcoll_links *links,
                            void *value, size_t bytes)
{
    return shmcoll_release(step_of(notice, team, bytes), links, value, value);
}

bool shmcoll_notice_spread(shmcoll_notice *notice, shmcoll_team *team, int32_t root, void *value,
                           size_t bytes)
{
    return shmcoll_notice_release(notice, team, &team->routes.down[root], value, bytes);
}

bool shmcoll_notice_largest(shmcoll_notice *notice, shmcoll_team *team, uint64_t *value)
{
    shmcoll_combiner largest = {.loop = team->kernels->loop[SHMCOLL_UINT64][SHMCOLL_MAX]};
    shmcoll_step *step = step_of(notice, team, sizeof *value);

    step->count = 1;
    step->combiner = &largest;
    const bool done = shmcoll_exchange_over_crown(
        step, &notice->phase, team->routes.nearest_first.crown, value, value, team->scratch.source);
    step->combiner = NULL;
    return done;
}
