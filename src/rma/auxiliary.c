/* Sets up an auxiliary region. The ranks vote through an allreduce on their team. */
#include "rma/auxiliary.h"

#include "coll/call.h"

static shmcoll_status allreduce_on_team(void *team, shmcoll_vote *vote)
{
    static const shmcoll_reduction largest = {.op = SHMCOLL_MAX, .type = SHMCOLL_UINT64};
    const shmcoll_data data = {.buffer = vote, .bytes = sizeof *vote};
    return shmcoll_run_internal(team, &(shmcoll_collective){SHMCOLL_ALLREDUCE, .in = data,
                                                            .out = data, .reduction = &largest});
}

/* `region` is NULL on a rank that had no memory for its object. */
static shmcoll_status share(shmcoll_team *team, const shmcoll_aux_plan *plan,
                            shmcoll_region *region)
{
    shmcoll_status status = region ? SHMCOLL_OK : SHMCOLL_DECLINED_SYSTEM;
    shmcoll_vote vote = {.size = plan->common_bytes,
                         .inverted_size = ~(uint64_t) plan->common_bytes};
    if (region && team->rank == SHMCOLL_LEADER) {
        status =
            shmcoll_team_create_region(region, team->size, plan->slab_bytes, plan->common_bytes);
        vote.segment_id = region->segment.segment_id;
    }
    status = shmcoll_agree(team->rank, status, &vote, allreduce_on_team, team);
    if (status >= 0 && vote.size != ~vote.inverted_size)
        return shmcoll_fail(SHMCOLL_ERR_MISMATCH, "the ranks ask for %s of different sizes",
                            plan->what);
    if (status != SHMCOLL_OK || !region)
        return status;

    status = shmcoll_region_join(region, &vote.segment_id, team->rank);
    status = shmcoll_agree(team->rank, status, &vote, allreduce_on_team, team);
    shmcoll_segment_seal(&region->segment);
    return status;
}

shmcoll_status shmcoll_aux_create(shmcoll_team *team, shmcoll_aux_plan plan, shmcoll_aux **aux)
{
    shmcoll_aux *made = calloc(1, plan.private_bytes);
    if (made) {
        made->team = team;
        shmcoll_fetch_add(&team->extra_references, 1);
    }
    const shmcoll_status status = share(team, &plan, made ? &made->region : NULL);
    if (status != SHMCOLL_OK)
        shmcoll_aux_free(made);
    *aux = status == SHMCOLL_OK ? made : NULL;
    return status;
}

void shmcoll_aux_free(shmcoll_aux *aux)
{
    if (!aux)
        return;
    shmcoll_region_leave(&aux->region);
    shmcoll_team_free(aux->team);
    free(aux);
}
