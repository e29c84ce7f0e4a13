/* What shmcoll.h promises of a team, beyond right results: errors, refusals, waiting, memory. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "sequence.h"

static const shmcoll_reduction sum_of_doubles = {.op = SHMCOLL_SUM, .type = SHMCOLL_DOUBLE};

static void require_usable(member *self)
{
    play_sequence(self, &(sequence){12, 8192, .seed = 0});
}

static void nobody_leaves_a_barrier_early(member *self)
{
    static atomic_int arrivals;
    for (int round = 1; round <= 2 * self->size; round++) {
        if (round % self->size == self->rank)
            usleep(200);
        atomic_fetch_add_explicit(&arrivals, 1, memory_order_relaxed);
        REQUIRE(shmcoll_barrier(self->team) == SHMCOLL_OK);
        REQUIRE(atomic_load_explicit(&arrivals, memory_order_relaxed) >= round * self->size);
    }
}

static void bcast_with_one_wrong_size(member *self, size_t sent, size_t expected, uint32_t key)
{
    const int root = (int) (key % (uint32_t) self->size);
    const bool wrong = self->rank == (root + 1 + (int) (key % 3)) % self->size;
    buffer data;
    buffer_open(&data, wrong ? expected : sent, key % 5 == 0, 0);
    if (!wrong)
        fill_with_noise(data.packed, sent, key);
    if (self->rank == root)
        buffer_load(&data);
    REQUIRE(shmcoll_bcast(self->team, data.start, data.bytes, data.layout, root) ==
            (wrong ? SHMCOLL_ERR_MISMATCH : SHMCOLL_OK));
    REQUIRE(!wrong || strstr(shmcoll_last_error(), "expects"));
    buffer_check_and_close(&data);
}

/* With a radix of 2, the rank that is wrong often has children to serve. */
static void a_bcast_of_another_size_is_an_error(member *self)
{
    static const size_t sizes[] = {0, 1, 56, 57, 448, 449, 897, 2000, 70000};
    uint32_t key = 0;
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        for (size_t j = 0; j < COUNT_OF(sizes); j++)
            if (i != j)
                bcast_with_one_wrong_size(self, sizes[i], sizes[j], key++);
    require_usable(self);
}

/* The ranks come in a different order each time. */
static uint64_t digest_of_sums(member *self, const shmcoll_collective *sums, int slow_rank)
{
    memset(sums->out.buffer, 0, sums->out.bytes);
    if (self->rank == slow_rank)
        usleep(300);
    REQUIRE(shmcoll_run(self->team, sums) == SHMCOLL_OK);
    uint64_t digest = 0;
    for (size_t i = 0; i < sums->out.bytes; i++)
        digest = digest * 1099511628211U + ((const uint8_t *) sums->out.buffer)[i];
    return digest;
}

static void sums_have_the_same_bits_every_time(member *self)
{
    enum { MOST = 6000 };
    static const shmcoll_operation operations[] = {SHMCOLL_ALLREDUCE, SHMCOLL_REDUCE,
                                                   SHMCOLL_REDUCE_SCATTER_BLOCK, SHMCOLL_SCAN};
    double *in = calloc(2 * (size_t) MOST, sizeof *in), *out = in + MOST;
    REQUIRE(in);
    uint32_t dice = scramble((uint32_t) self->rank);
    for (size_t i = 0; i < MOST; i++)
        in[i] = (draw(&dice, 2001) - 1000.0) / (1 + draw(&dice, 1U << draw(&dice, 30)));

    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        const int parts = operations[i] == SHMCOLL_REDUCE_SCATTER_BLOCK ? self->size : 1;
        for (size_t count = (size_t) (MOST / parts); count > 0; count /= 11) {
            const size_t bytes = count * sizeof *in;
            const shmcoll_collective sums = {
                operations[i], 2, {in, .bytes = bytes}, {out, .bytes = bytes}, &sum_of_doubles};
            const uint64_t digest = digest_of_sums(self, &sums, 0);
            REQUIRE(digest_of_sums(self, &sums, self->size - 1) == digest);
            if (operations[i] == SHMCOLL_ALLREDUCE)
                require_same(self, digest);
        }
    }
    free(in);
}

static shmcoll_status allreduce_elements_of(member *self, size_t element_bytes)
{
    enum { COUNT = 3 };
    fold maps;
    buffer data;
    fold_init(&maps, FOLD_ORDERED, element_bytes, 7);
    buffer_open(&data, COUNT * element_bytes, self->rank % 2 ? element_bytes : 0, 0);
    fold_fill(&maps, self->rank, 1, 0, COUNT, data.packed);
    buffer_load(&data);
    const shmcoll_status status =
        shmcoll_allreduce(self->team, data.start, data.start, COUNT, &maps.reduction, data.layout);
    if (status == SHMCOLL_OK)
        fold_fill(&maps, 0, self->size, 0, COUNT, data.packed);
    buffer_check_and_close(&data);
    return status;
}

static void only_an_element_longer_than_a_cell_is_declined(member *self)
{
    static const size_t fitting[] = {100, 896, 897, 1984, 1985, 5000, 8192};
    for (size_t i = 0; i < COUNT_OF(fitting); i++)
        REQUIRE(allreduce_elements_of(self, fitting[i]) == SHMCOLL_OK);
    REQUIRE(allreduce_elements_of(self, 8193) == SHMCOLL_DECLINED_ELEMENT);
    require_usable(self);
}

static void the_host_algorithm_declines(member *self)
{
    double value = self->rank;
    REQUIRE(shmcoll_allreduce(self->team, &value, &value, 1, &sum_of_doubles, NULL) ==
            SHMCOLL_DECLINED_SETTING);
    REQUIRE(shmcoll_bcast(self->team, &value, sizeof value, NULL, 0) == SHMCOLL_DECLINED_SETTING);
    REQUIRE(value == self->rank && calls_of(self->team, "allreduce", NULL) == 0);
    REQUIRE(shmcoll_barrier(self->team) == SHMCOLL_OK);
}

static void bad_arguments_are_errors(member *self)
{
    shmcoll_team *team = self->team;
    const shmcoll_reduction undefined = {.op = SHMCOLL_BXOR, .type = SHMCOLL_DOUBLE};
    const shmcoll_layout no_functions = {.element_bytes = 8};
    double value = 0;
    const shmcoll_status statuses[] = {
        shmcoll_barrier(NULL),
        shmcoll_bcast(team, &value, 8, NULL, -1),
        shmcoll_bcast(team, &value, 8, NULL, self->size),
        shmcoll_bcast(team, NULL, 8, NULL, 0),
        shmcoll_bcast(team, &value, 8, &no_functions, 0),
        shmcoll_reduce(team, &value, NULL, 1, &sum_of_doubles, NULL, self->rank),
        shmcoll_allreduce(team, &value, &value, 1, NULL, NULL),
        shmcoll_allreduce(team, &value, &value, 1, &undefined, NULL),
        shmcoll_allreduce(team, &value, &value, SIZE_MAX / 2, &sum_of_doubles, NULL),
    };
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        REQUIRE(statuses[i] == SHMCOLL_ERR_ARGUMENT);
    require_usable(self);
}

static int refuse(void *context, void *start, size_t first, size_t count, const void *packed)
{
    (void) context, (void) start, (void) first, (void) count, (void) packed;
    return 1;
}

static void a_failed_callback_strands_nobody(member *self)
{
    buffer data;
    buffer_open(&data, 30000, 10, 0);
    if (self->rank != 1)
        fill_with_noise(data.packed, data.bytes, 1);
    if (self->rank == 0)
        buffer_load(&data);
    shmcoll_layout layout = *data.layout;
    if (self->rank == 1)
        layout.unpack = refuse;
    REQUIRE(shmcoll_bcast(self->team, data.start, data.bytes, &layout, 0) ==
            (self->rank == 1 ? SHMCOLL_ERR_CALLBACK : SHMCOLL_OK));
    buffer_check_and_close(&data);
    require_usable(self);
}

static int pack_from_context(void *context, const void *start, size_t first, size_t count,
                             void *packed)
{
    (void) start;
    memcpy(packed, (int *) context + first, count * sizeof(int));
    return 0;
}

static int unpack_to_context(void *context, void *start, size_t first, size_t count,
                             const void *packed)
{
    (void) start;
    memcpy((int *) context + first, packed, count * sizeof(int));
    return 0;
}

/* As with MPI_BOTTOM, every buffer is NULL and the layouts hold the addresses. */
static void one_buffer_with_two_layouts_is_not_in_place(member *self)
{
    enum { RANKS = 2 };
    int values[2][RANKS] = {{10 * self->rank + 1, 10 * self->rank + 2}};
    shmcoll_layout layouts[2][RANKS];
    shmcoll_block sides[2][RANKS];
    for (int side = 0; side < 2; side++)
        for (int rank = 0; rank < RANKS; rank++) {
            layouts[side][rank] = (shmcoll_layout){sizeof(int), &values[side][rank],
                                                   pack_from_context, unpack_to_context};
            sides[side][rank] = (shmcoll_block){NULL, sizeof(int), &layouts[side][rank]};
        }
    const shmcoll_collective alltoallw = {SHMCOLL_ALLTOALLW, .in.each = sides[0],
                                          .out.each = sides[1]};
    REQUIRE(shmcoll_run(self->team, &alltoallw) == SHMCOLL_OK);
    REQUIRE(values[1][0] == 1 + self->rank && values[1][1] == 11 + self->rank);
}

static atomic_bool host_was_driven;

static void record_progress(void *context)
{
    (void) context;
    host_was_driven = true;
}

/* Rank 1 is like one that sits in a send which only rank 0's host can complete. */
static void a_waiting_rank_drives_the_host(member *self)
{
    self->host.progress = self->rank == 0 ? record_progress : NULL;
    REQUIRE(shmcoll_team_create(&self->host, &self->team) == SHMCOLL_OK);
    while (self->rank == 1 && !host_was_driven)
        usleep(100);
    REQUIRE(shmcoll_barrier(self->team) == SHMCOLL_OK);
}

static void a_rank_that_has_left_owes_nothing(member *self)
{
    char text[3000] = "";
    REQUIRE(shmcoll_bcast(self->team, text, sizeof text, NULL, 0) == SHMCOLL_OK);
    if (self->rank == 0)
        memset(text, 'x', sizeof text);
    else
        meet_all(self);
    REQUIRE(shmcoll_bcast(self->team, text, 8, NULL, 0) == SHMCOLL_OK);
    REQUIRE(shmcoll_bcast(self->team, text, sizeof text, NULL, 0) == SHMCOLL_OK);
    REQUIRE(text[sizeof text - 1] == 'x');
    shmcoll_team_free(self->team);
    self->team = NULL;
    if (self->rank == 0)
        meet_all(self);
}

static void a_quiet_pair_is_cheap(member *self)
{
    play_sequence(self, &(sequence){200, 256, .seed = 0});
    REQUIRE(shmcoll_node_query().peak_bytes <= 8 * (uint64_t) sysconf(_SC_PAGESIZE));
}

static void the_limit_declines_all_together_and_recovers(member *self)
{
    enum { MOST_TEAMS = 64 };
    shmcoll_team *teams[MOST_TEAMS];
    shmcoll_status status;
    int made = 0;
    while ((status = shmcoll_team_create(&self->host, &teams[made])) == SHMCOLL_OK) {
        self->team = teams[made];
        require_usable(self);
        REQUIRE(++made < MOST_TEAMS);
    }
    REQUIRE(status == SHMCOLL_DECLINED_LIMIT && teams[made] == NULL && made >= 2);
    require_same(self, (uint64_t) made);
    while (made > 0)
        shmcoll_team_free(teams[--made]);
    meet_all(self);
    REQUIRE(shmcoll_team_create(&self->host, &self->team) == SHMCOLL_OK);
    require_usable(self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEAM_TEST(3, nobody_leaves_a_barrier_early, NULL),
        TEAM_TEST(20, nobody_leaves_a_barrier_early, NULL),
        TEAM_TEST(11, nobody_leaves_a_barrier_early, NULL, "BARRIER_ALGORITHM=release_gather"),
        TEAM_TEST(7, a_bcast_of_another_size_is_an_error, NULL, "BCAST_RADIX=2"),
        TEAM_TEST(4, a_bcast_of_another_size_is_an_error, NULL, "BCAST_ALGORITHM=lines"),
        TEAM_TEST(4, a_bcast_of_another_size_is_an_error, NULL, "BCAST_ALGORITHM=release_gather"),
        TEAM_TEST(5, sums_have_the_same_bits_every_time, .roomy = true),
        TEAM_TEST(19, sums_have_the_same_bits_every_time, NULL),
        TEAM_TEST(10, only_an_element_longer_than_a_cell_is_declined, NULL,
                  "REDUCE_BUFFER=64K REDUCE_CELLS=8"),
        TEAM_TEST(3, the_host_algorithm_declines, NULL,
                  "ALLREDUCE_ALGORITHM=host BCAST_ALGORITHM=host"),
        TEAM_TEST(2, bad_arguments_are_errors, NULL),
        TEAM_TEST(2, one_buffer_with_two_layouts_is_not_in_place, NULL),
        TEAM_TEST(5, a_failed_callback_strands_nobody, NULL, "BCAST_RADIX=2"),
        TEAM_TEST(2, a_waiting_rank_drives_the_host, NULL, "WAIT=spin", .no_team = true),
        TEAM_TEST(2, a_waiting_rank_drives_the_host, NULL, "WAIT=yield", .no_team = true),
        TEAM_TEST(2, a_waiting_rank_drives_the_host, NULL, "WAIT=sleep", .no_team = true),
        TEAM_TEST(4, a_rank_that_has_left_owes_nothing, NULL),
        TEAM_TEST(2, a_quiet_pair_is_cheap, NULL),
        TEAM_TEST(3, the_limit_declines_all_together_and_recovers, NULL, "LIMIT=1M",
                  .no_team = true),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
