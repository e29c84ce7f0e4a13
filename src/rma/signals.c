/* Signals: a counter for each ordered pair of ranks, in the sender's slab of an auxiliary region.
 * Nothing is acknowledged. Counts are kept modulo 2^32, where their difference is still right. */
#include "coll/call.h"
#include "rma/auxiliary.h"

/* Private. One thread may send while another receives, so padding prevents false sharing. */
typedef struct {
    uint32_t sent;
    char apart[SHMCOLL_LINE_BYTES];
    uint32_t taken, arrived;
    char further_apart[SHMCOLL_LINE_BYTES];
} peer_counts;

struct shmcoll_signals {
    shmcoll_aux aux;
    int32_t rank, size;
    peer_counts peers[];
};

static shmcoll_counter *counter_of(const shmcoll_signals *signals, int32_t sender, int32_t receiver)
{
    const shmcoll_region *region = &signals->aux.region;
    return (shmcoll_counter *) (region->slabs + (size_t) sender * region->slab_bytes) + receiver;
}

shmcoll_status shmcoll_signals_create(shmcoll_team *team, shmcoll_signals **signals)
{
    if (!signals)
        return SHMCOLL_REFUSE("the place for the new signals is NULL");
    *signals = NULL;
    if (!team)
        return shmcoll_validate_team(team, 0);

    const size_t ranks = (size_t) team->size;
    const shmcoll_aux_plan plan = {"signals and boards",
                                   sizeof **signals + ranks * sizeof(peer_counts),
                                   .slab_bytes = ranks * sizeof(shmcoll_counter)};
    shmcoll_aux *aux;
    const shmcoll_status status = shmcoll_aux_create(team, plan, &aux);
    if (status != SHMCOLL_OK)
        return status;
    *signals = (shmcoll_signals *) aux;
    (*signals)->rank = team->rank;
    (*signals)->size = team->size;
    return SHMCOLL_OK;
}

void shmcoll_signals_free(shmcoll_signals *signals)
{
    shmcoll_aux_free((shmcoll_aux *) signals);
}

SHMCOLL_INLINE shmcoll_status check(const shmcoll_signals *signals, int peer, int count)
{
    if (!signals)
        return SHMCOLL_REFUSE("the signals are NULL");
    if (peer < 0 || peer >= signals->size)
        return SHMCOLL_REFUSE("peer %d is not in a team of %d", peer, (int) signals->size);
    return count >= 0 ? SHMCOLL_OK : SHMCOLL_REFUSE("a count of %d signals is negative", count);
}

shmcoll_status shmcoll_signal(shmcoll_signals *signals, int peer, int count)
{
    const shmcoll_status status = check(signals, peer, count);
    if (status == SHMCOLL_OK)
        shmcoll_counter_raise(counter_of(signals, signals->rank, peer),
                              signals->peers[peer].sent += (uint32_t) count);
    return status;
}

/* How many have come and are not taken. Loads only if fewer than `wanted` are known of. */
SHMCOLL_INLINE uint32_t ready(shmcoll_signals *signals, int peer, int wanted)
{
    peer_counts *counts = &signals->peers[peer];
    if (counts->arrived - counts->taken < (uint32_t) wanted)
        /* Pairs with the release in shmcoll_counter_raise. */
        counts->arrived = shmcoll_load_acquire(&counter_of(signals, peer, signals->rank)->low_bits);
    return counts->arrived - counts->taken;
}

int shmcoll_signal_poll(shmcoll_signals *signals, int peer, int most)
{
    const shmcoll_status status = check(signals, peer, 0);
    if (status != SHMCOLL_OK || most <= 0)
        return status;
    const uint32_t available = ready(signals, peer, most);
    const uint32_t count = MIN(available, (uint32_t) most);
    signals->peers[peer].taken += count;
    return (int) count;
}

shmcoll_status shmcoll_signal_wait(shmcoll_signals *signals, int peer, int count)
{
    const shmcoll_status status = check(signals, peer, count);
    if (status != SHMCOLL_OK)
        return status;

    shmcoll_peer_wait peer_wait = {0};
    for (bool alive = true; ready(signals, peer, count) < (uint32_t) count;) {
        if (!alive)
            return shmcoll_fail(SHMCOLL_ERR_PEER, "rank %d is gone and will send no more signals",
                                peer);
        alive = shmcoll_watchdog_await(signals->aux.team, peer, &peer_wait);
    }
    signals->peers[peer].taken += (uint32_t) count;
    return SHMCOLL_OK;
}
