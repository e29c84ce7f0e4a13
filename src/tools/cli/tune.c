/* shmcoll tune */
#include "tools/cli/tune.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/cli/child.h"
#include "tools/cli/save.h"

#define DEFAULT_FILE "shmcoll.tuning"

enum { DEFAULT_ROUNDS = 8, LEAST_ROUNDS = 4, DEFAULT_MOST_BYTES = 4 << 20 };

/* ---- The job's output ---- */

typedef struct {
    tune_run *run;
    int rounds;
    bool started, done;
    long round_shown;
    const char *operation_shown;
} reader;

/* Removes the next word, and gives the operation that it names; or -1. */
static int take_operation(char **line)
{
    const int index = contest_find(strsep(line, " "));
    return index < 0 || !*line ? -1 : (int) contest_operations[index].operation;
}

/* On a terminal one line is rewritten for each length. A log gets a line for each operation in the
 * first round, and one for each later round. */
static bool read_step(reader *state, char *line)
{
    if (!cli_take_prefix(&line, "step "))
        return false;
    const long round = strtol(line, &line, 10);
    const int operation = cli_take_prefix(&line, " ") ? take_operation(&line) : -1;
    if (operation < 0)
        return false;

    const char *name = shmcoll_operation_name((shmcoll_operation) operation);
    cli_erase_progress();
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "[round %ld/%d] timing %s, %s bytes", round, state->rounds, name, line);
    else if (round == 1 && name != state->operation_shown)
        fprintf(stderr, "[round 1/%d] timing %s\n", state->rounds, name);
    else if (round != state->round_shown)
        fprintf(stderr, "[round %ld/%d] timing the algorithms that can still win\n", round,
                state->rounds);
    state->round_shown = round;
    state->operation_shown = name;
    return true;
}

static bool read_rule(tune_run *run, char *line)
{
    const int operation = cli_take_prefix(&line, "rule ") ? take_operation(&line) : -1;
    if (operation < 0 || run->rule_count == CONTEST_COUNT * CONTEST_MOST_RULES)
        return false;
    contest_win win = {.from = (uint32_t) strtoul(line, &line, 10)};
    win.below = (uint32_t) strtoul(line, &line, 10);
    win.speedup = strtod(line, &line);
    cli_take_prefix(&line, " ");

    while (win.algorithm < SHMCOLL_ALGORITHM_COUNT &&
           strcmp(shmcoll_algorithms[win.algorithm].name, line) != 0)
        win.algorithm++;
    if (win.algorithm == SHMCOLL_ALGORITHM_COUNT)
        return false;
    run->rules[run->rule_count++] = (tune_rule){(shmcoll_operation) operation, win};
    return true;
}

/* The last line says how many rules there were, so that one lost on the way is noticed. */
static bool read_line(reader *state, char *line)
{
    if (!state->started)
        return state->started = cli_job_read_start(&state->run->job, &line);
    if (!cli_take_prefix(&line, "done "))
        return read_step(state, line) || read_rule(state->run, line);
    return state->done = strtol(line, NULL, 10) == state->run->rule_count;
}

static void launch(tune_run *run, int rounds, int most_bytes)
{
    cli_words command = cli_job_command(&run->job, "tune");
    cli_words_add(&command, cli_format("%d", rounds));
    cli_words_add(&command, cli_format("%d", most_bytes));
    for (shmcoll_operation operation = 0; operation <= SHMCOLL_EXSCAN; operation++)
        if (run->timed[operation])
            cli_words_add(&command, shmcoll_operation_name(operation));
    cli_child job;
    if (!cli_child_start(&job, command.word, NULL, true))
        cli_die("cannot run \"%s\": %s", command.word[0], strerror(errno));

    reader state = {.run = run, .rounds = rounds};
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, job.output) > 0;) {
        line[strcspn(line, "\r\n")] = '\0';
        char *copy = cli_format("%s", line); /* reading takes it apart */
        if (!read_line(&state, copy)) {
            cli_erase_progress();
            fprintf(stderr, "%s\n", line);
        }
        free(copy);
    }
    free(line);
    cli_erase_progress();
    cli_child_finish(&job);
    if (!state.done)
        cli_die("%s ended without the job's results; it must pass on the output unchanged",
                command.word[0]);
}

/* ---- The command ---- */

static const char *all_operations(void)
{
    const char *list = shmcoll_operation_name(contest_operations[0].operation);
    for (int i = 1; i < CONTEST_COUNT; i++)
        list = cli_format("%s,%s", list, shmcoll_operation_name(contest_operations[i].operation));
    return list;
}

static void choose_operations(tune_run *run, const char *list)
{
    for (char *rest = cli_format("%s", list); rest;) {
        const char *name = strsep(&rest, ",");
        const int index = contest_find(name);
        if (index < 0)
            cli_misused("--ops: \"%s\" is not one of %s", name, all_operations());
        run->timed[contest_operations[index].operation] = true;
    }
}

static void summarise(const tune_run *run, const char *path)
{
    if (run->rule_count == 0)
        fprintf(stderr, "On %d ranks nothing beat the built-in choices clearly.\n", run->job.ranks);
    else
        fprintf(stderr, "On %d ranks, %d rule%s the built-in choices.\n", run->job.ranks,
                run->rule_count, run->rule_count == 1 ? " beats" : "s beat");
    const char *whole = cli_is_replaced(path) ? realpath(path, NULL) : NULL;
    if (whole)
        fprintf(stderr, "To use the file, set SHMCOLL_TUNING_FILE to %s\n", whole);
}

static int tune(int argc, char **argv)
{
    static const struct option options[] = {CLI_JOB_OPTIONS,
                                            {"output", required_argument, NULL, 'o'},
                                            {"ops", required_argument, NULL, 'p'},
                                            {"longest", required_argument, NULL, 'l'},
                                            {"rounds", required_argument, NULL, 'r'},
                                            CLI_LAST_OPTIONS};
    tune_run run = {.job = CLI_JOB_DEFAULTS};
    const char *path = DEFAULT_FILE, *operations = all_operations();
    int rounds = DEFAULT_ROUNDS, most_bytes = DEFAULT_MOST_BYTES;

    for (int option; (option = cli_next_option(argc, argv, "n:o:", options)) != -1;) {
        if (option == 'o')
            path = optarg;
        else if (option == 'p')
            operations = optarg;
        else if (option == 'l')
            most_bytes = (int) cli_size("--longest", optarg, sizeof(double), CONTEST_MOST_BYTES);
        else if (option == 'r')
            rounds = (int) cli_number("--rounds", optarg, LEAST_ROUNDS, CONTEST_MOST_ROUNDS);
        else
            cli_job_take_option(&run.job, option);
    }
    cli_job_take_launcher(&run.job, argc, argv);
    choose_operations(&run, operations);
    tune_check_file(path);

    launch(&run, rounds, most_bytes);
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
        "  --ops LIST         default: barrier,bcast,reduce,allreduce,allgather,alltoall,\n"
        "                     gather,scatter,reduce_scatter_block\n"
        "  --longest SIZE     the longest message to time (default: 4M)\n"
        "  --rounds N         an algorithm gets a rule if it is 10% faster than the built-in\n"
        "                     choice in seven rounds of every eight (default: 8)\n"
        "  --mode MODE        single, stream or auto (default), as for bench\n"
        "  --abi NAME         as for bench\n\n"
        "LAUNCHER replaces the MPI's own mpiexec, as in: shmcoll tune srun -N 1 -n 64\n",
    .main = tune};
