/* The direct algorithm, with threads as ranks; and the choice of a way by timing. */
#include <math.h>

#include "coll/call.h"
#include "sequence.h"

enum { KIB = 1024, MIB = 1024 * KIB };

#define EVERY_OPERATION_DIRECT                                                         \
    "BCAST_ALGORITHM=direct REDUCE_ALGORITHM=direct ALLREDUCE_ALGORITHM=direct "       \
    "ALLGATHER_ALGORITHM=direct ALLGATHERV_ALGORITHM=direct GATHER_ALGORITHM=direct "  \
    "GATHERV_ALGORITHM=direct SCATTER_ALGORITHM=direct SCATTERV_ALGORITHM=direct "     \
    "ALLTOALL_ALGORITHM=direct ALLTOALLV_ALGORITHM=direct ALLTOALLW_ALGORITHM=direct " \
    "REDUCE_SCATTER_ALGORITHM=direct REDUCE_SCATTER_BLOCK_ALGORITHM=direct "           \
    "NEIGHBOR_ALLGATHER_ALGORITHM=direct NEIGHBOR_ALLTOALLV_ALGORITHM=direct "
#define SHORT_RINGS "BCAST_BUFFER=96K REDUCE_BUFFER=96K"
#define TWO_PACKAGES "pack:2 [numa] l3:3 core:4 pu:1"

/* In a sparse exchange each rank counts what its own messages did. */
static uint64_t most_direct_calls(member *self, const char *operation)
{
    uint64_t most = 0;
    meet_all(self);
    for (int rank = 0; rank < self->size; rank++)
        most = MAX(most, calls_of(self->everyone[rank].team, operation, "direct"));
    meet_all(self);
    return most;
}

/* Half of the calls have no layout and are not in place on any rank, so that they can go directly.
 */
static void random_calls_go_directly(member *self)
{
    uint32_t dice = test_seed();
    for (shmcoll_operation operation = 0; operation < SHMCOLL_OPERATION_COUNT; operation++) {
        const char *name = operation_name(operation);
        if (self->team->selection[operation].forced != SHMCOLL_ALG_DIRECT)
            continue;
        for (int call = 0; call < 12 || most_direct_calls(self, name) < 3; call++) {
            REQUIRE(call < 2000);
            self->plain_buffers = call % 2;
            trial_play(self, operation, draw(&dice, UINT32_MAX), call % self->size, 100 * KIB);
        }
    }
    self->plain_buffers = true;
    play_sequence(self, &(sequence){with_effort(600 / self->size), 100 * KIB, .seed = 1});
}

/* ---- The same bits ---- */

/* Sums round differently in each order, and zeros and NaNs show which operand was on the left. */
static float operand(int rank, size_t index)
{
    const uint32_t bits = scramble((uint32_t) index * 257 + (uint32_t) rank);
    if (index % 16 == 0)
        return bits % 2 ? 0.0F : -0.0F;
    if (index % 16 == 1)
        return bits % 2 ? NAN : -NAN;
    return ldexpf((float) (bits % 100003) - 50000, (int) (bits >> 28));
}

static float *reduced(const member *self, shmcoll_team *team, shmcoll_collective call, size_t count,
                      bool in_place)
{
    const size_t block_count =
        call.operation == SHMCOLL_REDUCE_SCATTER_BLOCK ? (size_t) self->size : 1;
    float *in = malloc(block_count * count * sizeof *in),
          *out = in_place ? in : calloc(count, sizeof *out);
    REQUIRE(in && out);
    for (size_t i = 0; i < block_count * count; i++)
        in[i] = operand(self->rank, i);
    call.in = (shmcoll_data){.buffer = in, .bytes = count * sizeof *in};
    call.out = (shmcoll_data){.buffer = out, .bytes = count * sizeof *in};
    REQUIRE(shmcoll_run(team, &call) == SHMCOLL_OK);
    if (!in_place)
        free(in);
    return out;
}

static void reductions_have_the_rings_bits(member *self)
{
    static const shmcoll_operation operations[] = {SHMCOLL_REDUCE, SHMCOLL_ALLREDUCE,
                                                   SHMCOLL_REDUCE_SCATTER_BLOCK};
    static const char *const settings[] = {"SHMCOLL_REDUCE_ALGORITHM",
                                           "SHMCOLL_ALLREDUCE_ALGORITHM",
                                           "SHMCOLL_REDUCE_SCATTER_BLOCK_ALGORITHM"};
    shmcoll_team *direct;
    self->team->times_transfers = false;
    meet_all(self);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        shmcoll_setting_set(settings[i], "direct");
    REQUIRE(shmcoll_team_create(&self->host, &direct) == SHMCOLL_OK);

    for (int round = 0; round < 12; round++) {
        const shmcoll_reduction how = {round % 2 ? SHMCOLL_SUM : SHMCOLL_MAX, SHMCOLL_FLOAT,
                                       .apply = NULL};
        const shmcoll_collective call = {operations[round % 3], round * 5 % self->size,
                                         .reduction = &how};
        const char *name = operation_name(call.operation);
        const size_t count = 5003 + 1501 * (size_t) round;
        /* Over several groups that is `striped`, which has no direct form. */
        if (call.operation == SHMCOLL_REDUCE_SCATTER_BLOCK && self->plan->machine)
            continue;
        const bool in_place = round >= 6 && call.operation != SHMCOLL_REDUCE_SCATTER_BLOCK;
        const uint64_t before = calls_of(direct, name, "direct");
        float *by_ring = reduced(self, self->team, call, count, in_place);
        float *directly = reduced(self, direct, call, count, in_place);
        REQUIRE(calls_of(direct, name, "direct") == before + 1 &&
                calls_of(self->team, name, "direct") == 0);
        REQUIRE(memcmp((char *) by_ring, (char *) directly, count * sizeof(float)) == 0);
        free(by_ring);
        free(directly);
    }
    shmcoll_team_free(direct);
}

/* ---- Choosing by time ---- */

/* The engine's clock, on which every way but one takes three times as long. */
static _Thread_local const shmcoll_trial *watched;
static _Thread_local shmcoll_way fastest_way;

int real_clock(clockid_t clock, struct timespec *time) __asm__("__real_clock_gettime");
int pretend_clock(clockid_t clock, struct timespec *time) __asm__("__wrap_clock_gettime");
int pretend_clock(clockid_t clock, struct timespec *time)
{
    static _Thread_local struct timespec now = {.tv_sec = 1};
    if (!watched || clock != CLOCK_MONOTONIC)
        return real_clock(clock, time);
    now.tv_nsec += watched->way == fastest_way ? 1000 : 3000;
    *time = now;
    return 0;
}

/* Returns the way that it went. */
static shmcoll_way bcast(const member *self)
{
    static _Thread_local char message[16 * KIB];
    const uint64_t before = calls_of(self->team, "bcast", "direct");
    REQUIRE(shmcoll_bcast(self->team, message, sizeof message, NULL, 0) == SHMCOLL_OK);
    return calls_of(self->team, "bcast", "direct") > before ? SHMCOLL_DIRECTLY
           : self->team->channel.streams                    ? SHMCOLL_BY_STREAMING
           : self->team->channel.cells.lap < self->team->channel.cells.capacity
               ? SHMCOLL_BY_SHORT_LAPS
               : SHMCOLL_BY_RING;
}

static void the_fastest_way_is_kept_until_another_is_faster(member *self)
{
    shmcoll_trial *timing = &self->team->trials[SHMCOLL_BCAST][2];
    for (shmcoll_way fastest = 0; fastest < SHMCOLL_BY_STREAMING + SHMCOLL_CAN_STREAM; fastest++) {
        watched = timing;
        fastest_way = fastest;
        timing->calls_left = 0; /* the rest is cut short */
        do
            require_same(self, bcast(self));
        while (timing->trying);
        REQUIRE(timing->calls_left > 100);
        for (int call = 0; call < 20; call++)
            REQUIRE(bcast(self) == fastest);
    }
}

int main(void)
{
#define RANDOM(size, ...)                                                                     \
    TEAM_TEST(size, random_calls_go_directly, .settings = EVERY_OPERATION_DIRECT SHORT_RINGS, \
              .roomy = true, __VA_ARGS__)
#define BITS(size, ...)                                                                     \
    TEAM_TEST(size, reductions_have_the_rings_bits, .settings = SHORT_RINGS, .roomy = true, \
              __VA_ARGS__)
    const struct CMUnitTest tests[] = {
        RANDOM(2, .shuffle = 0),
        RANDOM(3, .shuffle = 0),
        RANDOM(8, .shuffle = 0),
        TEAM_TEST(
            21, random_calls_go_directly, .roomy = true, .machine = TWO_PACKAGES, .shuffle = 1,
            .settings = EVERY_OPERATION_DIRECT "REDUCE_SCATTER_ALGORITHM=auto "
                                               "REDUCE_SCATTER_BLOCK_ALGORITHM=auto " SHORT_RINGS),
        BITS(2, .shuffle = 0),
        BITS(3, .shuffle = 0),
        BITS(4, .shuffle = 0),
        BITS(7, .shuffle = 0),
        BITS(21, .machine = TWO_PACKAGES, .shuffle = 2),
        TEAM_TEST(2, the_fastest_way_is_kept_until_another_is_faster, .roomy = true),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
