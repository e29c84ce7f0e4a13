/* Ranks whose calls differ get an error, never a wrong value or a hang; and a block that is shorter
 * than the room for it is no difference. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "sequence.h"

enum { MOST = 80000, UNTOUCHED = 0xA5 };

static const shmcoll_reduction sum = {.op = SHMCOLL_SUM, .type = SHMCOLL_UINT8};

static uint8_t *filled(const member *self, int value)
{
    const size_t bytes = (size_t) self->size * MOST;
    uint8_t *memory = malloc(bytes);
    REQUIRE(memory);
    return memset(memory, value, bytes);
}

static bool all_are(const uint8_t *memory, size_t bytes, int value)
{
    return bytes == 0 || (memory[0] == value && memcmp(memory, memory + 1, bytes - 1) == 0);
}

static void require_usable(member *self)
{
    play_sequence(self, &(sequence){12, 8192, .seed = 0});
}

/* ---- Calls that differ ---- */

typedef struct {
    shmcoll_operation operation;
    int root;
    size_t bytes;
} call;

static shmcoll_status run(member *self, call wanted, bool blocking)
{
    uint8_t *in = filled(self, 1), *out = filled(self, 0);
    const shmcoll_collective collective = {wanted.operation,
                                           wanted.root,
                                           {in, .bytes = wanted.bytes},
                                           {out, .bytes = wanted.bytes},
                                           &sum};
    shmcoll_request *request = NULL;
    shmcoll_status status = blocking ? shmcoll_run(self->team, &collective)
                                     : shmcoll_start(self->team, &collective, NULL, &request);
    if (request)
        status = shmcoll_request_wait(request);
    shmcoll_request_free(request);
    free(in);
    free(out);
    return status;
}

/* In each pair, rank 0 needs something from the last rank, which makes the second call. */
static const call pairs[][2] = {
    {{SHMCOLL_ALLREDUCE, 0, 4}, {SHMCOLL_BARRIER, 0, 0}},
    {{SHMCOLL_ALLREDUCE, 0, 4}, {SHMCOLL_ALLREDUCE, 0, 8}},
    {{SHMCOLL_ALLREDUCE, 0, 8}, {SHMCOLL_ALLREDUCE, 0, 300}},
    {{SHMCOLL_ALLREDUCE, 0, 8}, {SHMCOLL_ALLREDUCE, 0, MOST}},
    {{SHMCOLL_ALLREDUCE, 0, MOST}, {SHMCOLL_ALLREDUCE, 0, 8}},
    {{SHMCOLL_ALLREDUCE, 0, 600}, {SHMCOLL_ALLREDUCE, 0, 601}},
    {{SHMCOLL_ALLREDUCE, 0, MOST}, {SHMCOLL_ALLREDUCE, 0, MOST / 2}},
    {{SHMCOLL_ALLGATHER, 0, 1000}, {SHMCOLL_ALLREDUCE, 0, 1000}},
    {{SHMCOLL_ALLTOALL, 0, 16}, {SHMCOLL_ALLTOALLV, 0, 16}},
    {{SHMCOLL_ALLTOALL, 0, 5000}, {SHMCOLL_ALLGATHER, 0, 5000}},
    {{SHMCOLL_REDUCE, 0, 8}, {SHMCOLL_REDUCE, 2, 8}},
    {{SHMCOLL_REDUCE, 0, 1000}, {SHMCOLL_REDUCE, 0, 8}},
    {{SHMCOLL_GATHER, 0, 8}, {SHMCOLL_REDUCE, 0, 8}},
    {{SHMCOLL_GATHER, 0, 1000}, {SHMCOLL_GATHER, 0, 8}},
    {{SHMCOLL_BCAST, 2, 8}, {SHMCOLL_BCAST, 0, 8}},
    {{SHMCOLL_BCAST, 2, 8}, {SHMCOLL_SCATTER, 2, 8}},
};

static void differ_in_pair(member *self, const call pair[2], bool with_cells, bool blocking)
{
    shmcoll_team *own = self->team;
    snprintf(self->doing, sizeof self->doing, "pair %td", (pair - pairs[0]) / 2);
    REQUIRE(shmcoll_team_create(&self->host, &self->team) == SHMCOLL_OK);
    if (with_cells)
        REQUIRE(run(self, (call){SHMCOLL_ALLREDUCE, 0, MOST}, true) == SHMCOLL_OK);

    const shmcoll_status status = run(self, pair[self->rank == self->size - 1], blocking);
    REQUIRE(status == SHMCOLL_ERR_MISMATCH || (status == SHMCOLL_OK && self->rank != 0));
    /* Whether or not the ranks are still in step, the next call is right or fails. */
    uint8_t ranks = 1;
    const shmcoll_status next = shmcoll_allreduce(self->team, &ranks, &ranks, 1, &sum, NULL);
    REQUIRE(next == SHMCOLL_ERR_MISMATCH || (next == SHMCOLL_OK && ranks == self->size));
    meet_all(self);
    shmcoll_team_free(self->team);
    self->team = own;
}

static void calls_that_differ_are_an_error(member *self)
{
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        for (int variant = 0; variant < 3; variant++)
            differ_in_pair(self, pairs[i], variant > 0, variant < 2);
}

static void short_calls_in_opposite_orders_leave_the_team_usable(member *self)
{
    for (int i = 0; i < 2; i++) {
        uint8_t value = 1;
        const bool reduces = i == (self->rank == 0);
        REQUIRE((reduces ? shmcoll_allreduce(self->team, &value, &value, 1, &sum, NULL)
                         : shmcoll_barrier(self->team)) == SHMCOLL_ERR_MISMATCH);
        REQUIRE(self->size > 2 ||
                strstr(shmcoll_last_error(), reduces ? "calls barrier" : "calls allreduce"));
    }
    require_usable(self);
}

/* Long enough for many looks at the peers, none of which may take a slow rank for a wrong one. */
static void a_late_rank_is_no_error(member *self)
{
    for (shmcoll_operation op = SHMCOLL_BARRIER; op <= SHMCOLL_EXSCAN; op++) {
        if (self->rank == (int) op % self->size)
            nanosleep(&(struct timespec){.tv_nsec = 45000000}, NULL);
        REQUIRE(run(self, (call){op, 1, op % 2 ? 8 : 3000}, op % 3) == SHMCOLL_OK);
    }
}

/* ---- Blocks that are shorter or longer than their room ---- */

static const size_t lengths[] = {1, 56, 57, 448, 449, 2000, MOST};

static void move_blocks(member *self, shmcoll_operation operation, int root, size_t sent,
                        size_t room, size_t (*sent_by)(int rank, size_t sent))
{
    const bool takes = operation != SHMCOLL_GATHER || self->rank == root;
    const int senders = operation == SHMCOLL_SCATTER ? 1 : self->size;
    uint8_t *in = filled(self, self->rank + 1), *out = filled(self, UNTOUCHED);
    const shmcoll_collective moves = {
        operation, root, {in, .bytes = sent_by(self->rank, sent)}, .out = {out, .bytes = room}};
    snprintf(self->doing, sizeof self->doing, "operation %d, %zu bytes into %zu", (int) operation,
             sent, room);

    REQUIRE(shmcoll_run(self->team, &moves) ==
            (takes && sent > room ? SHMCOLL_ERR_MISMATCH : SHMCOLL_OK));
    for (int i = 0; takes && sent <= room && i < senders; i++) {
        const int sender = senders == 1 ? root : i;
        const size_t bytes = sent_by(sender, sent);
        REQUIRE(all_are(out + (size_t) i * room, bytes, sender + 1));
        REQUIRE(all_are(out + (size_t) i * room + bytes, room - bytes, UNTOUCHED));
    }
    const size_t used = takes ? (size_t) senders * room : 0;
    REQUIRE(all_are(out + used, (size_t) self->size * MOST - used, UNTOUCHED));
    free(in);
    free(out);
}

static size_t alike(int rank, size_t sent)
{
    (void) rank;
    return sent;
}

static size_t by_rank(int rank, size_t sent)
{
    return sent / (size_t) (1 + rank * rank);
}

static void a_shorter_block_is_accepted_and_a_longer_one_is_not(member *self)
{
    static const shmcoll_operation operations[] = {SHMCOLL_GATHER, SHMCOLL_SCATTER,
                                                   SHMCOLL_ALLGATHER, SHMCOLL_ALLTOALL};
    int root = 0;
    for (size_t op = 0; op < COUNT_OF(operations); op++)
        for (size_t sent = 0; sent < COUNT_OF(lengths); sent++)
            for (size_t room = 0; room < COUNT_OF(lengths); room++)
                move_blocks(self, operations[op], root++ % self->size, lengths[sent], lengths[room],
                            alike);
    require_usable(self);
}

/* As when each rank sends a string with its length, and the room is for the longest. */
static void blocks_may_differ_from_each_other(member *self)
{
    for (int root = 0; root < self->size; root++) {
        move_blocks(self, SHMCOLL_GATHER, root, 448, 448, by_rank);
        move_blocks(self, SHMCOLL_GATHER, root, 100, MOST, by_rank);
        move_blocks(self, SHMCOLL_GATHER, root, 3, 16, by_rank); /* some are empty */
        move_blocks(self, SHMCOLL_GATHER, root, 0, 16, alike);
        move_blocks(self, SHMCOLL_ALLGATHER, root, MOST, MOST, by_rank);
    }
    require_usable(self);
}

static void a_team_can_accept_shorter_bcasts(member *self)
{
    REQUIRE(shmcoll_team_accept_shorter_bcasts(self->team) == SHMCOLL_OK);
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        uint8_t *data = filled(self, self->rank ? UNTOUCHED : 7);
        REQUIRE(shmcoll_bcast(self->team, data, self->rank ? MOST : lengths[i], NULL, 0) ==
                SHMCOLL_OK);
        REQUIRE(all_are(data, lengths[i], 7));
        REQUIRE(self->rank == 0 || all_are(data + lengths[i], MOST - lengths[i], UNTOUCHED));
        free(data);
    }
}

static void a_short_block_may_end_inside_an_element(member *self)
{
    enum { ELEMENT = 1000, ROOM = 3 * ELEMENT, SENT = 1500 };
    uint8_t *in = filled(self, 9);
    buffer out;
    buffer_open(&out, ROOM, ELEMENT, 0);
    memset(out.packed, 3, ROOM);
    buffer_load(&out);
    memset(out.packed, 9, SENT);
    const shmcoll_collective scatter = {
        SHMCOLL_SCATTER, 0, {in, .bytes = SENT}, .out = {out.start, ROOM, .layout = out.layout}};
    REQUIRE(shmcoll_run(self->team, &scatter) == SHMCOLL_OK);
    buffer_check_and_close(&out);
    free(in);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int add_and_count(void *calls, const void *left, void *right, size_t count)
{
    ++*(int *) calls;
    return shmcoll_reduce_local(&sum, left, right, count);
}

static void advancing_runs_no_function_of_the_caller(member *self)
{
    int calls = 0;
    uint8_t value = 1;
    const shmcoll_reduction counted = {.apply = add_and_count, &calls, .element_bytes = 1};
    const shmcoll_collective reduce = {
        SHMCOLL_REDUCE, 0, {&value, .bytes = 1}, {&value, .bytes = 1}, &counted};
    shmcoll_request *request = NULL;
    if (self->rank == 0)
        REQUIRE(shmcoll_start(self->team, &reduce, NULL, &request) == SHMCOLL_OK);
    meet_all(self);
    if (self->rank == 1)
        REQUIRE(shmcoll_run(self->team, &reduce) == SHMCOLL_OK);
    meet_all(self);
    if (self->rank == 0) {
        REQUIRE(!shmcoll_advance() && calls == 0);
        REQUIRE(shmcoll_request_wait(request) == SHMCOLL_OK && calls == 1 && value == 2);
        shmcoll_request_free(request);
    }
}

static void impossible_counts_are_refused(member *self)
{
    uint8_t left = 1, right = 2;
    REQUIRE(shmcoll_reduce_local(&sum, &left, &right, SIZE_MAX) == SHMCOLL_ERR_ARGUMENT);
    REQUIRE(shmcoll_allreduce(self->team, &left, &right, SIZE_MAX, &sum, NULL) ==
            SHMCOLL_ERR_ARGUMENT);
    REQUIRE(shmcoll_bcast(self->team, &left, SIZE_MAX, NULL, 0) == SHMCOLL_ERR_ARGUMENT);
    REQUIRE(left == 1 && right == 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEAM_TEST(3, calls_that_differ_are_an_error, .roomy = false),
        TEAM_TEST(2, short_calls_in_opposite_orders_leave_the_team_usable, .roomy = false),
        TEAM_TEST(12, short_calls_in_opposite_orders_leave_the_team_usable, .roomy = false),
        TEAM_TEST(4, a_late_rank_is_no_error, .roomy = false),
        TEAM_TEST(1, a_shorter_block_is_accepted_and_a_longer_one_is_not, .roomy = false),
        TEAM_TEST(2, a_shorter_block_is_accepted_and_a_longer_one_is_not, .roomy = false),
        TEAM_TEST(5, a_shorter_block_is_accepted_and_a_longer_one_is_not, .roomy = false),
        TEAM_TEST(10, a_shorter_block_is_accepted_and_a_longer_one_is_not,
                  .settings = "LIMIT=256K"),
        TEAM_TEST(4, blocks_may_differ_from_each_other, .roomy = false),
        TEAM_TEST(12, blocks_may_differ_from_each_other, .settings = "GATHER_ALGORITHM=relayed"),
        TEAM_TEST(12, blocks_may_differ_from_each_other,
                  .settings = "GATHER_ALGORITHM=relayed BCAST_BUFFER=8K REDUCE_BUFFER=8K"),
        TEAM_TEST(11, a_shorter_block_is_accepted_and_a_longer_one_is_not,
                  .settings = "GATHER_ALGORITHM=relayed SCATTER_ALGORITHM=relayed "
                              "ALLTOALL_ALGORITHM=relayed ALLGATHER_ALGORITHM=striped"),
        TEAM_TEST(5, a_team_can_accept_shorter_bcasts, .settings = "BCAST_RADIX=2"),
        TEAM_TEST(3, a_short_block_may_end_inside_an_element, .roomy = false),
        TEAM_TEST(2, advancing_runs_no_function_of_the_caller, .roomy = false),
        TEAM_TEST(2, impossible_counts_are_refused, .roomy = false),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
