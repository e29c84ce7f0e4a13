/* A pool of jobs on a board. Rank 0 posts ranges of numbers, and all ranks count the primes in
 * them. Asking whether the pool is empty takes no lock and writes nothing, so any number of idle
 * workers can keep asking without slowing the busy ones.
 *
 *   cc job_pool.c $(pkg-config --cflags --libs shmcoll) -o job_pool
 *   for rank in 0 1 2; do ./job_pool primes $rank 3 & done; wait */
#include <sched.h>
#include <shmcoll.h>
#include <stdio.h>
#include <stdlib.h>

enum { JOBS = 100, NUMBERS_PER_JOB = 1000 };

/* The words of the board. */
enum { POSTED, CLOSED, TAKEN, WORDS };

static void check(shmcoll_status status)
{
    if (status == SHMCOLL_OK)
        return;
    fprintf(stderr, "%s\n", status < 0 ? shmcoll_last_error() : shmcoll_status_text(status));
    exit(1);
}

static void post_jobs(shmcoll_board *pool)
{
    for (uint32_t posted = 1; posted <= JOBS; posted++) {
        const uint32_t state[] = {[POSTED] = posted, [CLOSED] = posted == JOBS};
        check(shmcoll_board_put(pool, POSTED, 2, state));
    }
}

/* Draws a number and waits for that job. False if the pool is empty for good. */
static bool take_job(shmcoll_board *pool, uint32_t *job)
{
    check(shmcoll_board_add(pool, TAKEN, 1, job));
    for (;; sched_yield()) {
        /* A plain read could pair an old POSTED with a new CLOSED, and lose the last jobs. */
        uint32_t state[2];
        check(shmcoll_board_get(pool, POSTED, 2, state, SHMCOLL_CONSISTENT));
        const bool empty = *job >= state[POSTED];
        if (!empty || state[CLOSED])
            return !empty;
    }
}

static uint32_t count_primes(uint32_t job)
{
    uint32_t primes = 0;
    for (uint32_t n = job * NUMBERS_PER_JOB; n < (job + 1) * NUMBERS_PER_JOB; n++) {
        uint32_t divisor = 2;
        while (divisor * divisor <= n && n % divisor)
            divisor++;
        primes += n > 1 && divisor * divisor > n;
    }
    return primes;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fprintf(stderr, "usage: job_pool NAME RANK SIZE\n");
        return 2;
    }
    const int rank = (int) strtol(argv[2], NULL, 10), size = (int) strtol(argv[3], NULL, 10);
    shmcoll_team *team;
    shmcoll_board *pool;
    check(shmcoll_team_join(argv[1], rank, size, 30.0, &team));
    check(shmcoll_board_create(team, WORDS, &pool));

    if (rank == 0)
        post_jobs(pool);
    uint32_t primes = 0;
    for (uint32_t job; take_job(pool, &job);)
        primes += count_primes(job);

    const shmcoll_reduction sum = {.op = SHMCOLL_SUM, .type = SHMCOLL_UINT32};
    check(shmcoll_reduce(team, &primes, &primes, 1, &sum, NULL, 0));
    if (rank == 0)
        printf("%u primes below %d\n", (unsigned) primes, JOBS * NUMBERS_PER_JOB);
    shmcoll_board_free(pool);
    shmcoll_team_free(team);
    return 0;
}
