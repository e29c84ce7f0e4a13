/* Runs bench_job.c and reads what it and the library print. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/cli/bench.h"
#include "tools/cli/child.h"
#include "tools/cli/command.h"
#include "tools/cli/launch.h"

/* ---- The command line ---- */

static char **command_line(bench_run *run)
{
    cli_words line = cli_job_command(&run->job, "bench");
    cli_words_add(&line, cli_format("%d", run->rounds));
    for (const bench_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++) {
        cli_words_add(&line, timed_name(cell->op));
        cli_words_add(&line, cli_format("%" PRId64, cell->bytes));
    }
    return line.word;
}

/* ---- The job's output ---- */

typedef struct {
    bench_run *run;
    bench_round *rounds; /* of the cell under way */
    int rounds_done;     /* in all cells */
    bool reported;       /* the library was in the job */
} reader;

/* On a terminal one line is rewritten for each cell; a log gets a line for each operation. */
static void show_progress(const bench_run *run, int index)
{
    const bench_cell *cell = &run->cells[index];
    cli_erase_progress();
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "[%d/%d] timing %s, %" PRId64 " bytes", index + 1, run->cell_count,
                timed_name(cell->op), cell->bytes);
    else if (index == 0 || cell[-1].op != cell->op)
        fprintf(stderr, "[%d/%d] timing %s\n", index + 1, run->cell_count, timed_name(cell->op));
}

static int by_speedup(const void *left, const void *right)
{
    const bench_round *a = left, *b = right;
    const double difference = a->host_ns * b->shmcoll_ns - b->host_ns * a->shmcoll_ns;
    return (difference > 0) - (difference < 0);
}

static bool read_job(reader *state, char *line)
{
    if (state->run->mpi || !cli_job_read_start(&state->run->job, &line) ||
        !cli_take_prefix(&line, " "))
        return false;
    state->run->mpi = cli_format("%s", line);
    return true;
}

/* Whole rounds are ranked, not each side's times: a change in the machine between rounds then
 * moves both figures of a cell together. */
static bool read_round(reader *state, char *line)
{
    bench_run *run = state->run;
    const int index = state->rounds_done / run->rounds;
    if (index == run->cell_count || !cli_take_prefix(&line, "round "))
        return false;
    bench_round *round = &state->rounds[state->rounds_done % run->rounds];
    round->host_ns = strtod(line, &line);
    round->shmcoll_ns = strtod(line, &line);
    round->hop_ns = strtod(line, &line);
    if (line[0] || round->host_ns <= 0 || round->shmcoll_ns <= 0)
        return false;

    if (++state->rounds_done % run->rounds == 0) {
        qsort(state->rounds, run->rounds, sizeof *round, by_speedup);
        run->cells[index].median = state->rounds[(run->rounds - 1) / 2];
        if (index + 1 < run->cell_count)
            show_progress(run, index + 1);
    }
    return true;
}

/* The library's lines before the last round are warnings, and those after it are the report. */
static bool read_report(reader *state, char *line)
{
    if (!cli_take_prefix(&line, "shmcoll: "))
        return false;
    const char *counts = strstr(line, " shm=");
    if (!counts)
        return state->rounds_done == state->run->cell_count * state->run->rounds;

    state->reported = true;
    const char *name = cli_format("%.*s", (int) (counts - line), line);
    const timed_op op =
        strcmp(name, "reduce_scatter_block") == 0 ? TIMED_REDUCE_SCATTER : timed_find(name);
    if (op != TIMED_COUNT)
        state->run->report[op] = cli_format("%s", counts + 1);
    return true;
}

void bench_launch(bench_run *run)
{
    setenv("SHMCOLL_REPORT", "1", 1);
    unsetenv("SHMCOLL_REPORT_FILE");
    char **command = cli_launch_prepare(command_line(run));
    cli_child job;
    if (!cli_child_start(&job, command, NULL, true))
        cli_die("cannot run \"%s\": %s", command[0], strerror(errno));
    unsetenv("LD_PRELOAD");
    show_progress(run, 0);

    reader state = {.run = run, .rounds = cli_allocated(calloc(run->rounds, sizeof(bench_round)))};
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, job.output) > 0;) {
        line[strcspn(line, "\r\n")] = '\0';
        if (read_job(&state, line) || read_round(&state, line) || read_report(&state, line))
            continue;
        cli_erase_progress();
        fprintf(stderr, "%s\n", line);
    }
    free(line);
    free(state.rounds);
    cli_erase_progress();

    cli_child_finish(&job);
    if (!run->mpi || state.rounds_done < run->cell_count * run->rounds)
        cli_die("%s ended without the job's figures; it must pass on the output unchanged",
                command[0]);
    if (!state.reported)
        cli_die("the library was not active in the job, so there is nothing to compare");
}

const char *bench_left_to_host(const bench_run *run, timed_op op)
{
    const char *counts = run->report[op];
    if (!counts)
        return "the library does not take it over";
    return strncmp(counts, "shm=0 ", strlen("shm=0 ")) == 0 ? counts : NULL;
}
