/* Every rank passes every step and then drains it. So a rank that is gone dooms a call exactly if
 * it has not drained more than the rank that waits; one that did its part may end as it likes. */
#include "coll/watch.h"

#include <stdio.h>
#include <sys/param.h>
#include <time.h>

#include "coll/arguments.h"
#include "coll/hang.h"

#define SECOND_NS UINT64_C(1000000000)

/* Each look costs a few system calls. */
#define LOOK_EVERY_NS (SECOND_NS / 100)

/* After a death, a host with a runtime of its own ends the job, with a better account of why. */
#define HOST_GRACE_NS (5 * SECOND_NS)

/* Good to a few milliseconds, and cheap enough to read at every poll. Never 0. */
static uint64_t coarse_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t) now.tv_sec * SECOND_NS + (uint64_t) now.tv_nsec + 1;
}

void shmcoll_watch_begin(shmcoll_team *team, shmcoll_seat *seats)
{
    const uint64_t seconds = (uint64_t) shmcoll_team_setting(team, SHMCOLL_SETTING_TIMEOUT);
    team->watch = (shmcoll_watch){.seats = seats,
                                  .timeout_ns = seconds * SECOND_NS,
                                  .mark = UINT64_MAX,
                                  .suspect = team->rank,
                                  .name = "a team"};
    seats[team->rank].process = shmcoll_process_self();
    if (seconds)
        shmcoll_team_detour(team);
}

void shmcoll_team_leave(shmcoll_team *team)
{
    /* Pairs with the acquire in has_left. */
    if (team && team->watch.seats && !shmcoll_region_inherited(&team->region))
        shmcoll_store_release(&team->watch.seats[team->rank].left, 1);
}

shmcoll_status shmcoll_team_rename(shmcoll_team *team, const char *name)
{
    if (!team || !name)
        return SHMCOLL_REFUSE("the team or its name is NULL");
    snprintf(team->watch.name, sizeof team->watch.name, "%s", name);
    for (char *letter = team->watch.name; *letter; letter++)
        if ((unsigned char) *letter < ' ')
            *letter = '?'; /* a report stays one line */
    return SHMCOLL_OK;
}

void shmcoll_watch_announce(shmcoll_team *team, shmcoll_operation operation, int32_t root)
{
    shmcoll_seat *seat = &team->watch.seats[team->rank];
    const uint32_t call[SHMCOLL_CALL_WORDS] = {++team->watch.calls, operation,
                                               shmcoll_shapes[operation].rooted ? root : 0};
    shmcoll_slate_put(&seat->slate, team->rank, seat->call, call, SHMCOLL_CALL_WORDS);
}

static bool has_left(const shmcoll_team *team, int32_t rank)
{
    /* Pairs with the release in shmcoll_team_leave. */
    return shmcoll_load_acquire(&team->watch.seats[rank].left) != 0;
}

static bool is_gone(const shmcoll_team *team, int32_t rank)
{
    const shmcoll_seat *seats = team->watch.seats;
    return has_left(team, rank) ||
           shmcoll_process_ended(&seats[rank].process, &seats[team->rank].process);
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

/* Looks at one more peer, so that a look costs the same in a team of any size. */
static bool next_suspect_is_gone(shmcoll_team *team)
{
    shmcoll_watch *watch = &team->watch;
    for (int32_t tried = 0; tried < team->size; tried++) {
        watch->suspect = (watch->suspect + 1) % team->size;
        /* Asked again, since it may have done its part just before it went. */
        if (is_needed(team, watch->suspect))
            return is_gone(team, watch->suspect) && is_needed(team, watch->suspect);
    }
    return false;
}

/* ---- A peer that is in another call ---- */

static bool is_ahead_in(const shmcoll_ring *ring, int32_t peer)
{
    return (int32_t) (drained_in(ring, peer) - drained_in(ring, ring->rank)) > 0;
}

/* A peer that has finished the step owes this rank nothing more. It may have finished just after
 * the last poll, so it takes two looks in a row to be sure. */
static bool has_overtaken(shmcoll_team *team, int32_t peer)
{
    shmcoll_watch *watch = &team->watch;
    if (watch->overtaken_by == peer)
        return true;
    const bool ahead =
        is_ahead_in(&team->channel.lines, peer) || is_ahead_in(&team->channel.cells, peer);
    watch->overtaken_by = ahead ? peer : -1;
    return false;
}

/* Two ranks that wait in the same step must have the same signature. */
static bool stalls_in_another_call(const shmcoll_team *team, int32_t peer)
{
    shmcoll_seat *own = &team->watch.seats[team->rank];
    const shmcoll_seat *other = &team->watch.seats[peer];
    const uint32_t mine[SHMCOLL_STALL_WORDS] = {drained_by(team, team->rank),
                                                team->channel.signature.expected | 1};
    uint32_t theirs[SHMCOLL_STALL_WORDS];

    shmcoll_slate_put(&own->slate, team->rank, own->stall, mine, SHMCOLL_STALL_WORDS);
    /* The lowest bit tells a signature from memory that was never written. */
    return shmcoll_slate_read(&other->slate, other->stall, theirs, SHMCOLL_STALL_WORDS) &&
           theirs[SHMCOLL_STALL_SIGNATURE] &&
           theirs[SHMCOLL_STALL_DRAINED] == mine[SHMCOLL_STALL_DRAINED] &&
           theirs[SHMCOLL_STALL_SIGNATURE] != mine[SHMCOLL_STALL_SIGNATURE];
}

/* The peer that the polls since the last time have waited for, or -1. */
static int32_t take_awaited(shmcoll_channel *channel)
{
    const int32_t peer = MAX(channel->lines.awaited, channel->cells.awaited);
    channel->lines.awaited = channel->cells.awaited = -1;
    return peer;
}

void shmcoll_watch_lose_step(shmcoll_team *team, int32_t peer)
{
    shmcoll_watch *watch = &team->watch;
    watch->lost = watch->out_of_step = true;
    watch->suspect = peer;
    shmcoll_store_relaxed(&watch->seats[team->rank].out_of_step, 1);
    shmcoll_team_detour(team);
}

/* ---- Looking ---- */

static void look_at_peers(shmcoll_team *team, uint64_t now)
{
    shmcoll_watch *watch = &team->watch;
    const int32_t peer = take_awaited(&team->channel);
    if (peer >= 0 && (has_overtaken(team, peer) || stalls_in_another_call(team, peer) ||
                      shmcoll_load_relaxed(&watch->seats[peer].out_of_step))) {
        shmcoll_watch_lose_step(team, peer);
        return;
    }
    if (!watch->gone_since_ns && next_suspect_is_gone(team))
        watch->gone_since_ns = now;
    if (watch->gone_since_ns && (!team->progress || has_left(team, watch->suspect) ||
                                 now - watch->gone_since_ns >= HOST_GRACE_NS)) {
        watch->lost = true;
        shmcoll_team_detour(team);
    } else if (watch->timeout_ns && !watch->reported &&
               now - watch->since_ns >= watch->timeout_ns) {
        watch->reported = true;
        shmcoll_hang_report(watch, team->rank, team->size, (now - watch->since_ns) / SECOND_NS);
    }
}

bool shmcoll_watch_look(shmcoll_team *team)
{
    shmcoll_watch *watch = &team->watch;
    const uint64_t now = coarse_now_ns();
    /* It changes whenever a step begins or ends. */
    const uint64_t mark =
        team->channel.lines.position + team->channel.cells.position + drained_by(team, team->rank);

    if (mark != watch->mark) {
        watch->mark = mark;
        watch->since_ns = now;
        watch->next_look_ns = now + LOOK_EVERY_NS;
        watch->reported = false;
        watch->overtaken_by = -1;
        take_awaited(&team->channel);
    } else if (now >= watch->next_look_ns && !watch->lost) {
        watch->next_look_ns = now + LOOK_EVERY_NS;
        look_at_peers(team, now);
    }
    return !watch->lost;
}

shmcoll_status shmcoll_watch_failure(const shmcoll_team *team, shmcoll_operation operation)
{
    const shmcoll_watch *watch = &team->watch;
    if (watch->out_of_step)
        return shmcoll_fail(SHMCOLL_ERR_MISMATCH,
                            "%s: the ranks of %s have made calls that do not match, and are out "
                            "of step for good; SHMCOLL_CHECK=1 says how they differ",
                            shmcoll_operation_name(operation), watch->name);
    return shmcoll_fail(SHMCOLL_ERR_PEER, "%s: rank %d of %s %s", shmcoll_operation_name(operation),
                        (int) watch->suspect, watch->name,
                        has_left(team, watch->suspect) ? "has freed it" : "has died");
}

shmcoll_status shmcoll_mismatch_failure(const shmcoll_team *team, shmcoll_operation operation,
                                        const shmcoll_signature *signature)
{
    const uint32_t theirs = signature->theirs >> SHMCOLL_OPERATION_SHIFT;
    const bool other_operation = theirs != operation && theirs < SHMCOLL_OPERATION_COUNT;
    return shmcoll_fail(SHMCOLL_ERR_MISMATCH, "%s: rank %d of %s %s%s; SHMCOLL_CHECK=1 says more",
                        shmcoll_operation_name(operation), (int) signature->peer, team->watch.name,
                        other_operation       ? "calls "
                        : theirs == operation ? "has another root or size, or is in another call"
                                              : "has found that the ranks' calls do not match",
                        other_operation ? shmcoll_operation_name((shmcoll_operation) theirs) : "");
}

bool shmcoll_watch_await(const shmcoll_team *team, int32_t peer, shmcoll_vigil *vigil)
{
    if (!shmcoll_wait_once(&team->wait, &vigil->wait) || peer < 0)
        return true;
    const uint64_t now = coarse_now_ns();
    if (now < vigil->next_look_ns)
        return true;
    const bool first = vigil->next_look_ns == 0;
    vigil->next_look_ns = now + LOOK_EVERY_NS;
    return first || !is_gone(team, peer);
}
