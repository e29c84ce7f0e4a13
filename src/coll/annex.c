#include "coll/annex.h"

#include <stdlib.h>

#include "base/error.h"
#include "coll/call.h"
#include "coll/inner.h"

enum { LEADER = 0 };

/* The ranks combine these word by word, keeping the largest. That takes no memory, so nothing can
 * keep a rank from telling the others that it has failed. */
typedef struct {
    shmcoll_ticket ticket; /* the leader's; 0 on the others */
    uint64_t declined;
    uint64_t note_bytes, inverted_note_bytes;
} report;

static shmcoll_status confer(shmcoll_team *team, report *mine)
{
    static const shmcoll_reduction largest = {.op = SHMCOLL_MAX, .type = SHMCOLL_UINT64};
    const shmcoll_data data = {.buffer = mine, .bytes = sizeof *mine};
    const shmcoll_status status =
        shmcoll_team_run_own(team, &(shmcoll_collective){SHMCOLL_ALLREDUCE, .in = data, .out = data,
                                                         .reduction = &largest});
    return status != SHMCOLL_OK ? status : (shmcoll_status) mine->declined;
}

static shmcoll_status share(shmcoll_team *team, const shmcoll_annex_plan *plan,
                            shmcoll_region *region)
{
    report mine = {.declined = region ? SHMCOLL_OK : SHMCOLL_DECLINED_SYSTEM,
                   .note_bytes = plan->note_bytes,
                   .inverted_note_bytes = ~(uint64_t) plan->note_bytes};
    if (region && team->rank == LEADER) {
        mine.declined =
            shmcoll_region_create_with_note(region, team->size, plan->slab_bytes, plan->note_bytes);
        mine.ticket = region->segment.ticket;
    }
    shmcoll_status status = confer(team, &mine);
    if (status >= 0 && mine.note_bytes != ~mine.inverted_note_bytes)
        return shmcoll_fail(SHMCOLL_ERR_MISMATCH, "the ranks ask for %s of different sizes",
                            plan->what);
    if (status != SHMCOLL_OK || !region)
        return status;

    mine.declined = shmcoll_region_join(region, &mine.ticket, team->rank);
    status = confer(team, &mine);
    shmcoll_region_seal(region);
    return status;
}

shmcoll_status shmcoll_annex_create(shmcoll_team *team, shmcoll_annex_plan plan,
                                    shmcoll_annex **annex)
{
    shmcoll_annex *made = calloc(1, plan.private_bytes);
    if (made) {
        made->team = team;
        shmcoll_fetch_add(&team->other_holders, 1);
    }
    const shmcoll_status status = share(team, &plan, made ? &made->region : NULL);
    if (status != SHMCOLL_OK)
        shmcoll_annex_free(made);
    *annex = status == SHMCOLL_OK ? made : NULL;
    return status;
}

void shmcoll_annex_free(shmcoll_annex *annex)
{
    if (!annex)
        return;
    shmcoll_region_leave(&annex->region);
    shmcoll_team_free(annex->team);
    free(annex);
}
