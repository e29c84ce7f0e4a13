#include "sequence.h"

#include <stdlib.h>
#include <time.h>

enum { LONGEST_BURST = 150, PAUSE_NS = 300000, MOST_PENDING = 6 };

/* Calls come in bursts of one operation and one root, since only then can a rank run far enough
 * ahead to come round its ring. One rank is slow to start each burst. */
typedef struct {
    shmcoll_operation operation;
    int root, slow_rank, calls;
    size_t most_bytes;
} burst;

typedef struct {
    member *self;
    const sequence *script;
    uint32_t own_dice;
    uint64_t tallies[OPERATIONS]; /* what they should come to */
    uint64_t forced_tally;        /* at least */
    struct {
        trial call;
        shmcoll_request *request; /* NULL if the slot is free */
    } slots[MOST_PENDING];
} player;

static burst draw_burst(const player *play, uint32_t *dice)
{
    const sequence *script = play->script;
    const uint32_t size = (uint32_t) play->self->size;
    /* Half go to the four operations that have fast paths of their own. */
    const uint32_t choices = draw(dice, 2) ? SHMCOLL_ALLREDUCE + 1 : OPERATIONS;
    burst next = {(shmcoll_operation) draw(dice, choices), .calls = 1};
    if (script->operation && draw(dice, 3))
        next.operation = operation_named(script->operation);
    next.root = (int) draw(dice, size);
    next.slow_rank = (int) draw(dice, 8 * size);
    next.most_bytes = script->most_bytes;
    if (script->calls > 2 * LONGEST_BURST && draw(dice, 100) == 0) {
        next.calls = 1 + (int) draw(dice, LONGEST_BURST);
        next.slow_rank %= (int) size;
        next.most_bytes >>= draw(dice, 12);
    }
    return next;
}

static void empty_slot(player *play, uint32_t slot)
{
    shmcoll_request **request = &play->slots[slot].request;
    if (!*request)
        return;
    trial_check_and_close(&play->slots[slot].call, shmcoll_request_wait(*request));
    shmcoll_request_free(*request);
    *request = NULL;
}

/* Each rank chooses for itself which calls block, and in what order it waits for the rest. */
static void play_trial(player *play, const burst *now, uint32_t key, bool may_start)
{
    const sequence *script = play->script;
    const uint32_t slot = draw(&play->own_dice, MOST_PENDING);
    trial *call = &play->slots[slot].call;

    empty_slot(play, slot);
    trial_prepare(call, play->self, now->operation, key, now->root, now->most_bytes);
    play->tallies[now->operation]++;
    play->forced_tally += script->operation &&
                          now->operation == operation_named(script->operation) &&
                          !trial_may_refuse(call, script->algorithm);
    if (!may_start || draw(&play->own_dice, 2))
        trial_check_and_close(call, trial_run(call));
    else
        REQUIRE(shmcoll_start(play->self->team, &call->collective, NULL,
                              &play->slots[slot].request) == SHMCOLL_OK);
}

static uint64_t forced_calls(const member *self, const sequence *script)
{
    return script->operation ? calls_of(self->team, script->operation, script->algorithm) : 0;
}

void play_sequence(member *self, const sequence *script)
{
    uint32_t dice = scramble(scramble(test_seed()) + script->seed) + (uint32_t) self->size;
    player play = {self, script, .own_dice = scramble(dice + (uint32_t) self->rank),
                   .forced_tally = forced_calls(self, script)};
    for (int i = 0; i < OPERATIONS; i++)
        play.tallies[i] = calls_of(self->team, operation_name((shmcoll_operation) i), NULL);

    for (int left = script->calls; left > 0;) {
        burst now = draw_burst(&play, &dice);
        if (now.slow_rank == self->rank)
            nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
        /* The ranks share one progress engine, which orders their accesses. So that this hides no
         * race from ThreadSanitizer, the first half has no requests. */
        for (; now.calls > 0 && left > 0; now.calls--, left--)
            play_trial(&play, &now, draw(&dice, UINT32_MAX), 2 * left < script->calls);
    }
    for (uint32_t slot = 0; slot < MOST_PENDING; slot++)
        empty_slot(&play, slot);

    for (int i = 0; i < OPERATIONS; i++)
        REQUIRE(calls_of(self->team, operation_name((shmcoll_operation) i), NULL) ==
                play.tallies[i]);
    REQUIRE(forced_calls(self, script) >= play.forced_tally);
}

static void play_planned_sequence(member *self)
{
    play_sequence(self, self->plan->argument);
}

void run_sequence(team_plan plan, sequence script)
{
    script.calls = with_effort(script.calls);
    plan.ranks = capped_ranks(plan.ranks);
    plan.body = play_planned_sequence;
    plan.argument = &script;
    run_team(&plan);
}
