/* Requests, batches and the progress engine. */
#include <fenv.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "processes.h"
#include "sequence.h"

enum { OUTSTANDING = 64, MOST_BYTES = 6000 };

typedef struct {
    trial call;
    shmcoll_request *request;
    atomic_int completions;
} job;

static void count_completion(void *context, shmcoll_status status)
{
    job *self = context;
    REQUIRE(status == self->call.expected);
    self->completions++;
}

static void prepare_job(job *self, member *rank, uint32_t number)
{
    const uint32_t key = scramble(test_seed()) + number;
    trial_prepare(&self->call, rank, (shmcoll_operation) (number % OPERATIONS), scramble(key),
                  (int) (number % (uint32_t) rank->size), MOST_BYTES);
    self->request = NULL;
    self->completions = 0;
}

static void start_job(job *self, member *rank, uint32_t number, bool keep_request)
{
    prepare_job(self, rank, number);
    REQUIRE(shmcoll_start(rank->team, &self->call.collective,
                          &(shmcoll_completion){count_completion, self},
                          keep_request ? &self->request : NULL) == SHMCOLL_OK);
}

static void finish_job(job *self)
{
    shmcoll_status status = self->call.expected;
    if (self->request)
        status = shmcoll_request_wait(self->request);
    else
        for (; self->completions == 0; sched_yield())
            shmcoll_progress();
    shmcoll_request_free(self->request);
    REQUIRE(self->completions == 1);
    trial_check_and_close(&self->call, status);
}

static job *make_jobs(void)
{
    job *jobs = calloc(OUTSTANDING, sizeof *jobs);
    REQUIRE(jobs);
    return jobs;
}

static void require_idle(member *self)
{
    meet_all(self);
    REQUIRE(!shmcoll_progress());
}

static void many_requests_end_in_any_order(member *self)
{
    job *jobs = make_jobs();
    for (uint32_t i = 0; i < OUTSTANDING; i++) {
        start_job(&jobs[i], self, i, true);
        if (i % 24 == 23)
            trial_play(self, SHMCOLL_ALLREDUCE, i, 0, MOST_BYTES);
    }
    for (uint32_t i = 0; i < OUTSTANDING; i++) {
        finish_job(&jobs[self->rank % 2 ? i : OUTSTANDING - 1 - i]);
        if (i % 24 == 0)
            trial_play(self, SHMCOLL_BCAST, i, 0, MOST_BYTES);
    }
    free(jobs);
    require_idle(self);
}

/* Each rank starts all its calls before the next starts any, the team's first long one included. */
static void starting_waits_for_nobody(member *self)
{
    job *jobs = make_jobs();
    for (int turn = 0; turn < self->size; turn++) {
        for (uint32_t i = 0; turn == self->rank && i < OUTSTANDING; i++)
            start_job(&jobs[i], self, i, true);
        if (turn == self->rank && turn < self->size - 1)
            REQUIRE(shmcoll_request_test(jobs[SHMCOLL_BARRIER].request) == SHMCOLL_PENDING &&
                    shmcoll_progress());
        meet_all(self);
    }
    for (uint32_t i = 0; i < OUTSTANDING; i++)
        finish_job(&jobs[i]);
    free(jobs);
}

static void requests_outlive_their_handles_and_team(member *self)
{
    job *jobs = make_jobs();
    if (self->rank == 0)
        meet_all(self);
    for (uint32_t i = 0; i < OUTSTANDING; i++) {
        start_job(&jobs[i], self, i, i % 3 > 0);
        if (i % 3 == 1) {
            shmcoll_request_free(jobs[i].request);
            jobs[i].request = NULL;
        }
    }
    shmcoll_team_free(self->team);
    self->team = NULL;
    if (self->rank != 0)
        meet_all(self);
    for (uint32_t i = 0; i < OUTSTANDING; i++)
        finish_job(&jobs[i]);
    free(jobs);
    require_idle(self);
}

static void *play_own_sequence(void *argument)
{
    this_member = argument;
    member *self = argument;
    play_sequence(self, &(sequence){with_effort(150), MOST_BYTES, .seed = (uint32_t) self->cpu});
    shmcoll_team_free(self->team);
    return NULL;
}

static void four_threads_have_a_team_each(member *self)
{
    enum { THREADS = 4 };
    member selves[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        selves[i] = *self;
        selves[i].cpu = i;
        REQUIRE(shmcoll_team_create(&self->host, &selves[i].team) == SHMCOLL_OK);
        REQUIRE(pthread_create(&threads[i], NULL, play_own_sequence, &selves[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* With processes, since threads would advance each other's requests. Rank 1 comes to the barrier
 * only when rank 0, which is waiting there, has done its part on the other team. */
static void a_blocking_call_advances_other_teams(test_rank *process)
{
    member self = {.rank = process->host.rank, .size = process->host.size};
    shmcoll_team *other;
    REQUIRE(shmcoll_team_create(&process->host, &self.team) == SHMCOLL_OK);
    REQUIRE(shmcoll_team_create(&process->host, &other) == SHMCOLL_OK);

    job *jobs = make_jobs();
    if (self.rank == 1)
        meet(process);
    for (uint32_t i = 0; i < OUTSTANDING; i++)
        start_job(&jobs[i], &self, i, true);
    if (self.rank == 0) {
        meet(process);
        REQUIRE(shmcoll_barrier(other) == SHMCOLL_OK);
    }
    for (uint32_t i = 0; i < OUTSTANDING; i++)
        finish_job(&jobs[i]);
    if (self.rank == 1)
        REQUIRE(shmcoll_barrier(other) == SHMCOLL_OK);
}

static sem_t completion_entered, completion_may_return;

static void block_in_completion(void *context, shmcoll_status status)
{
    (void) context;
    REQUIRE(status == SHMCOLL_OK);
    sem_post(&completion_entered);
    sem_wait(&completion_may_return);
}

static void *wait_for_request(void *request)
{
    REQUIRE(shmcoll_request_wait(request) == SHMCOLL_OK);
    return NULL;
}

static void a_blocked_completion_holds_up_no_other(member *self)
{
    shmcoll_request *blocked = NULL;
    pthread_t waiter = 0;
    if (self->rank == 0) {
        sem_init(&completion_entered, 0, 0);
        sem_init(&completion_may_return, 0, 0);
        REQUIRE(shmcoll_start(self->team, &(shmcoll_collective){.operation = SHMCOLL_BARRIER},
                              &(shmcoll_completion){.function = block_in_completion},
                              &blocked) == SHMCOLL_OK);
        REQUIRE(pthread_create(&waiter, NULL, wait_for_request, blocked) == 0);
    }
    /* The other rank has only to post, so it cannot end up in the completion itself. */
    meet_all(self);
    if (self->rank == 0)
        sem_wait(&completion_entered);
    else
        REQUIRE(shmcoll_barrier(self->team) == SHMCOLL_OK);
    meet_all(self);

    for (uint32_t i = 0; i < OPERATIONS; i++) {
        job other;
        start_job(&other, self, i, true);
        finish_job(&other);
    }
    if (self->rank == 0) {
        REQUIRE(shmcoll_request_test(blocked) == SHMCOLL_PENDING);
        sem_post(&completion_may_return);
        pthread_join(waiter, NULL);
        shmcoll_request_free(blocked);
    }
}

/* More than the ready queue holds end while nobody takes them. */
static void a_full_ready_queue_loses_nothing(member *self)
{
    enum { CALLS = 700 };
    job counted = {0};
    const shmcoll_collective barrier = {.operation = SHMCOLL_BARRIER};
    for (int i = 0; self->rank == 0 && i < CALLS; i++)
        REQUIRE(shmcoll_start(self->team, &barrier,
                              &(shmcoll_completion){count_completion, &counted},
                              NULL) == SHMCOLL_OK);
    meet_all(self);
    for (int i = self->rank == 0 ? CALLS : 0; i <= CALLS; i++)
        REQUIRE(shmcoll_barrier(self->team) == SHMCOLL_OK);
    if (self->rank != 0)
        return;
    REQUIRE(counted.completions == 0);
    while (shmcoll_progress())
        sched_yield();
    REQUIRE(counted.completions == CALLS);
}

static void persistent_requests_start_in_any_order(member *self)
{
    enum { KEPT = 8, ROUNDS = 20 };
    const shmcoll_reduction sum = {.op = SHMCOLL_SUM, .type = SHMCOLL_INT32};
    static _Thread_local int32_t in[KEPT][5000], out[KEPT][5000];
    shmcoll_request *requests[KEPT];
    size_t counts[KEPT];
    for (int i = 0; i < KEPT; i++) {
        counts[i] = i < KEPT / 2 ? 3 : COUNT_OF(*in);
        const size_t bytes = counts[i] * sizeof **in;
        const shmcoll_collective what = {(shmcoll_operation) (i % 4),
                                         i % self->size,
                                         {in[i], .bytes = bytes},
                                         {out[i], .bytes = bytes},
                                         &sum};
        REQUIRE(shmcoll_prepare(self->team, &what, NULL, &requests[i]) == SHMCOLL_OK);
    }
    shmcoll_team_free(self->team);
    self->team = NULL;

    for (int round = 1; round <= ROUNDS; round++) {
        for (int turn = 0; turn < KEPT; turn++) {
            const int i = (turn * (2 * self->rank + 1) + round * self->rank) % KEPT;
            for (size_t j = 0; j < counts[i]; j++)
                in[i][j] = out[i][j] = (round + i + (int32_t) j) * (self->rank + 1);
            REQUIRE(shmcoll_request_start(requests[i]) == SHMCOLL_OK);
        }
        for (int i = 0; i < KEPT; i++) {
            REQUIRE(shmcoll_request_wait(requests[i]) == SHMCOLL_OK);
            const int root = i % self->size;
            const bool summed =
                i % 4 == SHMCOLL_ALLREDUCE || (i % 4 == SHMCOLL_REDUCE && self->rank == root);
            const int factor = summed ? self->size * (self->size + 1) / 2
                                      : (i % 4 == SHMCOLL_BCAST ? root : self->rank) + 1;
            for (size_t j = 0; j < counts[i]; j++)
                REQUIRE(out[i][j] == (round + i + (int32_t) j) * factor);
        }
    }
    for (int i = 0; i < KEPT; i++)
        shmcoll_request_free(requests[i]);
}

typedef struct {
    shmcoll_request *request;
    uint64_t value;
    int rounds_left;
    atomic_bool over;
} chain;

static void go_round_again(void *context, shmcoll_status status)
{
    chain *self = context;
    REQUIRE(status == SHMCOLL_OK);
    if (--self->rounds_left > 0) {
        REQUIRE(shmcoll_request_start(self->request) == SHMCOLL_OK);
        return;
    }
    shmcoll_request_free(self->request);
    self->over = true;
}

/* So many rounds that a stack frame for each would overflow the stack. */
static void a_completion_restarts_and_frees_its_request(member *self)
{
    enum { ROUNDS = 20000 };
    const shmcoll_reduction sum = {.op = SHMCOLL_SUM, .type = SHMCOLL_UINT64};
    chain calls = {.value = 1, .rounds_left = ROUNDS};
    const shmcoll_data value = {&calls.value, .bytes = sizeof calls.value};
    REQUIRE(shmcoll_prepare(
                self->team, &(shmcoll_collective){SHMCOLL_ALLREDUCE, 0, value, value, &sum},
                &(shmcoll_completion){go_round_again, &calls}, &calls.request) == SHMCOLL_OK);
    REQUIRE(shmcoll_request_start(calls.request) == SHMCOLL_OK);
    for (; !calls.over; sched_yield())
        shmcoll_progress();

    uint64_t expected = 1;
    for (int round = 0; round < ROUNDS; round++)
        expected *= (uint64_t) self->size;
    REQUIRE(calls.value == expected);
}

/* An alltoallv without its empty blocks. */
static void batches_deliver_every_message(member *self)
{
    shmcoll_message *lists = calloc(2 * (size_t) self->size, sizeof *lists);
    REQUIRE(lists);
    for (uint32_t number = 0; number < (uint32_t) with_effort(1000 / self->size); number++) {
        job batch;
        prepare_job(&batch, self, number * OPERATIONS + SHMCOLL_ALLTOALLV);
        const shmcoll_collective *what = &batch.call.collective;
        const shmcoll_data *sides[] = {&what->in, &what->out};
        size_t counts[2] = {0};
        for (size_t side = 0; side < 2; side++)
            for (int i = 0; i < self->size; i++) {
                const int peer = (self->size - i + self->rank) % self->size;
                if (sides[side]->each[peer].bytes > 0)
                    lists[side * (size_t) self->size + counts[side]++] =
                        (shmcoll_message){peer, sides[side]->each[peer]};
            }
        REQUIRE(shmcoll_start_batch(self->team, lists, counts[0], lists + self->size, counts[1],
                                    &(shmcoll_completion){count_completion, &batch},
                                    &batch.request) == SHMCOLL_OK);
        memset(lists, 0xff, 2 * (size_t) self->size * sizeof *lists);
        finish_job(&batch);
    }
    free(lists);
}

/* Rank 0's request cannot end when it starts, and rank 1's thread then does all the polling. */
static void a_request_keeps_its_rounding_mode(member *self)
{
    static const shmcoll_reduction sum = {.op = SHMCOLL_SUM, .type = SHMCOLL_DOUBLE};
    double value = self->rank == 0 ? 1 : 0x1p-60;
    const shmcoll_data data = {.buffer = &value, .bytes = sizeof value};
    const shmcoll_collective allreduce = {SHMCOLL_ALLREDUCE, .in = data, .out = data, &sum};
    const int mode = self->rank == 0 ? FE_UPWARD : FE_TONEAREST;
    shmcoll_request *request = NULL;

    fesetround(mode);
    for (int rank = 0; rank < 2; rank++) {
        REQUIRE(rank != self->rank ||
                shmcoll_start(self->team, &allreduce, NULL, &request) == SHMCOLL_OK);
        meet_all(self);
    }
    while (self->rank == 1 && shmcoll_progress())
        continue;
    meet_all(self);
    REQUIRE(shmcoll_request_wait(request) == SHMCOLL_OK && fegetround() == mode);
    REQUIRE(value == (self->rank == 0 ? 1 + 0x1p-52 : 1));
    shmcoll_request_free(request);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEAM_TEST(2, a_request_keeps_its_rounding_mode, NULL),
        TEAM_TEST(1, many_requests_end_in_any_order, NULL),
        TEAM_TEST(2, many_requests_end_in_any_order, NULL),
        TEAM_TEST(11, many_requests_end_in_any_order, NULL),
        TEAM_TEST(3, starting_waits_for_nobody, NULL),
        TEAM_TEST(3, requests_outlive_their_handles_and_team, NULL),
        TEAM_TEST(3, four_threads_have_a_team_each, NULL, .no_team = true),
        PROCESS_TEST(2, a_blocking_call_advances_other_teams),
        TEAM_TEST(2, a_blocked_completion_holds_up_no_other, NULL),
        TEAM_TEST(2, a_full_ready_queue_loses_nothing, NULL),
        TEAM_TEST(3, persistent_requests_start_in_any_order, NULL),
        TEAM_TEST(10, persistent_requests_start_in_any_order, NULL),
        TEAM_TEST(1, a_completion_restarts_and_frees_its_request, NULL),
        TEAM_TEST(3, a_completion_restarts_and_frees_its_request, NULL),
        TEAM_TEST(2, batches_deliver_every_message, NULL),
        TEAM_TEST(7, batches_deliver_every_message, NULL),
        TEAM_TEST(40, batches_deliver_every_message, NULL),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
