/* Runs ranks as forked processes, for what a process does once or keeps to itself. */
#ifndef SHMCOLL_TEST_PROCESSES_H
#define SHMCOLL_TEST_PROCESSES_H

#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shmcoll.h"

#include <cmocka.h>

enum { MOST_RANKS = 160, MOST_EXCHANGED = 64, SKIPPED = 77, HANG_SECONDS = 120 };

/* For ranks: cmocka's assertions would carry on with the next test in the child. */
#define CHECK(condition) check_that(condition, #condition, __FILE__, __LINE__)

static inline void check_that(bool holds, const char *condition, const char *file, int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: %s does not hold\n", file, line, condition);
    _exit(1);
}

typedef struct {
    pthread_barrier_t barrier;
    char slots[MOST_RANKS][MOST_EXCHANGED];
} rendezvous_place;

typedef struct {
    shmcoll_host host;
    rendezvous_place *place;
    int exchanges; /* made so far */
} test_rank;

/* What the ranks of the last run wrote to stderr. */
static char printed[16384];

static inline void meet(test_rank *self)
{
    pthread_barrier_wait(&self->place->barrier);
}

static inline int exchange_between_processes(void *context, const void *mine, void *all,
                                             size_t bytes)
{
    test_rank *self = context;
    CHECK(bytes <= MOST_EXCHANGED);
    self->exchanges++;
    memcpy(self->place->slots[self->host.rank], mine, bytes);
    meet(self);
    for (int rank = 0; rank < self->host.size; rank++)
        memcpy((char *) all + (size_t) rank * bytes, self->place->slots[rank], bytes);
    meet(self);
    return 0;
}

static inline rendezvous_place *open_rendezvous_place(int ranks)
{
    rendezvous_place *place =
        mmap(NULL, sizeof *place, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(place != MAP_FAILED && ranks <= MOST_RANKS);
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    CHECK(pthread_barrier_init(&place->barrier, &shared, (unsigned) ranks) == 0);
    return place;
}

static inline void become_rank(test_rank *self, rendezvous_place *place, int rank, int ranks)
{
    *self = (test_rank){
        .host = {.rank = rank,
                 .size = ranks,
                 .context = self,
                 .exchange = exchange_between_processes},
        .place = place,
    };
}

/* The first exit status that is not 0. The other ranks, which may wait for that one, are killed. */
static inline int await_ranks(pid_t *children, int ranks)
{
    int result = 0;
    for (int left = ranks; left > 0; left--) {
        int status = 0;
        const pid_t ended = wait(&status);
        if (result == 0)
            result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        for (int rank = 0; rank < ranks; rank++) {
            if (children[rank] == ended)
                children[rank] = 0;
            if (result != 0 && children[rank] > 0)
                kill(children[rank], SIGKILL);
        }
    }
    return result;
}

/* Each rank starts with an empty environment. One that exits with SKIPPED skips the test. */
static inline void run_processes(int ranks, void (*body)(test_rank *self))
{
    rendezvous_place *place = open_rendezvous_place(ranks);
    const int log = memfd_create("stderr", 0);
    assert_int_equal(fcntl(log, F_SETFL, O_APPEND), 0);
    pid_t children[MOST_RANKS];
    for (int rank = 0; rank < ranks; rank++) {
        children[rank] = fork();
        assert_true(children[rank] >= 0);
        if (children[rank] > 0)
            continue;
        signal(SIGSEGV, SIG_DFL);
        signal(SIGBUS, SIG_DFL);
        alarm(HANG_SECONDS);
        dup2(log, STDERR_FILENO);
        clearenv();
        test_rank self;
        become_rank(&self, place, rank, ranks);
        body(&self);
        _exit(0);
    }
    const int result = await_ranks(children, ranks);
    const ssize_t length = pread(log, printed, sizeof printed - 1, 0);
    printed[length > 0 ? length : 0] = '\0';
    close(log);
    munmap(place, sizeof *place);
    if (result == SKIPPED)
        skip();
    if (result != 0)
        fail_msg("a rank ended with status %d:\n%s", result, printed);
}

static inline int times_printed(const char *text)
{
    int times = 0;
    for (const char *at = strstr(printed, text); at; at = strstr(at + 1, text))
        times++;
    return times;
}

/* A test whose ranks run `body`, make their own checks and print nothing. */
typedef struct {
    int ranks;
    void (*body)(test_rank *self);
} quiet_run;

static inline void run_quietly(void **state)
{
    const quiet_run *run = *state;
    run_processes(run->ranks, run->body);
    assert_string_equal(printed, "");
}

#define PROCESS_TEST(ranks, body) \
    ((struct CMUnitTest){#body, run_quietly, NULL, NULL, &(quiet_run){ranks, body}})

#endif
