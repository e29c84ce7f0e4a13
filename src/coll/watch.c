/* Every rank passes every step and then drains it. So a rank that is gone dooms a call exactly if
 * it has not drained more than the rank that waits; one that did its part may end as it likes. */
#include "coll/watch.h"

#include <stdio.h>
#include <time.h>

#include "coll/arguments.h"
#include "coll/hang.h"

#define SECOND_NS UINT64_C(1000000000)

/* Each look costs a few system calls. */
#define LOOK_EVERY_NS (SECOND_NS / 100)

/* A host with a runtime of its own is about to end the job, with a better account of why. */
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

void shmcoll_watch_end(shmcoll_team *team)
{
    /* Pairs with the acquire in has_left. */
    if (team->watch.seats && !shmcoll_region_inherited(&team->region))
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
    /* Pairs with the release in shmcoll_watch_end. */
    return shmcoll_load_acquire(&team->watch.seats[rank].left) != 0;
}

static bool is_gone(const shmcoll_team *team, int32_t rank)
{
    const shmcoll_seat *seats = team->watch.seats;
    return has_left(team, rank) ||
           shmcoll_process_ended(&seats[rank].process, &seats[team->rank].process);
}

static uint32_t drained_by(const shmcoll_team *team, int32_t rank)
{
    /* Relaxed: no data is read on the strength of it. */
    return shmcoll_load_relaxed(
               &shmcoll_ring_head_of(&team->channel.lines, rank)->drained.low_bits) +
           shmcoll_load_relaxed(
               &shmcoll_ring_head_of(&team->channel.cells, rank)->drained.low_bits);
}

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

static void look_at_peers(shmcoll_team *team, uint64_t now)
{
    shmcoll_watch *watch = &team->watch;
    if (!watch->gone_since_ns && next_suspect_is_gone(team))
        watch->gone_since_ns = now;
    if (watch->gone_since_ns && (!team->progress || now - watch->gone_since_ns >= HOST_GRACE_NS)) {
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
    } else if (now >= watch->next_look_ns) {
        watch->next_look_ns = now + LOOK_EVERY_NS;
        look_at_peers(team, now);
    }
    return !watch->lost;
}

shmcoll_status shmcoll_watch_failure(const shmcoll_team *team, shmcoll_operation operation)
{
    const shmcoll_watch *watch = &team->watch;
    return shmcoll_fail(SHMCOLL_ERR_PEER, "%s: rank %d of %s %s", shmcoll_operation_name(operation),
                        (int) watch->suspect, watch->name,
                        has_left(team, watch->suspect) ? "has freed it" : "has died");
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
