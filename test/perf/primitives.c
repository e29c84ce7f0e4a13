/* Times counted signals, and a job pool's "is it empty?" on a board and in an MPI window.
 *
 *   mpiexec -n 2 -bind-to core test/perf/primitives */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "shmcoll.h"

enum { ROUNDS = 9, POOL_WORDS = 2 };
#define ROUND_SECONDS 0.02

static int rank;
static shmcoll_team *team;
static shmcoll_signals *signals;
static shmcoll_board *board;
static MPI_Win window;

static void check(int status)
{
    if (status == SHMCOLL_OK)
        return;
    fprintf(stderr, "%s: %s\n", shmcoll_status_text((shmcoll_status) status), shmcoll_last_error());
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static int exchange(void *context, const void *mine, void *all, size_t bytes)
{
    (void) context;
    return MPI_Allgather(mine, (int) bytes, MPI_BYTE, all, (int) bytes, MPI_BYTE, MPI_COMM_WORLD);
}

/* ---- What is timed ---- */

typedef struct {
    void (*run)(const void *how);
    const void *how;
} task;

typedef struct {
    int count, per_signal, per_poll;
} volley;

static void send_volley(const volley *shape)
{
    for (int sent = 0; sent < shape->count; sent += shape->per_signal)
        check(shmcoll_signal(signals, 1 - rank, shape->per_signal));
}

static void round_trip(const void *how)
{
    const volley *shape = how;
    if (rank == 0)
        send_volley(shape);
    for (int taken = 0; taken < shape->count;)
        taken += shmcoll_signal_poll(signals, 1 - rank, shape->per_poll);
    if (rank == 1)
        send_volley(shape);
}

static void ask_board(const void *reading)
{
    uint32_t pool[POOL_WORDS];
    check(shmcoll_board_get(board, 0, POOL_WORDS, pool, *(const shmcoll_reading *) reading));
}

static void ask_window(const void *lock)
{
    uint32_t pool[POOL_WORDS];
    MPI_Win_lock(*(const int *) lock, 0, 0, window);
    MPI_Get(pool, POOL_WORDS, MPI_UINT32_T, 0, 0, POOL_WORDS, MPI_UINT32_T, window);
    MPI_Win_unlock(0, window);
}

static void post_to_board(void)
{
    static uint32_t pool[POOL_WORDS];
    pool[0]++;
    check(shmcoll_board_put(board, 0, POOL_WORDS, pool));
}

static void post_to_window(void)
{
    static uint32_t pool[POOL_WORDS];
    pool[0]++;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Put(pool, POOL_WORDS, MPI_UINT32_T, 0, 0, POOL_WORDS, MPI_UINT32_T, window);
    MPI_Win_unlock(0, window);
}

/* ---- Timing ---- */

/* Rank 1's time. If there is a `post`, rank 0 does that without pause until rank 1 has finished. */
static double seconds_for(task work, void (*post)(void), long repeats)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = MPI_Wtime();
    if (post && rank == 0) {
        while (shmcoll_signal_poll(signals, 1, 1) == 0)
            post();
    } else {
        for (long repeat = 0; repeat < repeats; repeat++)
            work.run(work.how);
    }
    seconds = MPI_Wtime() - seconds;
    if (post && rank == 1)
        check(shmcoll_signal(signals, 0, 1));
    MPI_Bcast(&seconds, 1, MPI_DOUBLE, 1, MPI_COMM_WORLD);
    return seconds;
}

static int compare(const void *a, const void *b)
{
    const double left = *(const double *) a, right = *(const double *) b;
    return (left > right) - (left < right);
}

static double median_ns(task work, void (*post)(void))
{
    long repeats = 1;
    while (seconds_for(work, post, repeats) < ROUND_SECONDS)
        repeats *= 2;
    double seconds[ROUNDS];
    for (int round = 0; round < ROUNDS; round++)
        seconds[round] = seconds_for(work, post, repeats);
    qsort(seconds, ROUNDS, sizeof *seconds, compare);
    return seconds[ROUNDS / 2] * 1e9 / (double) repeats;
}

static void time_signals(int count)
{
    const volley shapes[] = {{count, count, count}, {count, count, 1}, {count, 1, 1}};
    double ns[3];
    for (int i = 0; i < 3; i++)
        ns[i] = median_ns((task){round_trip, &shapes[i]}, NULL) / 2;
    if (rank == 0)
        printf("%6d %20.0f %20.0f %20.0f\n", count, ns[0], ns[1], ns[2]);
}

static void time_query(const char *name, task ask, void (*post)(void))
{
    const double idle = median_ns(ask, NULL), busy = median_ns(ask, post);
    if (rank == 0)
        printf("%-27s %20.1f %20.1f\n", name, idle, busy);
}

int main(int argc, char **argv)
{
    shmcoll_host host = {.exchange = exchange};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &host.size);
    host.rank = rank;
    if (host.size != 2) {
        fprintf(stderr, "primitives needs 2 ranks, not %d\n", host.size);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    void *base;
    MPI_Win_allocate(4096, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    check(shmcoll_team_create(&host, &team));
    check(shmcoll_signals_create(team, &signals));
    check(shmcoll_board_create(team, POOL_WORDS, &board));

    if (rank == 0)
        printf("ns to hand over n signals\n%6s %20s %20s %20s\n", "n", "signal(n), poll(n)",
               "signal(n), n polls", "n signals, n polls");
    for (int count = 1; count <= 512; count *= 8)
        time_signals(count);

    if (rank == 0)
        printf("\n%-27s %20s %20s\n", "ns for a query", "both ask", "the other posts");
    time_query("board, plain", (task){ask_board, &(shmcoll_reading){SHMCOLL_PLAIN}}, post_to_board);
    time_query("board, consistent", (task){ask_board, &(shmcoll_reading){SHMCOLL_CONSISTENT}},
               post_to_board);
    time_query("MPI_Win_lock, shared", (task){ask_window, &(int){MPI_LOCK_SHARED}}, post_to_window);
    time_query("MPI_Win_lock, exclusive", (task){ask_window, &(int){MPI_LOCK_EXCLUSIVE}},
               post_to_window);

    shmcoll_board_free(board);
    shmcoll_signals_free(signals);
    shmcoll_team_free(team);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
