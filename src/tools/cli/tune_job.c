/* The MPI program that `shmcoll tune` launches. MPI only starts the ranks and sets up the team; the
 * calls that are timed go to the engine that is linked in.
 *
 * usage: tune-ABI auto|single|stream ROUNDS MOST_BYTES OPERATION...
 *
 * Rank 0 prints:
 *   job RANKS MODE
 *   step ROUND OPERATION BYTES                      before each measurement
 *   rule OPERATION FROM BELOW SPEEDUP ALGORITHM     for each win
 *   done RULES */
#include <stdio.h>
#include <stdlib.h>

#include "coll/call.h"
#include "tools/cli/contest.h"
#include "tools/cli/ranks.h"
#include "tools/cli/timing.h"

static int rank, size;
static shmcoll_team *team;

/* ---- The engine, as timing.c calls it: on doubles, with sums, among all ranks ---- */

static const shmcoll_reduction sum = {.op = SHMCOLL_SUM, .type = SHMCOLL_DOUBLE};

static int succeed(shmcoll_status status)
{
    if (status == SHMCOLL_OK)
        return MPI_SUCCESS;
    fprintf(stderr, "tune: %s\n", status < 0 ? shmcoll_last_error() : shmcoll_status_text(status));
    return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static int run(shmcoll_operation operation, const void *in, void *out, int count, int root)
{
    const size_t bytes = (size_t) count * sizeof(double);
    return succeed(shmcoll_run(
        team, &(shmcoll_collective){operation, root, .in = {.buffer = (void *) in, .bytes = bytes},
                                    .out = {.buffer = out, .bytes = bytes}, .reduction = &sum}));
}

#define IGNORED(type, name) type name __attribute__((unused))
#define TYPE IGNORED(MPI_Datatype, type)
#define OP IGNORED(MPI_Op, op)
#define WORLD IGNORED(MPI_Comm, world)
#define BLOCKS \
    const void *in, int count, TYPE, void *out, IGNORED(int, same), IGNORED(MPI_Datatype, again)

static int barrier(WORLD)
{
    return succeed(shmcoll_barrier(team));
}

static int bcast(void *buffer, int count, TYPE, int root, WORLD)
{
    return succeed(shmcoll_bcast(team, buffer, (size_t) count * sizeof(double), NULL, root));
}

static int reduce(const void *in, void *out, int count, TYPE, OP, int root, WORLD)
{
    return succeed(shmcoll_reduce(team, in, out, (size_t) count, &sum, NULL, root));
}

static int allreduce(const void *in, void *out, int count, TYPE, OP, WORLD)
{
    return succeed(shmcoll_allreduce(team, in, out, (size_t) count, &sum, NULL));
}

static int allgather(BLOCKS, WORLD)
{
    return run(SHMCOLL_ALLGATHER, in, out, count, 0);
}

static int alltoall(BLOCKS, WORLD)
{
    return run(SHMCOLL_ALLTOALL, in, out, count, 0);
}

static int gather(BLOCKS, int root, WORLD)
{
    return run(SHMCOLL_GATHER, in, out, count, root);
}

static int scatter(BLOCKS, int root, WORLD)
{
    return run(SHMCOLL_SCATTER, in, out, count, root);
}

static int reduce_scatter_block(const void *in, void *out, int count, TYPE, OP, WORLD)
{
    return run(SHMCOLL_REDUCE_SCATTER_BLOCK, in, out, count, 0);
}

static const timing_library engine = {.Barrier = barrier,
                                      .Bcast = bcast,
                                      .Reduce = reduce,
                                      .Allreduce = allreduce,
                                      .Allgather = allgather,
                                      .Alltoall = alltoall,
                                      .Gather = gather,
                                      .Scatter = scatter,
                                      .Reduce_scatter_block = reduce_scatter_block};

/* ---- The team ---- */

static int exchange(void *context, const void *mine, void *all, size_t bytes)
{
    (void) context;
    return MPI_Allgather(mine, (int) bytes, MPI_BYTE, all, (int) bytes, MPI_BYTE, MPI_COMM_WORLD);
}

/* All ranks do this between the same two calls. One team serves every algorithm, so that none is
 * luckier than another in its pages. */
static void follow(const shmcoll_rules *rules)
{
    team->config.rules = *rules;
    shmcoll_selection_init(team);
}

/* With the user's settings, except those that would hide the built-in choice. */
static void make_team(void)
{
    const shmcoll_host host = {rank, size, .exchange = exchange};
    succeed(shmcoll_setting_set("SHMCOLL_TUNING_FILE", NULL));
    succeed(shmcoll_job_agree(&host));
    const shmcoll_status attached = shmcoll_node_attach(&host);
    succeed(attached < 0 ? attached : SHMCOLL_OK);
    const shmcoll_status status = shmcoll_team_create(&host, &team);
    if (status > 0)
        ranks_give_up(shmcoll_status_text(status));
    succeed(status);
    for (int op = 0; op < SHMCOLL_OPERATION_COUNT; op++)
        team->config.settings.value[op] = SHMCOLL_CHOICE_AUTO;
    follow(&(shmcoll_rules){0});
}

static int built_in(shmcoll_operation operation, uint32_t bytes)
{
    const shmcoll_call call = {team, .args.operation = operation,
                               .info = &shmcoll_operations[operation], .bytes = bytes,
                               .combiner.element_bytes = sizeof(double)};
    return shmcoll_select(&call);
}

/* ---- The contests ---- */

typedef struct {
    contest match;
    timed_op timed;
} entry;

static double time_row(const entry *timed, const contest_cell *cell, int row)
{
    const shmcoll_operation operation = timed->match.operation;
    const shmcoll_rule always = {
        .below = SHMCOLL_RULE_NO_END, .operation = operation, .algorithm = row};
    const uint64_t before = team->selection[operation].calls[row];

    follow(&(shmcoll_rules){.count = row != cell->built_in, .rule = {always}});
    const double time = timing_measure(&engine, timed->timed, cell->bytes).call_ns;
    /* A setting can bar an algorithm. The time is then another's, and 0 wins nothing. */
    return team->selection[operation].calls[row] > before ? time : 0;
}

/* The order is reversed in every other round, and rank 0's clock speaks for all. */
static void play_round(const entry *timed, contest_cell *cell, int round)
{
    double times[SHMCOLL_ALGORITHM_COUNT] = {0};
    if (rank == 0)
        printf("step %d %s %u\n", round + 1, shmcoll_operation_name(timed->match.operation),
               cell->bytes);
    fflush(stdout);
    for (int turn = 0; turn < SHMCOLL_ALGORITHM_COUNT; turn++) {
        const int row = round % 2 ? SHMCOLL_ALGORITHM_COUNT - 1 - turn : turn;
        if (row == cell->built_in || cell->standing[row])
            times[row] = time_row(timed, cell, row);
    }
    MPI_Bcast(times, SHMCOLL_ALGORITHM_COUNT, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    contest_record(&timed->match, cell, times);
}

/* A buffer with a block for each rank must fit in memory on hundreds of them. */
static uint32_t longest_block(shmcoll_operation operation, uint32_t most_bytes)
{
    enum { MOST_BLOCKS = 4 };
    const shmcoll_operation_info *shape = &shmcoll_operations[operation];
    if (size <= MOST_BLOCKS || !(shape->in.per_rank || shape->out.per_rank))
        return most_bytes;
    const uint32_t bytes = most_bytes * MOST_BLOCKS / (uint32_t) size;
    return bytes > sizeof(double) ? bytes : sizeof(double);
}

static int print_wins(const contest *match)
{
    contest_win wins[CONTEST_MOST_RULES];
    const int count = contest_wins(match, wins);
    for (const contest_win *win = wins; win < wins + count; win++)
        printf("rule %s %u %u %.2f %s\n", shmcoll_operation_name(match->operation), win->from,
               win->below, win->speedup, shmcoll_algorithms[win->algorithm].name);
    return count;
}

int main(int argc, char **argv)
{
    enum { MODE = 1, ROUNDS, MOST_BYTES, OPERATIONS };
    static entry entries[CONTEST_COUNT];

    ranks_begin("tune", &argc, &argv, &rank, &size);
    const int count = argc - OPERATIONS;
    const long rounds = count > 0 ? strtol(argv[ROUNDS], NULL, 10) : 0;
    const long most_bytes = count > 0 ? strtol(argv[MOST_BYTES], NULL, 10) : 0;
    if (count > CONTEST_COUNT || rounds < 1 || rounds > CONTEST_MOST_ROUNDS || most_bytes < 1 ||
        most_bytes > CONTEST_MOST_BYTES)
        ranks_give_up("this program is for shmcoll tune to launch");
    const bool single = ranks_time_singly(argv[MODE], &timing_linked);
    make_team();
    for (int i = 0; i < count; i++) {
        const int index = contest_find(argv[OPERATIONS + i]);
        if (index < 0)
            ranks_give_up("an operation is unknown; is this program as new as the command?");
        const shmcoll_operation operation = contest_operations[index].operation;
        entries[i].timed = contest_operations[index].timed;
        contest_begin(&entries[i].match, operation, (int) rounds,
                      longest_block(operation, (uint32_t) most_bytes), built_in);
    }
    if (rank == 0)
        printf("job %d %s\n", size, single ? "single" : "stream");

    /* Each round visits all open cells, so that a cell's rounds lie apart in time and one spell of
     * noise does not decide them all. */
    timing_begin((timing_method){.single = single, .root = -1});
    for (int round = 0; round < rounds; round++)
        for (entry *timed = entries; timed < entries + count; timed++)
            for (int i = 0; i < timed->match.cell_count; i++)
                if (contest_is_open(&timed->match.cells[i]))
                    play_round(timed, &timed->match.cells[i], round);
    timing_end();
    shmcoll_team_free(team);

    int rules = 0;
    for (int i = 0; i < count && rank == 0; i++)
        rules += print_wins(&entries[i].match);
    if (rank == 0)
        printf("done %d\n", rules);
    return MPI_Finalize();
}
