/* The sparse exchange: whom a rank does not wait for, and how its team gets bulk cells. */
#include <string.h>

#include "coll/call.h"
#include "sequence.h"

enum { KIB = 1024, LONG_BYTES = 1500 * KIB };

static uint8_t *filled(size_t bytes, int value)
{
    uint8_t *memory = malloc(bytes);
    REQUIRE(memory);
    return memset(memory, value, bytes);
}

/* Each rank sends `bytes` to `to` and has `room` for `from`; either may be -1. */
static shmcoll_status pass(member *self, int to, size_t bytes, int from, size_t room)
{
    uint8_t *in = filled(bytes + 1, self->rank), *out = filled(room + 1, 0xFF);
    shmcoll_request *request;
    REQUIRE(shmcoll_start_batch(self->team, &(shmcoll_message){to, {in, bytes, NULL}}, to >= 0,
                                &(shmcoll_message){from, {out, room, NULL}}, from >= 0, NULL,
                                &request) == SHMCOLL_OK);
    const shmcoll_status status = shmcoll_request_wait(request);
    shmcoll_request_free(request);
    for (size_t i = 0; from >= 0 && i < room; i++)
        REQUIRE(out[i] == from);
    free(in);
    free(out);
    return status;
}

static void gather_ranks(member *self)
{
    uint8_t own = (uint8_t) self->rank, *all = filled((size_t) self->size, 0xFF);
    const shmcoll_collective gatherv = {
        SHMCOLL_GATHERV, 0, {&own, .bytes = 1}, .out = {all, .bytes = 1}};
    REQUIRE(shmcoll_run(self->team, &gatherv) == SHMCOLL_OK);
    for (int rank = 0; self->rank == 0 && rank < self->size; rank++)
        REQUIRE(all[rank] == rank);
    free(all);
}

/* The root begins only when the others have ended, so a wait for it is a hang. */
static void a_short_gatherv_does_not_wait_for_the_root(member *self)
{
    for (int round = 0; round < 20; round++) {
        for (int call = 0; self->rank != 0 && call < 3; call++)
            gather_ranks(self);
        meet_all(self);
        for (int call = 0; self->rank == 0 && call < 3; call++)
            gather_ranks(self);
    }
    REQUIRE(!self->team->bulk.region.slabs);
}

static void two_ranks_do_not_wait_for_the_others(member *self)
{
    static const size_t lengths[] = {8, 5000, LONG_BYTES};
    const bool involved = self->rank == 1 || self->rank == self->size - 1;
    const int peer = involved ? self->size - self->rank : -1;
    /* The first is the team's first call, and the others come when it has bulk cells. */
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        REQUIRE(!involved || pass(self, peer, lengths[i], peer, lengths[i]) == SHMCOLL_OK);
        meet_all(self);
        REQUIRE(involved || pass(self, -1, 0, -1, 0) == SHMCOLL_OK);
        uint8_t data[4 * KIB] = {0};
        REQUIRE(shmcoll_bcast(self->team, data, sizeof data, NULL, 0) == SHMCOLL_OK);
        meet_all(self);
    }
}

static void one_long_message_gets_the_team_bulk_cells(member *self)
{
    REQUIRE(pass(self, self->rank == 2 ? 1 : -1, 9000, self->rank == 1 ? 2 : -1, 9000) ==
            SHMCOLL_OK);
    for (int call = 0; call < 9; call++)
        gather_ranks(self);
    REQUIRE(self->team->bulk.region.slabs);
}

/* Each would wait for the other to take its message. */
static void messages_without_room_are_dropped(member *self)
{
    for (int call = 0; call < 12; call++)
        REQUIRE(pass(self, (self->rank + 1) % self->size, LONG_BYTES / 2, -1, 0) == SHMCOLL_OK);
    play_sequence(self, &(sequence){12, 8 * KIB, .seed = 0});
}

static void a_team_that_is_refused_cells_declines_long_calls(member *self)
{
    uint8_t *in = filled((size_t) self->size * 64 * KIB, 1), *out = filled(64 * KIB, 0);
    shmcoll_collective scatterv = {
        SHMCOLL_SCATTERV, 0, {in, .bytes = 64 * KIB}, .out = {out, .bytes = 64 * KIB}};
    REQUIRE(shmcoll_team_decline_long_calls(self->team) == SHMCOLL_OK);
    shmcoll_status status = SHMCOLL_OK;
    for (int call = 0; call < 12; call++)
        require_same(self, status = shmcoll_run(self->team, &scatterv));
    REQUIRE(status == SHMCOLL_DECLINED_LIMIT);
    gather_ranks(self);
    free(in);
    free(out);
}

static void bad_neighbours_are_refused(member *self)
{
    shmcoll_team *team = self->team;
    const shmcoll_collective call = {SHMCOLL_NEIGHBOR_ALLGATHER, .root = 0};
    REQUIRE(shmcoll_run(team, &call) == SHMCOLL_ERR_ARGUMENT);
    REQUIRE(strstr(shmcoll_last_error(), "shmcoll_team_set_neighbors"));
    REQUIRE(shmcoll_team_set_neighbors(team, &(shmcoll_neighbor){self->size, 0}, 1, NULL, 0) ==
            SHMCOLL_ERR_ARGUMENT);
    REQUIRE(shmcoll_team_set_neighbors(team, NULL, 0, NULL, 1) == SHMCOLL_ERR_ARGUMENT);
    REQUIRE(shmcoll_team_set_neighbors(team, NULL, -1, NULL, 0) == SHMCOLL_ERR_ARGUMENT);
    REQUIRE(shmcoll_team_set_neighbors(team, NULL, 0, NULL, 0) == SHMCOLL_OK);
    REQUIRE(shmcoll_run(team, &call) == SHMCOLL_OK);
}

static void a_persistent_request_keeps_the_neighbours(member *self)
{
    const shmcoll_neighbor below = {(self->rank + self->size - 1) % self->size, 0};
    const shmcoll_neighbor above = {(self->rank + 1) % self->size, 0};
    int own, got;
    const shmcoll_collective shift = {SHMCOLL_NEIGHBOR_ALLTOALL, .in = {&own, .bytes = sizeof own},
                                      .out = {&got, .bytes = sizeof got}};
    shmcoll_request *request;
    REQUIRE(shmcoll_team_set_neighbors(self->team, &below, 1, &above, 1) == SHMCOLL_OK);
    REQUIRE(shmcoll_prepare(self->team, &shift, NULL, &request) == SHMCOLL_OK);
    REQUIRE(shmcoll_team_set_neighbors(self->team, &above, 1, &below, 1) == SHMCOLL_OK);
    for (int call = 0; call < 3; call++) {
        own = 10 * self->rank + call;
        REQUIRE(shmcoll_request_start(request) == SHMCOLL_OK &&
                shmcoll_request_wait(request) == SHMCOLL_OK && got == 10 * below.rank + call);
        REQUIRE(shmcoll_run(self->team, &shift) == SHMCOLL_OK && got == 10 * above.rank + call);
    }
    shmcoll_request_free(request);
}

static void the_check_finds_a_message_without_room(member *self)
{
    REQUIRE(pass(self, self->rank == 0 ? 1 : -1, 8, -1, 0) == SHMCOLL_ERR_MISMATCH);
    REQUIRE(strstr(shmcoll_last_error(), "rank 0 sends 8 bytes, but rank 1 expects 0"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEAM_TEST(2, a_short_gatherv_does_not_wait_for_the_root, .roomy = true),
        TEAM_TEST(19, a_short_gatherv_does_not_wait_for_the_root, .roomy = true),
        TEAM_TEST(4, two_ranks_do_not_wait_for_the_others, .roomy = true),
        TEAM_TEST(19, two_ranks_do_not_wait_for_the_others, .roomy = false),
        TEAM_TEST(4, one_long_message_gets_the_team_bulk_cells, .roomy = true),
        TEAM_TEST(2, messages_without_room_are_dropped, .roomy = true),
        TEAM_TEST(3, messages_without_room_are_dropped, .settings = "ALLTOALLV_ALGORITHM=batched"),
        TEAM_TEST(3, a_team_that_is_refused_cells_declines_long_calls, .settings = "LIMIT=128K"),
        TEAM_TEST(2, bad_neighbours_are_refused, .roomy = true),
        TEAM_TEST(3, a_persistent_request_keeps_the_neighbours, .roomy = true),
        TEAM_TEST(3, the_check_finds_a_message_without_room, .settings = "CHECK=1"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
