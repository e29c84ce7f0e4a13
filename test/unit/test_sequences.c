/* Random sequences of calls on whole teams, under every algorithm, tree and size of ring. */
#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#include "coll/call.h"
#include "sequence.h"

enum { KIB = 1024, MIB = 1024 * 1024 };

/* A short sequence comes round these, and they take less time to set up than the usual ones. */
#define SHORT_RINGS "BCAST_BUFFER=48K BCAST_CELLS=4 REDUCE_BUFFER=48K REDUCE_CELLS=4"

static void small_teams(void **state)
{
    (void) state;
    for (int ranks = 1; ranks <= 9; ranks++) {
        run_sequence((team_plan){ranks, .settings = SHORT_RINGS, .roomy = true},
                     (sequence){600, 40 * KIB, .seed = 1});
        run_sequence((team_plan){ranks, .roomy = ranks % 2}, (sequence){40, MIB, .seed = 2});
    }
}

static void large_teams(void **state)
{
    (void) state;
    static const int sizes[] = {16, 17, 33, 65, 129, 256};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        run_sequence(
            (team_plan){sizes[i], .settings = i % 2 ? "" : SHORT_RINGS, .roomy = i % 3 > 0},
            (sequence){40 + 3000 / sizes[i], 40 * KIB, .seed = 3});
}

static void force_algorithm(const char *operation, const char *algorithm, uint32_t seed)
{
    const int sizes[] = {1 + (int) seed % 2, 3 + (int) seed % 5, 8 + (int) seed % 2,
                         seed % 8 ? 10 + (int) seed % 13 : 70};
    char setting[256];
    snprintf(setting, sizeof setting, "%s_ALGORITHM=%s " SHORT_RINGS, operation, algorithm);
    for (char *letter = setting; *letter != '='; letter++)
        *letter = (char) toupper(*letter);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        run_sequence((team_plan){sizes[i], .settings = setting, .roomy = (seed / 2 + i) % 2},
                     (sequence){12 + 120 / sizes[i], 20 * KIB, seed, operation, algorithm});
}

/* The engine's own table is walked, so a new algorithm is tested without a change here. */
static void every_algorithm_in_turn(void **state)
{
    (void) state;
    uint32_t seed = test_seed();
    for (shmcoll_operation each = 0; each < SHMCOLL_OPERATION_COUNT; each++)
        for (shmcoll_algorithm row = 0; row < SHMCOLL_ALGORITHM_COUNT; row++)
            if (shmcoll_serves(row, each))
                force_algorithm(shmcoll_operation_name(each), shmcoll_algorithms[row].name,
                                seed++ % 65536);
}

static void every_tree_in_turn(void **state)
{
    (void) state;
    static const char *const shapes[] = {"kary", "knomial_1", "knomial_2"};
    static const int radices[] = {1, 2, 3, 7, 64}, sizes[] = {5, 13, 28};
    for (uint32_t i = 0; i < COUNT_OF(shapes) * COUNT_OF(radices); i++) {
        const char *shape = shapes[i / COUNT_OF(radices)];
        const int radix = radices[i % COUNT_OF(radices)];
        char settings[256];
        snprintf(settings, sizeof settings,
                 "BCAST_TREE=%s BCAST_RADIX=%d REDUCE_TREE=%s REDUCE_RADIX=%d "
                 "BARRIER_ALGORITHM=release_gather ALLREDUCE_ALGORITHM=release_gather " SHORT_RINGS,
                 shape, radix, shape, radix);
        for (size_t j = 0; j < COUNT_OF(sizes); j++)
            run_sequence((team_plan){sizes[j], .settings = settings},
                         (sequence){30, 8 * KIB, i, "allreduce", "release_gather"});
    }
}

static void under_each(const char *const *settings, size_t count, int calls, size_t most_bytes)
{
    static const int sizes[] = {2, 5, 11};
    for (uint32_t i = 0; i < count; i++)
        for (size_t j = 0; j < COUNT_OF(sizes); j++)
            run_sequence((team_plan){sizes[j], .settings = settings[i], .roomy = true},
                         (sequence){2 * calls / sizes[j], most_bytes, .seed = i});
}

static void small_and_odd_cells(void **state)
{
    (void) state;
    static const char *const settings[] = {
        "BCAST_BUFFER=64 REDUCE_BUFFER=64",
        "BCAST_BUFFER=1000 BCAST_CELLS=7 REDUCE_BUFFER=999 REDUCE_CELLS=1",
        "BCAST_BUFFER=13000 BCAST_CELLS=1 REDUCE_BUFFER=20000 REDUCE_CELLS=33",
        "BCAST_CELLS=65536 REDUCE_CELLS=4096"};
    under_each(settings, COUNT_OF(settings), 150, 12 * KIB);
}

static void every_way_to_write_and_wait(void **state)
{
    (void) state;
    static const char *const settings[] = {"STREAMING=on WAIT=sleep", "STREAMING=off CPU=baseline",
                                           "WAIT=auto POLL_FREQUENCY=10"};
    under_each(settings, COUNT_OF(settings), 100, 200 * KIB);
}

/* From room for the small rings alone to room for some bulk cells. */
static void a_low_limit(void **state)
{
    (void) state;
    const uint64_t least = shmcoll_region_bytes(6, sizeof(shmcoll_channel_slab), 0);
    for (uint32_t times = 1; times <= 27; times *= 3) {
        char setting[64];
        snprintf(setting, sizeof setting, "LIMIT=%ju", (uintmax_t) (times * least));
        run_sequence((team_plan){6, .settings = setting}, (sequence){80, 100 * KIB, .seed = times});
    }
}

/* Data flows one way, to a rank that keeps stopping. So the writers are always as far ahead as
 * their rings allow, and a claim that is one line too bold destroys a message. */
static void writers_wait_for_a_slow_reader(member *self)
{
    static const struct {
        shmcoll_operation operation;
        int root;
    } flows[] = {{SHMCOLL_BCAST, 0},  {SHMCOLL_REDUCE, 2},  {SHMCOLL_SCATTER, 1},
                 {SHMCOLL_GATHER, 2}, {SHMCOLL_GATHERV, 2}, {SHMCOLL_SCATTERV, 0},
                 {SHMCOLL_EXSCAN, 0}};
    uint32_t dice = test_seed();
    for (size_t i = 0; i < COUNT_OF(flows); i++)
        for (size_t most_bytes = 56; most_bytes < 32 * KIB; most_bytes *= 8)
            for (int call = 0; call < with_effort(300); call++) {
                if (draw(&dice, 12) == 0 && self->rank == 2)
                    usleep(200);
                trial_play(self, flows[i].operation, draw(&dice, UINT32_MAX), flows[i].root,
                           most_bytes);
            }
}

/* A rank with a layout makes a call where its peers take the fast path, and must do just what they
 * do. */
static void fast_paths_match_calls(member *self)
{
    shmcoll_team *team = self->team;
    for (shmcoll_operation operation = 0; operation <= SHMCOLL_EXSCAN; operation++) {
        shmcoll_call call = {team, .args.operation = operation,
                             .info = &shmcoll_operations[operation], .combiner.element_bytes = 1};
        for (; call.info->lengths == SHMCOLL_EVEN && !team->selection[operation].relays &&
               call.bytes < team->selection[operation].one_span_below;
             call.bytes++) {
            call.algorithm = shmcoll_select(&call);
            const shmcoll_chunking cut = shmcoll_select_chunking(&call);
            REQUIRE(call.algorithm == SHMCOLL_ALG_LINES);
            REQUIRE(cut.chunk_bytes >= call.bytes);
            REQUIRE(!shmcoll_in_set(shmcoll_algorithms[call.algorithm].batches, operation) ||
                    !call.bytes || cut.rounds == team->peers.schedule->count);
            REQUIRE(shmcoll_select_span_bytes(&call) <= SHMCOLL_SMALL_SPAN_BYTES);
        }
    }
}

/* Moves both rings on as a long run of calls would in which this rank never wrote. */
static void leap(member *self, uint64_t lines)
{
    shmcoll_channel *channel = &self->team->channel;
    while (lines > 0) {
        const uint64_t stride = lines < 1 << 26 ? lines : 1 << 26;
        meet_all(self);
        channel->lines.position += stride;
        channel->cells.position += stride;
        shmcoll_lines_finish(&channel->lines, 0);
        shmcoll_cells_finish(&channel->cells);
        lines -= stride;
    }
}

static void cross_the_wrap(member *self)
{
    const uint64_t wrap = UINT64_C(1) << 32;
    const shmcoll_channel *channel = &self->team->channel;
    sequence calls = {100, 8 * KIB, .seed = 0};

    /* Through 2^31 and 2^32 with calls under way. */
    for (uint64_t edge = wrap / 2; edge <= wrap; edge += wrap / 2, calls.seed++) {
        leap(self, edge - 40 - channel->lines.position);
        while (channel->lines.position < edge + 100 || channel->cells.position < edge + 100) {
            play_sequence(self, &calls);
            calls.seed++;
        }
    }
    /* To where the last lap's stamps and counters would pass for new ones. */
    for (uint64_t back = SHMCOLL_LINES; back <= 4096; back *= 8, calls.seed++) {
        leap(self, wrap - back);
        play_sequence(self, &calls);
    }
}

/* Rank 1 enters each gather only after the root has seen whether its own part ends at once. */
static void empty_gathers_bound_the_roots_lead(member *self)
{
    const shmcoll_collective gather = {SHMCOLL_GATHER, .root = 0};
    for (int round = 0; round < 3; round++) {
        const bool far_ahead = round == 1;
        shmcoll_request *request;
        if (far_ahead)
            leap(self, UINT64_C(1) << 30);
        if (self->rank == 1)
            meet_all(self);
        REQUIRE(shmcoll_start(self->team, &gather, NULL, &request) == SHMCOLL_OK);
        if (self->rank == 0) {
            REQUIRE(shmcoll_request_test(request) == (far_ahead ? SHMCOLL_PENDING : SHMCOLL_OK));
            meet_all(self);
        }
        REQUIRE(shmcoll_request_wait(request) == SHMCOLL_OK);
        shmcoll_request_free(request);
    }
    play_sequence(self, &(sequence){20, 8 * KIB, .seed = 0});
}

/* Each rank in turn is late, at positions whose low 32 bits are the same. */
static void a_long_wait_is_not_mistaken_for_one_a_wrap_ago(member *self)
{
    const shmcoll_channel *channel = &self->team->channel;
    for (int late = 0; late < self->size; late++) {
        const uint64_t began = channel->lines.position;
        if (self->rank == late)
            usleep(100000);
        REQUIRE(shmcoll_barrier(self->team) == SHMCOLL_OK);
        const uint64_t moved = channel->lines.position - began;
        REQUIRE(shmcoll_barrier(self->team) == SHMCOLL_OK);
        /* A leap moves both rings, so this completes 2^32 lines. */
        leap(self, (UINT64_C(1) << 31) - moved);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_teams),
        cmocka_unit_test(large_teams),
        cmocka_unit_test(every_algorithm_in_turn),
        cmocka_unit_test(every_tree_in_turn),
        cmocka_unit_test(small_and_odd_cells),
        cmocka_unit_test(every_way_to_write_and_wait),
        cmocka_unit_test(a_low_limit),
        TEAM_TEST(5, fast_paths_match_calls, .settings = "ALLTOALL_ALGORITHM=lines"),
        TEAM_TEST(64, fast_paths_match_calls, .roomy = true),
        TEAM_TEST(64, fast_paths_match_calls, .roomy = true,
                  .settings = "ALLGATHER_ALGORITHM=lines"),
        TEAM_TEST(3, writers_wait_for_a_slow_reader, NULL, SHORT_RINGS),
        TEAM_TEST(3, writers_wait_for_a_slow_reader, NULL,
                  SHORT_RINGS " BCAST_ALGORITHM=release_gather GATHER_ALGORITHM=batched"),
        TEAM_TEST(3, cross_the_wrap, NULL),
        TEAM_TEST(10, cross_the_wrap, NULL),
        TEAM_TEST(2, empty_gathers_bound_the_roots_lead, NULL),
        TEAM_TEST(2, a_long_wait_is_not_mistaken_for_one_a_wrap_ago, NULL),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
