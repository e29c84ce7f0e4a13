#include "sequence.h"

#include <string.h>
#include <time.h>

enum { LONGEST_BURST = 150, PAUSE_NS = 300000 };

/* Calls come in bursts of one operation and one root, since only then can a rank run far enough
 * ahead to come round its ring. One rank is slow to start each burst. */
typedef struct {
    const operation *operation;
    int root, slow_rank, calls;
    size_t most_bytes;
} burst;

static burst draw_burst(const member *self, const sequence *calls, uint32_t *dice)
{
    burst next = {.operation = &operations[draw(dice, (uint32_t) operation_count)], .calls = 1};
    if (calls->operation && draw(dice, 2))
        next.operation = operation_named(calls->operation);
    next.root = (int) draw(dice, (uint32_t) self->size);
    next.slow_rank = (int) draw(dice, 8 * (uint32_t) self->size);
    next.most_bytes = calls->most_bytes;
    if (calls->calls > 2 * LONGEST_BURST && draw(dice, 64) == 0) {
        next.calls = 1 + (int) draw(dice, LONGEST_BURST);
        next.slow_rank %= self->size;
        next.most_bytes >>= draw(dice, 12);
    }
    return next;
}

static void play_trial(member *self, const sequence *calls, const burst *now, uint32_t key)
{
    const char *name = now->operation->name;
    trial call;
    trial_prepare(&call, self, now->operation, key, now->root, now->most_bytes);
    const bool forced = calls->operation && strcmp(calls->operation, name) == 0 &&
                        !trial_may_refuse(&call, calls->algorithm);
    const char *algorithm = forced ? calls->algorithm : NULL;
    const uint64_t before = calls_of(self->team, name, algorithm);

    trial_check_and_close(&call, now->operation->run(&call));
    REQUIRE(calls_of(self->team, name, algorithm) == before + 1);
}

void play_sequence(member *self, const sequence *calls)
{
    uint32_t dice = scramble(scramble(test_seed()) + calls->seed) + (uint32_t) self->size;
    for (int left = calls->calls; left > 0;) {
        burst now = draw_burst(self, calls, &dice);
        if (now.slow_rank == self->rank)
            nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
        for (; now.calls > 0 && left > 0; now.calls--, left--)
            play_trial(self, calls, &now, draw(&dice, UINT32_MAX));
    }
}

static void play_planned_sequence(member *self)
{
    play_sequence(self, self->plan->argument);
}

void run_sequence(team_plan plan, sequence calls)
{
    calls.calls = with_effort(calls.calls);
    plan.body = play_planned_sequence;
    plan.argument = &calls;
    run_team(&plan);
}
