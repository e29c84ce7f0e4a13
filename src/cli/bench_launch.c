/* Runs bench_job.c and reads what it and the library print. */
#include <errno.h>
#include <hwloc.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/bench.h"
#include "cli/child.h"
#include "cli/command.h"
#include "cli/home.h"
#include "cli/launch.h"
#include "shm/cpus.h"

/* ---- The command line ---- */

typedef struct {
    int usable;
    bool narrowed; /* by taskset or the like, which a launcher's binding would undo */
} core_count;

static core_count count_cores(void)
{
    hwloc_topology_t machine;
    hwloc_cpuset_t mine = cli_allocated(hwloc_bitmap_alloc());
    if (hwloc_topology_init(&machine) != 0 || hwloc_topology_load(machine) != 0 ||
        hwloc_get_cpubind(machine, mine, 0) != 0)
        cli_die("cannot count the cores: %s; name a launcher", strerror(errno));

    core_count cores = {
        .narrowed = !hwloc_bitmap_isincluded(hwloc_topology_get_topology_cpuset(machine), mine)};
    const int depth = hwloc_get_type_or_below_depth(machine, HWLOC_OBJ_CORE);
    for (hwloc_obj_t core = NULL;
         (core = hwloc_get_next_obj_covering_cpuset_by_depth(machine, mine, depth, core));)
        cores.usable++;
    if (cores.usable > shmcoll_cpus_usable())
        cores.usable = shmcoll_cpus_usable();
    hwloc_bitmap_free(mine);
    hwloc_topology_destroy(machine);
    return cores;
}

static void add_own_launcher(cli_words *line, bench_run *run)
{
    if (strcmp(run->abi, CLI_MPI_ABI) != 0 || !CLI_MPIEXEC[0])
        cli_misused("no launcher is known for %s; name one, as in: shmcoll bench --abi %s "
                    "mpiexec -n 2",
                    run->abi, run->abi);
    const core_count cores = count_cores();
    if (run->ranks == 0)
        run->ranks = cores.usable < 2 ? 2 : cores.usable;
    /* The job sees its ranks' bindings, but not a quota. */
    if (run->ranks > shmcoll_cpus_usable() && strcmp(run->mode, "auto") == 0)
        run->mode = "stream";

    char *launcher = cli_format("%s", CLI_MPIEXEC);
    for (const char *word = strtok(launcher, " "); word; word = strtok(NULL, " "))
        cli_words_add(line, word);
    const bool crowded = run->ranks > cores.usable;
    if (crowded && strcmp(run->abi, "openmpi") == 0)
        cli_words_add(line, "--oversubscribe");
    cli_words_add(line, "--bind-to");
    cli_words_add(line, crowded || cores.narrowed ? "none" : "core");
    cli_words_add(line, "-n");
    cli_words_add(line, cli_format("%d", run->ranks));
}

static char **command_line(bench_run *run)
{
    const char *program = cli_format("%s/bench-%s", cli_home_find().programs, run->abi);
    if (access(program, X_OK) != 0)
        cli_die("cannot run %s: %s (was shmcoll built with an MPI of that ABI?)", program,
                strerror(errno));

    cli_words line = {0};
    if (!run->launcher)
        add_own_launcher(&line, run);
    for (char **word = run->launcher; word && *word; word++)
        cli_words_add(&line, *word);
    cli_words_add(&line, program);
    cli_words_add(&line, run->mode);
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

static void erase_progress(void)
{
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

/* On a terminal one line is rewritten for each cell; a log gets a line for each operation. */
static void show_progress(const bench_run *run, int index)
{
    const bench_cell *cell = &run->cells[index];
    erase_progress();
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

static bool take_prefix(char **text, const char *prefix)
{
    const bool present = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += present ? strlen(prefix) : 0;
    return present;
}

static bool read_job(reader *state, char *line)
{
    if (state->run->mpi || !take_prefix(&line, "job "))
        return false;
    state->run->ranks = (int) strtol(line, &line, 10);
    if (take_prefix(&line, " single "))
        state->run->mode = "single";
    else if (take_prefix(&line, " stream "))
        state->run->mode = "stream";
    else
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
    if (index == run->cell_count || !take_prefix(&line, "round "))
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
    if (!take_prefix(&line, "shmcoll: "))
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
        erase_progress();
        fprintf(stderr, "%s\n", line);
    }
    free(line);
    free(state.rounds);
    erase_progress();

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
