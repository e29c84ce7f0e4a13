/* Tells a rank when the last of its peers reached a blocking call, so that a profile can tell
 * waiting from work.
 *
 * Each rank numbers its calls and publishes when it began the last. A peer reads that only after
 * its own wait has backed off, so a short call fetches no further line. */
#include "team/team.h"

void shmcoll_team_arrive(shmcoll_team *team, uint64_t now)
{
    shmcoll_rank_status *own = &team->watchdog.statuses[team->rank];
    team->arrivals = (shmcoll_arrivals){.call = team->arrivals.call + 1, .watched = true};
    shmcoll_store_relaxed(&own->arrived_at[0], (uint32_t) now);
    shmcoll_store_relaxed(&own->arrived_at[1], (uint32_t) (now >> 32));
    shmcoll_store_release(&own->arrived_in, team->arrivals.call); /* pairs with has_arrived */
}

/* The time is too late, or torn, if the peer has gone on to another call. Callers bound it. */
static bool has_arrived(shmcoll_team *team, int32_t peer)
{
    const shmcoll_rank_status *status = &team->watchdog.statuses[peer];
    /* Pairs with shmcoll_team_arrive. */
    if ((int32_t) (shmcoll_load_acquire(&status->arrived_in) - team->arrivals.call) < 0)
        return false;
    const uint64_t at = (uint64_t) shmcoll_load_relaxed(&status->arrived_at[1]) << 32 |
                        shmcoll_load_relaxed(&status->arrived_at[0]);
    team->arrivals.latest = MAX(team->arrivals.latest, at);
    return true;
}

void shmcoll_arrivals_scan(shmcoll_team *team)
{
    shmcoll_arrivals *arrivals = &team->arrivals;
    arrivals->scanned = true;
    while (arrivals->next < team->size && has_arrived(team, arrivals->next))
        arrivals->next++;
}

uint64_t shmcoll_team_last_arrival(shmcoll_team *team)
{
    shmcoll_arrivals *arrivals = &team->arrivals;
    const bool absent =
        arrivals->scanned && arrivals->next < team->size && !has_arrived(team, arrivals->next);
    arrivals->watched = false;
    return absent ? UINT64_MAX : arrivals->latest;
}
