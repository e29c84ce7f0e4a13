/* The MPI program that `shmcoll tune` launches. MPI only starts the ranks and sets up the team; the
 * calls that are timed go to the engine that is linked in.
 *
 * usage: tune-ABI auto|single|stream|cycle ROUNDS MOST_BYTES OPERATION...
 *
 * Rank 0 prints:
 *   job RANKS MODE MPI'S NAME
 *   timing ROUND OPERATION BYTES                    before each measurement
 *   rule OPERATION FROM BELOW SPEEDUP ALGORITHM     for each win
 *   done RULES */
#include <stdio.h>
#include <stdlib.h>

#include "tools/cli/timing.h"
#include "tools/cli/trial.h"

static int rank, size;
static shmcoll_team *team;

/* ---- The team ---- */

static void require(shmcoll_status status)
{
    if (status == SHMCOLL_OK)
        return;
    fprintf(stderr, "tune: %s\n", status < 0 ? shmcoll_last_error() : shmcoll_status_text(status));
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

/* Four operations reach their fast path only through their own functions, not shmcoll_run. */
static void run_engine(const timing_side *side, const timing_call *call)
{
    static const shmcoll_reduction sum = {.op = SHMCOLL_SUM, .type = SHMCOLL_DOUBLE};
    const size_t count = (size_t) call->count, bytes = count * sizeof(double);
    (void) side;
    switch (call->op) {
    case SHMCOLL_BARRIER:
        require(shmcoll_barrier(team));
        break;
    case SHMCOLL_BCAST:
        require(shmcoll_bcast(team, call->out, bytes, NULL, call->root));
        break;
    case SHMCOLL_REDUCE:
        require(shmcoll_reduce(team, call->in, call->out, count, &sum, NULL, call->root));
        break;
    case SHMCOLL_ALLREDUCE:
        require(shmcoll_allreduce(team, call->in, call->out, count, &sum, NULL));
        break;
    default:
        require(
            shmcoll_run(team, &(shmcoll_collective){call->op, call->root, .in = {call->in, bytes},
                                                    .out = {call->out, bytes}, &sum}));
    }
}

static int exchange(void *context, const void *mine, void *all, size_t bytes)
{
    (void) context;
    return MPI_Allgather(mine, (int) bytes, MPI_BYTE, all, (int) bytes, MPI_BYTE, MPI_COMM_WORLD);
}

/* All ranks must change the rules between the same two calls. All algorithms are timed on one team,
 * so that none gains from better placed pages. */
static void set_rules(const shmcoll_rules *rules)
{
    team->config.rules = *rules;
    shmcoll_selection_init(team);
}

/* With the user's settings, except those that would hide the built-in choice. */
static void make_team(void)
{
    const shmcoll_host host = {rank, size, .exchange = exchange};
    require(shmcoll_setting_set("SHMCOLL_TUNING_FILE", NULL));
    require(shmcoll_job_agree(&host));
    const shmcoll_status attached = shmcoll_node_attach(&host);
    require(attached < 0 ? attached : SHMCOLL_OK);
    const shmcoll_status status = shmcoll_team_create(&host, &team);
    if (status > 0)
        timing_job_give_up(shmcoll_status_text(status));
    require(status);
    const shmcoll_neighbor below = {(rank + size - 1) % size, 0}, above = {(rank + 1) % size, 1};
    require(shmcoll_team_set_neighbors(team, (shmcoll_neighbor[]){below, above}, 2,
                                       (shmcoll_neighbor[]){{below.rank, 1}, {above.rank, 0}}, 2));
    for (int op = 0; op < SHMCOLL_OPERATION_COUNT; op++)
        team->config.settings.value[op] = SHMCOLL_CHOICE_AUTO;
    set_rules(&(shmcoll_rules){0});
}

static int built_in(shmcoll_operation operation, uint32_t bytes)
{
    const shmcoll_call call = {team, .args.operation = operation,
                               .info = &shmcoll_operations[operation], .bytes = bytes,
                               .combiner.element_bytes = sizeof(double)};
    return shmcoll_select(&call);
}

/* ---- The trials ---- */

/* 0, which wins nothing, if a setting made the engine run another algorithm. */
static double time_algorithm(shmcoll_operation operation, const trial_point *point, int algorithm)
{
    static const timing_side engine = {.run = run_engine};
    const shmcoll_rule always = {
        .below = SHMCOLL_RULE_NO_END, .operation = operation, .algorithm = algorithm};
    const uint64_t before = team->selection[operation].calls[algorithm];

    set_rules(&(shmcoll_rules){.count = algorithm != point->built_in, .rule = {always}});
    const double time = timing_measure(&engine, operation, point->bytes).call_ns;
    return team->selection[operation].calls[algorithm] > before ? time : 0;
}

/* The order is reversed in every other round, so that no algorithm always goes first. All ranks
 * record rank 0's times, so that they drop the same challengers. */
static void time_round(const tuning_trial *trial, trial_point *point, int round)
{
    double times[SHMCOLL_ALGORITHM_COUNT] = {0};
    if (rank == 0)
        printf("timing %d %s %u\n", round + 1, timed_name(trial->operation), point->bytes);
    fflush(stdout);
    for (int i = 0; i < SHMCOLL_ALGORITHM_COUNT; i++) {
        const int algorithm = round % 2 ? SHMCOLL_ALGORITHM_COUNT - 1 - i : i;
        if (algorithm == point->built_in || point->can_win[algorithm])
            times[algorithm] = time_algorithm(trial->operation, point, algorithm);
    }
    MPI_Bcast(times, SHMCOLL_ALGORITHM_COUNT, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    trial_record(trial, point, times);
}

/* Shortens the blocks of a buffer that has one for each rank, so that it fits in memory even with
 * hundreds of ranks. */
static uint32_t longest_block(shmcoll_operation operation, uint32_t most_bytes)
{
    enum { MOST_BLOCKS = 4 };
    const shmcoll_operation_info *shape = &shmcoll_operations[operation];
    if (size <= MOST_BLOCKS || shape->lengths == SHMCOLL_NEIGHBORS ||
        !(shape->in.per_rank || shape->out.per_rank))
        return most_bytes;
    return MAX(most_bytes * MOST_BLOCKS / (uint32_t) size, (uint32_t) sizeof(double));
}

/* Prints as many as a team has `room` for, and returns their number. */
static int print_wins(const tuning_trial *trial, int room)
{
    trial_win wins[TRIAL_MOST_RULES];
    const int found = trial_wins(trial, wins), count = MIN(found, room);
    if (count < found)
        fprintf(stderr, "tune: a team has room for %d rules, so %d for %s are left out\n",
                SHMCOLL_TEAM_MOST_RULES, found - count, timed_name(trial->operation));
    for (const trial_win *win = wins; win < wins + count; win++)
        printf("rule %s %u %u %.2f %s\n", timed_name(trial->operation), win->rule.from,
               win->rule.below, win->speedup, shmcoll_algorithms[win->rule.algorithm].name);
    return count;
}

int main(int argc, char **argv)
{
    enum { MODE = 1, ROUNDS, MOST_BYTES, OPERATIONS };
    static tuning_trial trials[SHMCOLL_OPERATION_COUNT];

    timing_job_init("tune", &argc, &argv, &rank, &size);
    const int count = argc - OPERATIONS;
    const long rounds = count > 0 ? strtol(argv[ROUNDS], NULL, 10) : 0;
    const long most_bytes = count > 0 ? strtol(argv[MOST_BYTES], NULL, 10) : 0;
    if (count > SHMCOLL_OPERATION_COUNT || rounds < 1 || rounds > TRIAL_MOST_ROUNDS ||
        most_bytes < 1 || most_bytes > TRIAL_MOST_BYTES)
        timing_job_give_up("this program is for shmcoll tune to launch");
    make_team();
    for (int i = 0; i < count; i++) {
        const shmcoll_operation operation =
            timed_operation(timing_job_operation(argv[OPERATIONS + i]));
        trial_begin(&trials[i], operation, (int) rounds,
                    longest_block(operation, (uint32_t) most_bytes), built_in);
    }

    /* Each round visits all open points, so that a point's rounds lie apart in time and one spell
     * of noise does not decide them all. */
    timing_job_begin(argv[MODE], false, &timing_linked);
    for (int round = 0; round < rounds; round++)
        for (tuning_trial *trial = trials; trial < trials + count; trial++)
            for (int i = 0; i < trial->point_count; i++)
                if (trial_is_open(&trial->points[i]))
                    time_round(trial, &trial->points[i], round);
    timing_end();
    shmcoll_team_free(team);

    int rules = 0;
    for (int i = 0; i < count && rank == 0; i++)
        rules += print_wins(&trials[i], SHMCOLL_TEAM_MOST_RULES - rules);
    if (rank == 0)
        printf("done %d\n", rules);
    return MPI_Finalize();
}
