/* Waits that do not end by themselves: peers that are gone, and the report of SHMCOLL_TIMEOUT. */
#include <sys/prctl.h>

#include "processes.h"
#include "sequence.h"
#include "team/team.h"
#include "util/common.h"

enum { LONG_BYTES = 2 << 20 };

static char name[32];
static const shmcoll_reduction sum = {.op = SHMCOLL_SUM, .type = SHMCOLL_UINT8};
static uint8_t data[LONG_BYTES];

static shmcoll_team *join_as(int rank, int size)
{
    shmcoll_team *team;
    if (shmcoll_team_join(name, rank, size, HANG_SECONDS, &team) != SHMCOLL_OK)
        FAIL_RANK("%s", shmcoll_last_error());
    return team;
}

static shmcoll_team *join(const test_rank *self)
{
    return join_as(self->host.rank, self->host.size);
}

static void expect_lost(shmcoll_status status, const char *words)
{
    if (status != SHMCOLL_ERR_PEER || !strstr(shmcoll_last_error(), words))
        FAIL_RANK("got %d, \"%s\", and not \"%s\"", status, shmcoll_last_error(), words);
}

static shmcoll_request *start_barrier(shmcoll_team *team, const shmcoll_completion *completion)
{
    shmcoll_request *request;
    CHECK(shmcoll_start(team, &(shmcoll_collective){SHMCOLL_BARRIER}, completion, &request) ==
          SHMCOLL_OK);
    return request;
}

/* ---- Peers that are gone ---- */

static void keep_status(void *kept, shmcoll_status status)
{
    *(shmcoll_status *) kept = status;
}

enum {
    BARRIER,
    BCAST,
    REDUCE,
    ALLREDUCE,
    LONG_BCAST,
    LONG_ALLREDUCE,
    REQUESTS,
    BOARD,
    PREPARE,
    WAYS
};

/* Each of these needs rank 1. */
static shmcoll_status wait_in(int way, shmcoll_team *team)
{
    shmcoll_status status = SHMCOLL_OK, completed = SHMCOLL_OK;
    shmcoll_request *first, *second;
    shmcoll_board *board;
    switch (way) {
    case BARRIER:
        return shmcoll_barrier(team);
    case BCAST:
    case LONG_BCAST:
        return shmcoll_bcast(team, data, way == BCAST ? 8 : LONG_BYTES, NULL, 1);
    case REDUCE: /* a rank that only sends runs ahead until its ring is full */
        while (status == SHMCOLL_OK)
            status = shmcoll_reduce(team, data, data, 8, &sum, NULL, 1);
        return status;
    case ALLREDUCE:
    case LONG_ALLREDUCE:
        return shmcoll_allreduce(team, data, data, way == ALLREDUCE ? 8 : LONG_BYTES, &sum, NULL);
    case REQUESTS:
        first = start_barrier(team, &(shmcoll_completion){keep_status, &completed});
        second = start_barrier(team, NULL);
        status = shmcoll_request_wait(second);
        CHECK(shmcoll_request_wait(first) == status && completed == status);
        shmcoll_request_free(first);
        shmcoll_request_free(second);
        return status;
    case BOARD:
        return shmcoll_board_create(team, 1, &board);
    default:
        return shmcoll_prepare(team, &(shmcoll_collective){SHMCOLL_BARRIER}, NULL, &first);
    }
}

/* Rank 1 is a child of rank 0, and stays a zombie in every other round. */
static void every_wait_ends_when_a_peer_is_killed(test_rank *self)
{
    for (int way = 0; way < WAYS; way++) {
        if (self->host.rank == 0 && fork() == 0) {
            prctl(PR_SET_NAME, "a) Z (b");
            join_as(1, self->host.size + 1);
            raise(SIGKILL);
        }
        shmcoll_team *team =
            join_as(self->host.rank ? self->host.rank + 1 : 0, self->host.size + 1);
        if (way % 2)
            wait(NULL);
        expect_lost(wait_in(way, team), "rank 1 of watch");
        for (int next = 0; next < WAYS; next++)
            expect_lost(wait_in(next, team), "has died");
        meet(self);
        shmcoll_team_free(team);
        wait(NULL);
    }
}

static void a_kill_in_the_middle_of_a_call_is_noticed(test_rank *self)
{
    (void) self;
    for (uint32_t round = 0, dice = test_seed(); round < 12; round++) {
        const int victim = (int) round % 2;
        const useconds_t life = 1 + draw(&dice, 5000);
        const pid_t child = fork();
        shmcoll_team *team = join_as(child ? 1 - victim : victim, 2);
        if (!child)
            ualarm(life, 0);
        shmcoll_status status = SHMCOLL_OK;
        for (int way = (int) round; status == SHMCOLL_OK; way++)
            status = wait_in(way % 2 ? LONG_ALLREDUCE : ALLREDUCE, team);
        expect_lost(status, "has died");
        shmcoll_team_free(team);
        CHECK(wait(NULL) == child);
    }
}

static void a_peer_that_did_its_part_may_end(test_rank *self)
{
    shmcoll_team *team = join(self);
    uint8_t value = 1;
    if (self->host.rank == 2)
        usleep(200000);
    CHECK(shmcoll_reduce(team, &value, &value, 1, &sum, NULL, 0) == SHMCOLL_OK);
    CHECK(self->host.rank != 0 || value == self->host.size);
    if (self->host.rank != 1)
        shmcoll_team_free(team);
}

static bool has_drained(const shmcoll_ring *ring)
{
    return shmcoll_load_relaxed(&shmcoll_ring_head_of(ring, ring->rank)->drained.low_bits) ==
           (uint32_t) ring->position;
}

/* The watchdog tells from this whether a rank that is gone did its part. */
static void every_call_ends_with_all_its_steps_drained(member *self)
{
    const shmcoll_channel *channel = &self->team->channel;
    for (int round = 0; round < with_effort(150); round++) {
        play_sequence(self, &(sequence){1, 100000, .seed = (uint32_t) round});
        REQUIRE(has_drained(&channel->lines) && has_drained(&channel->cells));
        require_same(self, channel->lines.position + channel->cells.position);
    }
}

static void *answer_late(void *team)
{
    usleep(200000);
    _exit(shmcoll_barrier(team) != SHMCOLL_OK);
}

static void a_peer_lives_while_any_of_its_threads_does(test_rank *self)
{
    shmcoll_team *team = join(self);
    pthread_t thread;
    if (self->host.rank == 1) {
        CHECK(pthread_create(&thread, NULL, answer_late, team) == 0);
        pthread_exit(NULL);
    }
    CHECK(shmcoll_barrier(team) == SHMCOLL_OK);
}

static void a_forked_child_is_not_its_parent(test_rank *self)
{
    shmcoll_team *team = join(self);
    if (fork() == 0) {
        shmcoll_team_free(team);
        _exit(0);
    }
    CHECK(wait(NULL) > 0);
    usleep(self->host.rank ? 100000 : 0);
    CHECK(shmcoll_barrier(team) == SHMCOLL_OK);
    shmcoll_team_free(team);
    CHECK(shmcoll_node_query().used_bytes == 0);
}

static void do_nothing(void *context)
{
    (void) context;
}

static void a_host_with_a_runtime_gets_time_to_end_the_job(test_rank *self)
{
    shmcoll_team *team;
    self->host.progress = do_nothing;
    CHECK(shmcoll_setting_set("SHMCOLL_WAIT", "sleep") == SHMCOLL_OK);
    CHECK(shmcoll_team_create(&self->host, &team) == SHMCOLL_OK);
    if (self->host.rank == 1)
        return;
    const uint64_t began = shmcoll_now_ns();
    expect_lost(shmcoll_barrier(team), "rank 1 of a team has died");
    CHECK(shmcoll_now_ns() - began > UINT64_C(4900000000));
}

static void no_host_ends_a_job_for_a_freed_team(test_rank *self)
{
    shmcoll_team *team;
    self->host.progress = do_nothing;
    CHECK(shmcoll_team_create(&self->host, &team) == SHMCOLL_OK);
    const uint64_t began = shmcoll_now_ns();
    if (self->host.rank == 0) {
        expect_lost(shmcoll_barrier(team), "rank 1 of a team has freed it");
        CHECK(shmcoll_now_ns() - began < UINT64_C(4900000000));
    }
    shmcoll_team_free(team);
}

static void a_thread_that_frees_its_team_is_gone(member *self)
{
    if (self->rank == 0)
        expect_lost(shmcoll_barrier(self->team), "barrier: rank 1 of a team has freed it");
}

static void a_wait_for_signals_ends_with_their_sender(test_rank *self)
{
    shmcoll_signals *signals;
    CHECK(shmcoll_signals_create(join(self), &signals) == SHMCOLL_OK);
    if (self->host.rank == 1)
        _exit(shmcoll_signal(signals, 0, 3) != SHMCOLL_OK);
    expect_lost(shmcoll_signal_wait(signals, 1, 4), "rank 1 is gone");
    CHECK(shmcoll_signal_wait(signals, 1, 3) == SHMCOLL_OK);
}

static void end_quietly(int signal)
{
    (void) signal;
    _exit(0);
}

/* The writer's values run into a page that it may not read. */
static void a_death_in_the_middle_of_a_put_is_an_error(test_rank *self)
{
    const size_t page = (size_t) getpagesize();
    shmcoll_board *board;
    uint32_t values[2];
    CHECK(shmcoll_board_create(join(self), 2, &board) == SHMCOLL_OK);
    if (self->host.rank == 1) {
        char *pages =
            mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        uint32_t *last = (uint32_t *) (pages + page) - 1;
        CHECK(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
        *last = 7;
        signal(SIGSEGV, end_quietly);
        shmcoll_board_put(board, 0, 2, last);
        CHECK(false);
    }
    do
        CHECK(shmcoll_board_get(board, 0, 2, values, SHMCOLL_PLAIN) == SHMCOLL_OK);
    while (values[0] != 7);
    expect_lost(shmcoll_board_get(board, 0, 2, values, SHMCOLL_CONSISTENT), "rank 1 died");
    expect_lost(shmcoll_board_put(board, 0, 2, values), "rank 1 died");
}

/* ---- The report ---- */

static shmcoll_team *join_with_timeout(const test_rank *self)
{
    CHECK(shmcoll_setting_set("SHMCOLL_TIMEOUT", "1") == SHMCOLL_OK);
    CHECK(shmcoll_setting_set("SHMCOLL_WAIT", "sleep") == SHMCOLL_OK);
    shmcoll_team *team = join(self);
    CHECK(shmcoll_team_rename(team, "the\n%s team") == SHMCOLL_OK);
    return team;
}

/* Those of ranks 0 to `last`, which is 0 or 1; all ranks write to one file. */
static void await_reports(int last, shmcoll_request *pending)
{
    for (char text[4096] = "";
         !strstr(text, "rank 0 of") || (last && !strstr(text, "rank 1 of"));) {
        CHECK(!pending || shmcoll_request_test(pending) == SHMCOLL_PENDING);
        CHECK(pread(STDERR_FILENO, text, sizeof text - 1, 0) >= 0);
        usleep(5000);
    }
}

/* Ranks 2 and 3 stay behind after the bcast, and rank 4 before it. */
static void hang_in_allreduce(test_rank *self)
{
    const int rank = self->host.rank;
    shmcoll_team *team = join_with_timeout(self);
    uint8_t value = 1;
    if (rank == 4)
        await_reports(1, NULL);
    CHECK(shmcoll_bcast(team, &value, 1, NULL, 1) == SHMCOLL_OK);
    if (rank >= 2)
        await_reports(1, NULL);

    const shmcoll_data one = {.buffer = &value, .bytes = 1};
    const shmcoll_collective allreduce = {SHMCOLL_ALLREDUCE, .in = one, .out = one,
                                          .reduction = &sum};
    shmcoll_request *request = NULL;
    if (rank == 1) {
        CHECK(shmcoll_start(team, &allreduce, NULL, &request) == SHMCOLL_OK);
        CHECK(shmcoll_request_wait(request) == SHMCOLL_OK);
    } else {
        CHECK(shmcoll_allreduce(team, &value, &value, 1, &sum, NULL) == SHMCOLL_OK);
    }
    CHECK(value == self->host.size);
}

static void the_report_names_who_is_missing_and_the_wait_goes_on(void **state)
{
    (void) state;
    run_processes(5, hang_in_allreduce);
    assert_int_equal(times_printed("shmcoll: rank 0 of the?%s team has waited "), 1);
    assert_int_equal(times_printed("shmcoll: rank 1 of the?%s team has waited "), 1);
    assert_int_equal(
        times_printed(" s in allreduce (call 2); not arrived: ranks 2-3, last in bcast "
                      "(call 1, root 1); rank 4, in no collective yet\n"),
        2);
}

static void wait_for_each_other(test_rank *self)
{
    shmcoll_team *team = join_with_timeout(self);
    shmcoll_request *request;
    const shmcoll_collective bcast = {SHMCOLL_BCAST, 1 - self->host.rank, .out = {data, 1}};
    CHECK(shmcoll_start(team, &bcast, NULL, &request) == SHMCOLL_OK);
    /* If rank 1 polled too, the two would find out that their calls differ. */
    await_reports(0, self->host.rank == 0 ? request : NULL);
    meet(self);
}

static void the_report_shows_a_different_root(void **state)
{
    (void) state;
    run_processes(2, wait_for_each_other);
    assert_int_equal(
        times_printed(
            "in bcast (call 1, root 1); not arrived: rank 1, last in bcast (call 1, root 0)"),
        1);
}

/* Time between calls is no wait, even if the waits on both sides of it look alike. */
static void short_waits_do_not_add_up(test_rank *self)
{
    shmcoll_team *team = join_with_timeout(self);
    for (int round = 0; round < 2; round++) {
        usleep((round ? 1200000 : 0) + (self->host.rank ? 50000 : 0));
        CHECK(wait_in(round ? BCAST : BARRIER, team) == SHMCOLL_OK);
    }
}

int main(void)
{
    snprintf(name, sizeof name, "watch-%d", (int) getpid());
    const struct CMUnitTest tests[] = {
        PROCESS_TEST(1, every_wait_ends_when_a_peer_is_killed),
        PROCESS_TEST(6, every_wait_ends_when_a_peer_is_killed),
        PROCESS_TEST(1, a_kill_in_the_middle_of_a_call_is_noticed),
        PROCESS_TEST(4, a_peer_that_did_its_part_may_end),
        TEAM_TEST(2, every_call_ends_with_all_its_steps_drained),
        TEAM_TEST(9, every_call_ends_with_all_its_steps_drained),
        PROCESS_TEST(2, a_peer_lives_while_any_of_its_threads_does),
        PROCESS_TEST(2, a_forked_child_is_not_its_parent),
        PROCESS_TEST(2, a_host_with_a_runtime_gets_time_to_end_the_job),
        PROCESS_TEST(2, no_host_ends_a_job_for_a_freed_team),
        TEAM_TEST(2, a_thread_that_frees_its_team_is_gone),
        PROCESS_TEST(2, a_wait_for_signals_ends_with_their_sender),
        PROCESS_TEST(2, a_death_in_the_middle_of_a_put_is_an_error),
        cmocka_unit_test(the_report_names_who_is_missing_and_the_wait_goes_on),
        cmocka_unit_test(the_report_shows_a_different_root),
        PROCESS_TEST(2, short_waits_do_not_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
