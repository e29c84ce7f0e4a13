/* Chooses how a long message is transferred, by timing real calls in each way: directly between the
 * ranks' buffers, or through the ring, through only its beginning, or through it with streaming
 * stores. Which is fastest depends on the CPU, the ranks' distance, the kernel, the buffers and
 * what the program does with them, and a virtual machine may change some of those while it runs.
 *
 * Each operation has a trial for each power of two of its length. A trial gives every way some
 * calls to settle the caches, times a few more, and then rests with the fastest until its cost has
 * become small. The ranks count the same calls and share every time, so they all make the same
 * choice. Only in a sparse exchange does each sender time and choose for itself. */
#include "coll/call.h"

enum {
    LEAST_BYTES = 4096,      /* below this no other way can win */
    LONG_BYTES = 1 << 20,    /* from here on one call is long beside any disturbance */
    REST_PER_CALL_LOST = 32, /* so that trials take about 3% of the time, and then less */
    MOST_DOUBLINGS = 3,
    MOST_SETTLING_CALLS = 32
};

enum { RESTING = SHMCOLL_WAY_COUNT };

/* The words that ranks share after a timed call. */
enum { STARTED, ENDED };

/* Another way must be this much faster than the one in use, and is given up when it is that much
 * slower than some other. Costs are integers, so that no rank's rounding mode can change a choice.
 */
enum { MARGIN_PERCENT = 5, HOPELESS_PERCENT = 50 };

/* A direct call that is not long leaves a rank's input in its peers' caches, and the program pays
 * to take it back when it writes there again. No trial sees that. A mapped copy gains enough to
 * pay; the kernel's may not. */
enum { DEFERRED_PERCENT = 30 };

static bool beats(uint64_t cost, uint64_t other, unsigned percent)
{
    return cost > 0 && cost * (100 + percent) < other * 100;
}

static shmcoll_trial *trial_of(const shmcoll_call *call)
{
    const int doublings = __builtin_clzll(LEAST_BYTES) - __builtin_clzll(call->bytes);
    return &call->team->trials[call->args.operation][MIN(doublings, SHMCOLL_TRIAL_LENGTHS - 1)];
}

/* Shorter calls are disturbed more, and cost less to time. */
static uint32_t timed_calls(const shmcoll_call *call)
{
    return call->bytes >= LONG_BYTES ? 2 : 8;
}

/* The first calls in a way fault pages in, and meet lines that another way has left in the caches.
 * That lasts until the ring has come round, which short calls cannot wait for. */
static uint32_t calls_per_way(const shmcoll_call *call)
{
    const size_t lap = howmany(call->team->bulk.region.slab_bytes, call->bytes);
    return (uint32_t) (lap <= MOST_SETTLING_CALLS ? lap : 2) + timed_calls(call);
}

static shmcoll_streaming streaming_setting(const shmcoll_team *team)
{
    return (shmcoll_streaming) team->config.settings.value[SHMCOLL_SETTING_STREAMING];
}

static bool may_try(const shmcoll_call *call, int way)
{
    if (way == SHMCOLL_DIRECTLY)
        return shmcoll_select_leaves_open(call) && shmcoll_direct_may_win(call);
    /* A reduction's elements may be long, so its chunks are not cut to fit a short lap. */
    if (way == SHMCOLL_BY_SHORT_LAPS)
        return (!call->info->combines || call->bytes <= SHMCOLL_SHORT_LAP_BYTES) &&
               call->team->bulk.region.slab_bytes > (size_t) 2 * SHMCOLL_SHORT_LAP_BYTES;
    return way == SHMCOLL_BY_RING ||
           (SHMCOLL_CAN_STREAM && streaming_setting(call->team) == SHMCOLL_STREAMING_AUTO);
}

static bool has_choice(const shmcoll_call *call)
{
    return may_try(call, SHMCOLL_BY_SHORT_LAPS) || may_try(call, SHMCOLL_BY_STREAMING) ||
           may_try(call, SHMCOLL_DIRECTLY);
}

static void rest(shmcoll_trial *trial, const shmcoll_call *call)
{
    const uint32_t *cost = trial->ns_per_mib;
    const uint8_t before =
        trial->rests > 0 && cost[trial->best] > 0 ? trial->best : SHMCOLL_BY_RING;
    trial->best = before;
    for (int way = 0; way < SHMCOLL_WAY_COUNT; way++)
        if (beats(cost[way], cost[trial->best], trial->best == before ? MARGIN_PERCENT : 0))
            trial->best = (uint8_t) way;

    /* Sharing the times costs up to a call each. */
    const uint64_t least = MAX(cost[trial->best], 1);
    uint64_t lost = timed_calls(call);
    for (int way = 0; way < SHMCOLL_WAY_COUNT; way++)
        if (cost[way] > least)
            lost += calls_per_way(call) * MIN(cost[way] - least, 8 * least) / least;
    trial->rests = trial->best == before ? (uint8_t) MIN(trial->rests + 1, MOST_DOUBLINGS + 1) : 1;
    trial->calls_left = (uint32_t) lost * REST_PER_CALL_LOST << (trial->rests - 1);
}

/* A trial that has not begun is zeroed, and counts as resting. */
static void next_way(shmcoll_trial *trial, const shmcoll_call *call)
{
    int way = trial->way + 1;
    if (!trial->trying) {
        memset(trial->ns_per_mib, 0, sizeof trial->ns_per_mib);
        trial->reach = SHMCOLL_MAPPED;
        way = 0;
    }
    while (way != RESTING && !may_try(call, way))
        way++;
    trial->trying = way != RESTING;
    if (trial->trying)
        trial->calls_left = calls_per_way(call);
    else
        rest(trial, call);
    trial->way = trial->trying ? (uint8_t) way : trial->best;
}

shmcoll_way shmcoll_transfer_choose(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    shmcoll_way way = SHMCOLL_BY_RING;
    if (call->bytes >= LEAST_BYTES && team->bulk.region.slabs && team->times_transfers &&
        call->algorithm != SHMCOLL_ALG_LINES && !call->direct_by_name && has_choice(call)) {
        shmcoll_trial *trial = call->trial = trial_of(call);
        if (trial->calls_left == 0)
            next_way(trial, call);
        trial->calls_left--;
        call->timed = trial->trying && trial->calls_left < timed_calls(call);
        if (call->timed)
            call->times[STARTED] = shmcoll_now_ns();
        call->times[ENDED] = 0;
        /* Its length or its reduction may differ from those of the calls that were timed. */
        way = may_try(call, trial->way) ? trial->way : SHMCOLL_BY_RING;
        call->timed &= way == trial->way;
    }
    shmcoll_ring *cells = &team->channel.cells;
    call->in_short_laps = way == SHMCOLL_BY_SHORT_LAPS;
    if (!shmcoll_is_sparse(call->info))
        cells->lap =
            call->in_short_laps ? SHMCOLL_SHORT_LAP_BYTES / SHMCOLL_LINE_BYTES : cells->capacity;
    team->channel.streams =
        way == SHMCOLL_BY_STREAMING || streaming_setting(team) == SHMCOLL_STREAMING_ON;
    return way;
}

bool shmcoll_transfer_accepts(shmcoll_call *call, shmcoll_reach reach)
{
    shmcoll_trial *trial = call->trial;
    if (!trial)
        return reach != SHMCOLL_OUT_OF_REACH;
    if (!trial->trying)
        return reach <= trial->reach;
    if (reach == SHMCOLL_OUT_OF_REACH) {
        trial->calls_left = 0;
        call->timed = false;
        return false;
    }
    /* The times are to be those of the slower reach, since they are to justify it. */
    if (reach > trial->reach)
        trial->ns_per_mib[SHMCOLL_DIRECTLY] = 0;
    trial->reach = (uint8_t) MAX(trial->reach, reach);
    call->timed &= reach == trial->reach;
    return true;
}

/* A call takes from the last rank's start to the last one's end, so lateness does not count. */
bool shmcoll_transfer_record(shmcoll_call *call)
{
    if (call->times[ENDED] == 0)
        call->times[ENDED] = shmcoll_now_ns();
    if (!shmcoll_is_sparse(call->info) &&
        !shmcoll_control_max(&call->control, call->team, call->times, ENDED + 1))
        return false;
    shmcoll_trial *trial = call->trial;
    uint64_t ns = MIN(call->times[ENDED] - call->times[STARTED], UINT64_MAX >> 28);
    if (trial->way == SHMCOLL_DIRECTLY && trial->reach == SHMCOLL_BY_KERNEL &&
        call->bytes < LONG_BYTES)
        ns += ns * DEFERRED_PERCENT / 100;
    const uint32_t cost = (uint32_t) MIN((ns << 20) / call->bytes + 1, UINT32_MAX);
    uint32_t *least = &trial->ns_per_mib[trial->way];
    const bool sure = *least > 0 || call->bytes >= LONG_BYTES;
    *least = *least > 0 ? MIN(*least, cost) : cost;
    for (int way = 0; sure && way < trial->way; way++)
        if (beats(trial->ns_per_mib[way], *least, HOPELESS_PERCENT))
            trial->calls_left = 0;
    return true;
}
