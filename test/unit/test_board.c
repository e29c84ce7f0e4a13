/* Boards and counted signals, with ranks as threads and as processes. */
#include <limits.h>
#include <sched.h>

#include "processes.h"
#include "threads.h"

enum { WORDS = 40 };

static shmcoll_board *new_board(member *self, size_t count)
{
    shmcoll_board *board;
    REQUIRE(shmcoll_board_create(self->team, count, &board) == SHMCOLL_OK);
    return board;
}

static shmcoll_signals *new_signals(member *self)
{
    shmcoll_signals *signals;
    REQUIRE(shmcoll_signals_create(self->team, &signals) == SHMCOLL_OK);
    return signals;
}

static void barrier(member *self)
{
    REQUIRE(shmcoll_barrier(self->team) == SHMCOLL_OK);
}

static uint32_t word_of(const shmcoll_board *board, size_t index)
{
    uint32_t value;
    REQUIRE(shmcoll_board_get(board, index, 1, &value, SHMCOLL_PLAIN) == SHMCOLL_OK);
    return value;
}

/* ---- Boards ---- */

/* Ranks 0 and 1 never stop writing until every reader has seen enough different puts. */
static void no_consistent_read_is_torn(member *self)
{
    enum { WRITERS = 2, READERS_DONE = WORDS, PUTS_PER_YIELD = 512 };
    shmcoll_board *board = new_board(self, WORDS + 1);
    uint32_t values[WORDS];

    for (uint32_t put = 1;
         self->rank < WRITERS && word_of(board, READERS_DONE) < (uint32_t) self->size - WRITERS;
         put++) {
        for (int i = 0; i < WORDS; i++)
            values[i] = put * WRITERS + (uint32_t) self->rank;
        REQUIRE(shmcoll_board_put(board, 0, WORDS, values) == SHMCOLL_OK);
        if (put % PUTS_PER_YIELD == 0)
            sched_yield();
    }
    uint32_t last = 0;
    for (int changes = 0; self->rank >= WRITERS && changes < with_effort(400); last = values[0]) {
        REQUIRE(shmcoll_board_get(board, 0, WORDS, values, SHMCOLL_CONSISTENT) == SHMCOLL_OK);
        for (int i = 1; i < WORDS; i++)
            if (values[i] != values[0])
                FAIL_RANK("word %d is %u, and word 0 is %u", i, values[i], values[0]);
        if (values[0] != last)
            changes++;
        else
            sched_yield();
    }
    if (self->rank >= WRITERS)
        REQUIRE(shmcoll_board_add(board, READERS_DONE, 1, NULL) == SHMCOLL_OK);
    shmcoll_board_free(board);
}

static shmcoll_board *interrupted_board;
static char *closed_page;

/* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): the fault comes at a known place. */
static void put_and_resume(int signal)
{
    (void) signal;
    shmcoll_board_put(interrupted_board, 0, 3, (uint32_t[]){7, 7, 7});
    mprotect(closed_page, (size_t) getpagesize(), PROT_READ | PROT_WRITE);
}
/* NOLINTEND(bugprone-signal-handler,cert-sig30-c) */

/* The test above needs luck with the scheduler. Here the reader faults on storing its second word,
 * so a whole put comes between that and the third. */
static void a_put_in_the_middle_of_a_read_is_noticed(member *self)
{
    const size_t page = (size_t) getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    closed_page = pages + page;
    uint32_t *values = (uint32_t *) closed_page - 1;
    interrupted_board = new_board(self, 3);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = put_and_resume}, NULL);

    for (shmcoll_reading reading = SHMCOLL_PLAIN; reading <= SHMCOLL_CONSISTENT; reading++) {
        REQUIRE(shmcoll_board_put(interrupted_board, 0, 3, (uint32_t[]){1, 1, 1}) == SHMCOLL_OK);
        REQUIRE(mprotect(closed_page, page, PROT_NONE) == 0);
        REQUIRE(shmcoll_board_get(interrupted_board, 0, 3, values, reading) == SHMCOLL_OK);
        REQUIRE(values[0] == (reading == SHMCOLL_PLAIN ? 1 : 7) && values[2] == 7);
    }
    shmcoll_board_free(interrupted_board);
}

static void additions_hand_out_each_number_once(member *self)
{
    enum { EACH = 20000, START = -EACH }; /* so that the word wraps round */
    shmcoll_board *board = new_board(self, 2);
    REQUIRE(word_of(board, 0) == 0 && word_of(board, 1) == 0);
    barrier(self);
    if (self->rank == 0)
        REQUIRE(shmcoll_board_add(board, 1, START, NULL) == SHMCOLL_OK);
    barrier(self);

    uint64_t sum = 0;
    for (int i = 0; i < EACH; i++) {
        uint32_t before;
        REQUIRE(shmcoll_board_add(board, 1, 1, &before) == SHMCOLL_OK);
        sum += scramble(before);
    }
    const shmcoll_reduction add = {.op = SHMCOLL_SUM, .type = SHMCOLL_UINT64};
    REQUIRE(shmcoll_allreduce(self->team, &sum, &sum, 1, &add, NULL) == SHMCOLL_OK);
    for (int number = START; number < START + self->size * EACH; number++)
        sum -= scramble((uint32_t) number);
    REQUIRE(sum == 0 && word_of(board, 0) == 0);
    shmcoll_board_free(board);
}

static void the_largest_board_outlives_its_team(member *self)
{
    enum { MOST = 1 << 20 };
    const uint64_t calls = calls_of(self->team, "allreduce", NULL);
    shmcoll_board *board = new_board(self, MOST);
    shmcoll_signals *signals = new_signals(self);
    REQUIRE(calls_of(self->team, "allreduce", NULL) == calls);
    shmcoll_team_free(self->team);
    self->team = NULL;

    const int next = (self->rank + 1) % self->size;
    const int previous = (self->rank + self->size - 1) % self->size;
    const uint32_t mine = scramble((uint32_t) self->rank);
    REQUIRE(shmcoll_board_put(board, MOST - 1 - (size_t) self->rank, 1, &mine) == SHMCOLL_OK);
    REQUIRE(shmcoll_signal(signals, next, 1) == SHMCOLL_OK);
    REQUIRE(shmcoll_signal_wait(signals, previous, 1) == SHMCOLL_OK);
    REQUIRE(word_of(board, MOST - 1 - (size_t) previous) == scramble((uint32_t) previous));
    shmcoll_signals_free(signals);
    shmcoll_board_free(board);
}

static void a_board_fails_on_all_ranks_or_none(member *self)
{
    shmcoll_board *board;
    REQUIRE(shmcoll_board_create(self->team, 1 << 20, &board) == SHMCOLL_DECLINED_LIMIT && !board);
    REQUIRE(shmcoll_board_create(self->team, self->rank == 1 ? 5 : 4, &board) ==
            SHMCOLL_ERR_MISMATCH);
    REQUIRE(!board && strstr(shmcoll_last_error(), "different sizes"));
    shmcoll_board_free(new_board(self, 4));
}

/* ---- Signals ---- */

static void a_poll_takes_what_has_come_up_to_its_limit(member *self)
{
    shmcoll_signals *signals = new_signals(self);
    for (int peer = 0; peer < self->size; peer++)
        REQUIRE(shmcoll_signal_poll(signals, peer, 9) == 0);
    barrier(self);
    for (int peer = 0; peer < self->size; peer++) {
        REQUIRE(shmcoll_signal(signals, peer, 10 * self->rank + peer) == SHMCOLL_OK);
        REQUIRE(shmcoll_signal(signals, peer, 0) == SHMCOLL_OK);
        REQUIRE(shmcoll_signal(signals, peer, 3) == SHMCOLL_OK);
    }
    barrier(self);
    for (int peer = 0; peer < self->size; peer++) {
        REQUIRE(shmcoll_signal_poll(signals, peer, 0) == 0);
        REQUIRE(shmcoll_signal_poll(signals, peer, INT_MIN) == 0);
        REQUIRE(shmcoll_signal_poll(signals, peer, 2) == 2);
        REQUIRE(shmcoll_signal_poll(signals, peer, INT_MAX) == 10 * peer + self->rank + 1);
        REQUIRE(shmcoll_signal_poll(signals, peer, 1) == 0);
    }
    shmcoll_signals_free(signals);
}

/* Each round has 2^32 - 1 untaken, the most that is allowed, so the counter nearly wraps. */
static void counts_wrap_round(member *self)
{
    shmcoll_signals *signals = new_signals(self);
    const int peer = 1 - self->rank;
    static const int parts[] = {INT_MAX, 1, INT_MAX};
    for (int round = 0; round < 5; round++) {
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            REQUIRE(shmcoll_signal(signals, peer, parts[i]) == SHMCOLL_OK);
        barrier(self);
        REQUIRE(shmcoll_signal_wait(signals, peer, 7) == SHMCOLL_OK);
        REQUIRE(shmcoll_signal_poll(signals, peer, INT_MAX) == INT_MAX);
        REQUIRE(shmcoll_signal_poll(signals, peer, INT_MAX) == INT_MAX - 6);
        REQUIRE(shmcoll_signal_poll(signals, peer, INT_MAX) == 0);
        barrier(self);
    }
    shmcoll_signals_free(signals);
}

/* A queue in plain memory, whose slots are handed over and back by signals alone. */
static void signals_order_memory(member *self)
{
    enum { SLOTS = 16 };
    static uint32_t slots[SLOTS];
    shmcoll_signals *signals = new_signals(self);
    const int peer = 1 - self->rank;
    uint32_t dice = test_seed() + (uint32_t) self->rank;

    if (self->rank == 1)
        REQUIRE(shmcoll_signal(signals, peer, SLOTS) == SHMCOLL_OK);
    for (int done = 0, total = with_effort(20000); done < total;) {
        int count = shmcoll_signal_poll(signals, peer, (int) draw(&dice, SLOTS));
        if (count == 0) {
            REQUIRE(shmcoll_signal_wait(signals, peer, 1) == SHMCOLL_OK);
            count = 1;
        }
        for (const int end = done + count; done < end; done++) {
            if (self->rank == 0)
                slots[done % SLOTS] = scramble((uint32_t) done);
            REQUIRE(slots[done % SLOTS] == scramble((uint32_t) done));
        }
        REQUIRE(shmcoll_signal(signals, peer, count) == SHMCOLL_OK);
    }
    shmcoll_signals_free(signals);
}

#define REFUSED(call, words) \
    REQUIRE((call) == SHMCOLL_ERR_ARGUMENT && strstr(shmcoll_last_error(), words))

static void bad_arguments_are_refused(member *self)
{
    shmcoll_board *board = new_board(self, 4), *no_board;
    shmcoll_signals *signals = new_signals(self), *no_signals;
    uint32_t values[5] = {1, 2, 3, 4, 5};

    REFUSED(shmcoll_board_create(NULL, 4, &no_board), "team is NULL");
    REFUSED(shmcoll_board_create(self->team, 4, NULL), "NULL");
    REFUSED(shmcoll_board_create(self->team, 0, &no_board), "not 0");
    REFUSED(shmcoll_board_create(self->team, SIZE_MAX, &no_board), "words");
    REFUSED(shmcoll_board_put(NULL, 0, 1, values), "board is NULL");
    REFUSED(shmcoll_board_put(board, 0, 5, values), "do not fit");
    REFUSED(shmcoll_board_put(board, 2, SIZE_MAX, values), "do not fit");
    REFUSED(shmcoll_board_put(board, 0, 1, NULL), "values are NULL");
    REFUSED(shmcoll_board_add(board, 4, 1, NULL), "do not fit");
    REFUSED(shmcoll_board_get(board, SIZE_MAX, 2, values, SHMCOLL_PLAIN), "do not fit");
    REFUSED(shmcoll_board_get(board, 0, 1, values, (shmcoll_reading) 2), "neither");
    REQUIRE(shmcoll_board_get(board, 4, 0, NULL, SHMCOLL_CONSISTENT) == SHMCOLL_OK);
    REQUIRE(shmcoll_board_get(board, 0, 4, values, SHMCOLL_CONSISTENT) == SHMCOLL_OK);
    REQUIRE(!values[0] && !values[1] && !values[2] && !values[3] && values[4] == 5);

    REFUSED(shmcoll_signals_create(NULL, &no_signals), "team is NULL");
    REFUSED(shmcoll_signals_create(self->team, NULL), "NULL");
    REFUSED(shmcoll_signal(NULL, 0, 1), "NULL");
    REFUSED(shmcoll_signal(signals, self->size, 1), "not in a team");
    REFUSED(shmcoll_signal(signals, 0, -1), "negative");
    REFUSED(shmcoll_signal_poll(signals, -1, 1), "not in a team");
    REFUSED(shmcoll_signal_wait(signals, 0, -1), "negative");
    REFUSED(shmcoll_team_rename(self->team, NULL), "NULL");
    REQUIRE(!no_board && !no_signals && shmcoll_signal_poll(signals, 0, 1) == 0);
    shmcoll_board_free(no_board);
    shmcoll_signals_free(no_signals);
    shmcoll_board_free(board);
    shmcoll_signals_free(signals);
}

/* ---- The same among processes ---- */

static void as_processes(test_rank *process)
{
    member self = {.rank = process->host.rank, .size = process->host.size};
    char name[32];
    snprintf(name, sizeof name, "board-%d", (int) getppid());
    this_member = &self;
    REQUIRE(shmcoll_team_join(name, self.rank, self.size, HANG_SECONDS, &self.team) == SHMCOLL_OK);
    no_consistent_read_is_torn(&self);
    additions_hand_out_each_number_once(&self);
    a_poll_takes_what_has_come_up_to_its_limit(&self);
    the_largest_board_outlives_its_team(&self);
    this_member = NULL;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEAM_TEST(4, no_consistent_read_is_torn),
        TEAM_TEST(1, a_put_in_the_middle_of_a_read_is_noticed),
        TEAM_TEST(3, additions_hand_out_each_number_once, .settings = "ALLGATHER_ALGORITHM=host"),
        TEAM_TEST(1, the_largest_board_outlives_its_team),
        TEAM_TEST(40, the_largest_board_outlives_its_team, .settings = "ALLREDUCE_ALGORITHM=host"),
        TEAM_TEST(3, a_board_fails_on_all_ranks_or_none, .settings = "LIMIT=1M"),
        TEAM_TEST(3, a_poll_takes_what_has_come_up_to_its_limit),
        TEAM_TEST(2, counts_wrap_round),
        TEAM_TEST(2, signals_order_memory),
        TEAM_TEST(2, bad_arguments_are_refused),
        PROCESS_TEST(3, as_processes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
