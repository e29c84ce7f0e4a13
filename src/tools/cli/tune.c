/* shmcoll tune: launches tune_job.c, and collects the rules that its trials found. */
#include <stdlib.h>

#include "tools/cli/cli.h"

#define DEFAULT_OPS \
    "barrier,bcast,reduce,allreduce,allgather,gather,scatter,alltoall,reduce_scatter_block"
#define DEFAULT_FILE "shmcoll.tuning"

enum { DEFAULT_ROUNDS = 8, LEAST_ROUNDS = 4, DEFAULT_MOST_BYTES = 4 << 20 };

/* ---- The job, whose lines tune_job.c describes ---- */

/* A log gets a line for each operation in the first round, and one for each later round. */
static bool read_progress(const tune_run *run, char *line)
{
    const char *round = strsep(&line, " "), *name = strsep(&line, " ");
    if (!line)
        return false;
    const char *start = cli_format("[round %s/%d] timing", round, run->job.rounds);
    const char *subject = strcmp(round, "1") == 0 ? name : "the algorithms that can still win";
    cli_show_progress(cli_format("%s %s, %s bytes", start, name, line),
                      cli_format("%s %s", start, subject));
    return true;
}

static bool read_rule(tune_run *run, char *line)
{
    const timed_op op = timed_find(strsep(&line, " "));
    if (!line || op >= TIMED_NONBLOCKING || run->win_count == SHMCOLL_TEAM_MOST_RULES)
        return false;
    trial_win win = {.rule = {.from = (uint32_t) strtoul(line, &line, 10), .operation = op}};
    win.rule.below = (uint32_t) strtoul(line, &line, 10);
    win.speedup = strtod(line, &line);
    cli_take_prefix(&line, " ");
    for (; win.rule.algorithm < SHMCOLL_ALGORITHM_COUNT; win.rule.algorithm++)
        if (strcmp(shmcoll_algorithms[win.rule.algorithm].name, line) == 0) {
            run->wins[run->win_count++] = win;
            return true;
        }
    return false;
}

static bool read_line(void *context, char *line)
{
    tune_run *run = context;
    if (cli_take_prefix(&line, "timing "))
        return read_progress(run, line);
    if (cli_take_prefix(&line, "rule "))
        return read_rule(run, line);
    /* The last line says how many rules there were, so that one lost on the way is noticed. */
    if (cli_take_prefix(&line, "done "))
        return run->complete = strtol(line, NULL, 10) == run->win_count;
    return false;
}

static void launch(tune_run *run, int most_bytes)
{
    cli_words command = cli_job_command(&run->job);
    cli_words_add(&command, cli_format("%d", most_bytes));
    for (timed_op op = 0; op < TIMED_NONBLOCKING; op++)
        if (run->job.chosen[op])
            cli_words_add(&command, timed_name(op));
    cli_job_run(&run->job, command.word, read_line, run);
    if (!run->complete)
        cli_die("%s ended without the job's results; it must pass on the output unchanged",
                command.word[0]);
}

/* ---- The command ---- */

static void summarise(const tune_run *run, const char *path)
{
    if (run->win_count == 0)
        fprintf(stderr, "On %d ranks nothing beat the built-in choices clearly.\n", run->job.ranks);
    else
        fprintf(stderr, "On %d ranks, %d rule%s the built-in choices.\n", run->job.ranks,
                run->win_count, run->win_count == 1 ? " beats" : "s beat");
    const char *whole = cli_is_replaced(path) ? realpath(path, NULL) : NULL;
    if (whole)
        fprintf(stderr, "To use the file, set SHMCOLL_TUNING_FILE to %s\n", whole);
}

static int tune(int argc, char **argv)
{
    static const struct option options[] = {CLI_JOB_OPTIONS,
                                            {"output", required_argument, NULL, 'o'},
                                            {"longest", required_argument, NULL, 'l'},
                                            CLI_LAST_OPTIONS};
    tune_run run = {.job = {"tune", DEFAULT_OPS, DEFAULT_ROUNDS, LEAST_ROUNDS, TRIAL_MOST_ROUNDS,
                            CLI_JOB_DEFAULTS}};
    const char *path = DEFAULT_FILE;
    int most_bytes = DEFAULT_MOST_BYTES;

    for (int option; (option = cli_job_next_option(&run.job, argc, argv, "n:o:", options)) != -1;) {
        if (option == 'o')
            path = optarg;
        else
            most_bytes = (int) cli_size("--longest", optarg, sizeof(double), TRIAL_MOST_BYTES);
    }
    /* A rule holds for both forms of its operation. */
    for (timed_op op = TIMED_NONBLOCKING; op < TIMED_COUNT; op++)
        run.job.chosen[timed_operation(op)] |= run.job.chosen[op];
    tune_check_file(path);

    launch(&run, most_bytes);
    tune_update_file(&run, path);
    summarise(&run, path);
    return EXIT_SUCCESS;
}

const cli_command cli_tune = {
    .name = "tune",
    .arguments = "[OPTION]... [LAUNCHER [ARGUMENT]...]",
    .summary = "Time the algorithms on this machine, and write a file for SHMCOLL_TUNING_FILE",
    .details =
        "  -n, --ranks N      ranks on this node (default: one per core)\n"
        "  -o, --output FILE  default: " DEFAULT_FILE "; - is standard output. Its rules for\n"
        "                     other operations and other numbers of ranks are kept\n"
        "  --ops LIST         any of the operations below (default: those with equal blocks,\n"
        "                     except the scans and the neighbourhood collectives)\n"
        "  --longest SIZE     the longest message to time (default: 4M)\n"
        "  --rounds N         an algorithm gets a rule if it is 10% faster than the built-in\n"
        "                     choice in seven rounds of every eight (default: 8)\n"
        "  --mode MODE        single, stream, cycle or auto (default), as for bench\n"
        "  --abi NAME         as for bench\n\n"
        "LAUNCHER replaces the MPI's own mpiexec, as in: shmcoll tune srun -N 1 -n 64\n",
    .takes_operations = true,
    .main = tune};
