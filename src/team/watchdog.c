/* The watchdog's checks for a peer that is gone or is in another call.
 *
 * Every rank drains every step, in order. So a call still needs a rank exactly if that rank has not
 * drained more than the rank that waits. A rank that has done its part may exit without harm. */
#include "team/watchdog.h"

#include <stdio.h>

#include "team/team.h"
#include "util/error.h"

#define SECOND_NS UINT64_C(1000000000)

/* Each check costs a few system calls. */
#define CHECK_EVERY_NS (SECOND_NS / 100)

/* A host with a launcher of its own ends the job when a rank dies, and reports the cause better
 * than we can. This is how long it is given to do so. */
#define HOST_GRACE_NS (5 * SECOND_NS)

/* Good to a few milliseconds, and cheap enough to read at every poll. Never 0. */
static uint64_t coarse_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t) now.tv_sec * SECOND_NS + (uint64_t) now.tv_nsec + 1;
}

void shmcoll_watchdog_begin(shmcoll_team *team)
{
    shmcoll_rank_status *statuses = ((shmcoll_team_header *) team->region.common)->statuses;
    const uint64_t seconds = (uint64_t) team->config.settings.value[SHMCOLL_SETTING_TIMEOUT];
    team->watchdog = (shmcoll_watchdog){.statuses = statuses,
                                        .timeout_ns = seconds * SECOND_NS,
                                        .wait_id = UINT64_MAX,
                                        .suspect = team->rank,
                                        .name = "a team"};
    if (!team->listing.directory)
        statuses[team->rank].process = shmcoll_process_self();
    if (seconds)
        team->fast_path_roots = 0;
}

void shmcoll_team_leave(shmcoll_team *team)
{
    /* Pairs with the acquire in has_left. */
    if (team && team->watchdog.statuses && !shmcoll_region_inherited(&team->region))
        shmcoll_store_release(&team->watchdog.statuses[team->rank].left, team->listing.generation);
}

shmcoll_status shmcoll_team_rename(shmcoll_team *team, const char *name)
{
    if (!team || !name)
        return SHMCOLL_REFUSE("the team or its name is NULL");
    size_t length = 0;
    for (; name[length] && length + 1 < sizeof team->watchdog.name; length++)
        /* A report stays one line. */
        team->watchdog.name[length] =
            (char) ((unsigned char) name[length] < ' ' ? '?' : name[length]);
    team->watchdog.name[length] = '\0';
    return SHMCOLL_OK;
}

void shmcoll_watchdog_announce(shmcoll_team *team, shmcoll_operation operation, int32_t root)
{
    shmcoll_rank_status *status = &team->watchdog.statuses[team->rank];
    const uint32_t call[SHMCOLL_CALL_WORDS] = {++team->watchdog.calls, operation,
                                               shmcoll_operations[operation].rooted ? root : 0};
    shmcoll_seqlock_put(&status->seqlock, team->rank, status->call, call, SHMCOLL_CALL_WORDS);
}

static bool has_left(const shmcoll_team *team, int32_t rank)
{
    const shmcoll_rank_status *status = &team->watchdog.statuses[rank];
    const shmcoll_directory *directory = team->listing.directory;
    /* They pair with the releases in shmcoll_team_leave and shmcoll_pool_leave. */
    return shmcoll_load_acquire(&status->left) == team->listing.generation ||
           (directory && shmcoll_load_acquire(&directory->shared->ranks[status->node_rank].left));
}

static bool is_gone(const shmcoll_team *team, int32_t rank)
{
    const shmcoll_rank_status *statuses = team->watchdog.statuses;
    return has_left(team, rank) ||
           shmcoll_process_ended(&statuses[rank].process, &statuses[team->rank].process);
}

static uint32_t drained_in(const shmcoll_ring *ring, int32_t rank)
{
    /* Pairs with the release in shmcoll_counter_raise: the next poll sees what the rank wrote. */
    return shmcoll_load_acquire(&shmcoll_ring_head_of(ring, rank)->drained.low_bits);
}

static uint32_t drained_by(const shmcoll_team *team, int32_t rank)
{
    return drained_in(&team->channel.lines, rank) + drained_in(&team->channel.cells, rank);
}

/* ---- A peer that is gone ---- */

static bool is_needed(const shmcoll_team *team, int32_t rank)
{
    return rank != team->rank &&
           (int32_t) (drained_by(team, rank) - drained_by(team, team->rank)) <= 0;
}

/* Checks only the next needed peer, so that the system calls do not grow with the team. */
static bool next_suspect_is_gone(shmcoll_team *team)
{
    shmcoll_watchdog *watchdog = &team->watchdog;
    for (int32_t tried = 0; tried < team->size; tried++) {
        watchdog->suspect = (watchdog->suspect + 1) % team->size;
        /* is_needed again, since the peer may have done its part just before it exited. */
        if (is_needed(team, watchdog->suspect))
            return is_gone(team, watchdog->suspect) && is_needed(team, watchdog->suspect);
    }
    return false;
}

/* ---- A peer that is in another call ---- */

static bool is_ahead_in(const shmcoll_ring *ring, int32_t peer)
{
    return (int32_t) (drained_in(ring, peer) - drained_in(ring, ring->rank)) > 0;
}

/* Whether the awaited peer has left the step without writing what this rank waits for. It may also
 * have written it just after the last poll, so it must be ahead at two checks in a row. */
static bool has_overtaken(shmcoll_team *team, int32_t peer)
{
    shmcoll_watchdog *watchdog = &team->watchdog;
    if (watchdog->overtaken_by == peer)
        return true;
    const bool ahead =
        is_ahead_in(&team->channel.lines, peer) || is_ahead_in(&team->channel.cells, peer);
    watchdog->overtaken_by = ahead ? peer : -1;
    return false;
}

/* Publishes where this rank waits and compares that with the peer. Two ranks that wait in the same
 * step must have the same signature, or they are in different calls. */
static bool stalls_in_another_call(const shmcoll_team *team, int32_t peer)
{
    shmcoll_rank_status *own = &team->watchdog.statuses[team->rank];
    const shmcoll_rank_status *other = &team->watchdog.statuses[peer];
    const uint64_t position = shmcoll_channel_position(&team->channel);
    const uint64_t drained = position - ((uint32_t) position - drained_by(team, team->rank));
    const uint32_t mine[SHMCOLL_STALL_WORDS] = {(uint32_t) drained, (uint32_t) (drained >> 32),
                                                team->channel.signature.expected | 1};
    uint32_t theirs[SHMCOLL_STALL_WORDS];

    shmcoll_seqlock_put(&own->seqlock, team->rank, own->stall, mine, SHMCOLL_STALL_WORDS);
    /* The lowest bit tells a signature from memory that was never written. */
    return shmcoll_seqlock_read(&other->seqlock, other->stall, theirs, SHMCOLL_STALL_WORDS) &&
           theirs[SHMCOLL_STALL_SIGNATURE] &&
           theirs[SHMCOLL_STALL_LOW] == mine[SHMCOLL_STALL_LOW] &&
           theirs[SHMCOLL_STALL_HIGH] == mine[SHMCOLL_STALL_HIGH] &&
           theirs[SHMCOLL_STALL_SIGNATURE] != mine[SHMCOLL_STALL_SIGNATURE];
}

/* The peer that polls have found not ready since the last call of this, or -1. */
static int32_t take_awaited(shmcoll_channel *channel)
{
    const int32_t peer = MAX(channel->lines.awaited, channel->cells.awaited);
    channel->lines.awaited = channel->cells.awaited = -1;
    return peer;
}

void shmcoll_watchdog_set_out_of_step(shmcoll_team *team, int32_t peer)
{
    shmcoll_watchdog *watchdog = &team->watchdog;
    watchdog->lost = watchdog->out_of_step = true;
    watchdog->suspect = peer;
    shmcoll_store_relaxed(&watchdog->statuses[team->rank].out_of_step, 1);
    team->fast_path_roots = 0;
}

/* ---- The check ---- */

static void check_peers(shmcoll_team *team, uint64_t now)
{
    shmcoll_watchdog *watchdog = &team->watchdog;
    const int32_t peer = take_awaited(&team->channel);
    if (peer >= 0 && (has_overtaken(team, peer) || stalls_in_another_call(team, peer) ||
                      shmcoll_load_relaxed(&watchdog->statuses[peer].out_of_step))) {
        shmcoll_watchdog_set_out_of_step(team, peer);
        return;
    }
    if (!watchdog->gone_since_ns && next_suspect_is_gone(team))
        watchdog->gone_since_ns = now;
    if (watchdog->gone_since_ns && (!team->progress || has_left(team, watchdog->suspect) ||
                                    now - watchdog->gone_since_ns >= HOST_GRACE_NS)) {
        watchdog->lost = true;
        team->fast_path_roots = 0;
    } else if (watchdog->timeout_ns && !watchdog->reported &&
               now - watchdog->since_ns >= watchdog->timeout_ns) {
        watchdog->reported = true;
        shmcoll_hang_report(watchdog, team->rank, team->size,
                            (now - watchdog->since_ns) / SECOND_NS);
    }
}

bool shmcoll_watchdog_check(shmcoll_team *team)
{
    shmcoll_watchdog *watchdog = &team->watchdog;
    const uint64_t now = coarse_now_ns();
    /* It changes whenever a step begins or ends. */
    const uint64_t wait_id =
        shmcoll_channel_position(&team->channel) + drained_by(team, team->rank);

    if (wait_id != watchdog->wait_id) {
        watchdog->wait_id = wait_id;
        watchdog->since_ns = now;
        watchdog->next_check_ns = now + CHECK_EVERY_NS;
        watchdog->reported = false;
        watchdog->overtaken_by = -1;
        take_awaited(&team->channel);
    } else if (now >= watchdog->next_check_ns && !watchdog->lost) {
        watchdog->next_check_ns = now + CHECK_EVERY_NS;
        check_peers(team, now);
    }
    return !watchdog->lost;
}

shmcoll_status shmcoll_watchdog_failure(const shmcoll_team *team, shmcoll_operation operation)
{
    const shmcoll_watchdog *watchdog = &team->watchdog;
    if (watchdog->out_of_step)
        return shmcoll_fail(SHMCOLL_ERR_MISMATCH,
                            "%s: the ranks of %s have made calls that do not match, and are out "
                            "of step for good; SHMCOLL_CHECK=1 says how they differ",
                            shmcoll_operation_name(operation), watchdog->name);
    return shmcoll_fail(SHMCOLL_ERR_PEER, "%s: rank %d of %s %s", shmcoll_operation_name(operation),
                        (int) watchdog->suspect, watchdog->name,
                        has_left(team, watchdog->suspect) ? "has freed it" : "has died");
}

shmcoll_status shmcoll_mismatch_failure(const shmcoll_team *team, shmcoll_operation operation,
                                        const shmcoll_signature *signature)
{
    const uint32_t theirs = signature->theirs >> SHMCOLL_OPERATION_SHIFT;
    const bool other_operation = theirs != operation && theirs < SHMCOLL_OPERATION_COUNT;
    return shmcoll_fail(SHMCOLL_ERR_MISMATCH, "%s: rank %d of %s %s%s; SHMCOLL_CHECK=1 says more",
                        shmcoll_operation_name(operation), (int) signature->peer,
                        team->watchdog.name,
                        other_operation       ? "calls "
                        : theirs == operation ? "has another root or size, or is in another call"
                                              : "has found that the ranks' calls do not match",
                        other_operation ? shmcoll_operation_name((shmcoll_operation) theirs) : "");
}

bool shmcoll_watchdog_await(const shmcoll_team *team, int32_t peer, shmcoll_peer_wait *peer_wait)
{
    if (!shmcoll_wait_once(&team->wait, &peer_wait->wait) || peer < 0)
        return true;
    const uint64_t now = coarse_now_ns();
    if (now < peer_wait->next_check_ns)
        return true;
    const bool first = peer_wait->next_check_ns == 0;
    peer_wait->next_check_ns = now + CHECK_EVERY_NS;
    return first || !is_gone(team, peer);
}
