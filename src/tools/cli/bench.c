/* shmcoll bench: launches bench_job.c with the library preloaded, and collects its figures. */
#include <inttypes.h>
#include <stdlib.h>

#include "tools/cli/cli.h"

#define DEFAULT_OPS "barrier,bcast,reduce,allreduce"
#define DEFAULT_SIZES "8,64,512,4K,32K,256K,2M"

enum { DEFAULT_ROUNDS = 5, MOST_ROUNDS = 1000, MOST_BYTES = 1 << 30 };

/* ---- What to time ---- */

static int64_t parse_bytes(const char *text)
{
    const int64_t bytes = cli_size("--sizes", text, sizeof(double), MOST_BYTES);
    if (bytes % sizeof(double) != 0)
        cli_misused("--sizes: \"%s\" is not a multiple of 8, the size of a double", text);
    return bytes;
}

/* Keeps the points of `op`, which are the last ones so far, sorted and distinct. */
static void add_point(bench_run *run, timed_op op, int64_t bytes)
{
    int at = run->point_count;
    for (; at > 0 && run->points[at - 1].op == op && run->points[at - 1].bytes >= bytes; at--)
        if (run->points[at - 1].bytes == bytes)
            return;
    run->points = cli_allocated(realloc(run->points, (run->point_count + 1) * sizeof *run->points));
    memmove(&run->points[at + 1], &run->points[at],
            (run->point_count++ - at) * sizeof *run->points);
    run->points[at] = (bench_point){.op = op, .bytes = bytes};
}

static void add_points(bench_run *run, timed_op op, const char *sizes)
{
    for (char *rest = cli_format("%s", sizes); rest;) {
        const int64_t bytes = parse_bytes(strsep(&rest, ","));
        add_point(run, op, timed_operation(op) == SHMCOLL_BARRIER ? 0 : bytes);
    }
    run->left_to_host[op] = "the library does not take it over"; /* unless its report says more */
}

/* ---- The job ---- */

typedef struct {
    bench_run *run;
    bench_round rounds[MOST_ROUNDS]; /* of the point under way */
    int rounds_done;                 /* of all points */
    bool reported;                   /* the library was in the job */
} reader;

static void show_progress(const bench_run *run, int index)
{
    const bench_point *point = &run->points[index];
    const char *summary =
        cli_format("[%d/%d] timing %s", index + 1, run->point_count, timed_name(point->op));
    cli_show_progress(cli_format("%s, %" PRId64 " bytes", summary, point->bytes),
                      index == 0 || point[-1].op != point->op ? summary : NULL);
}

static int by_speedup(const void *left, const void *right)
{
    const bench_round *a = left, *b = right;
    const double difference = a->host_ns * b->shmcoll_ns - b->host_ns * a->shmcoll_ns;
    return (difference > 0) - (difference < 0);
}

/* Whole rounds are ranked, not each side's times: a change in the machine between rounds then
 * moves both figures of a point together. */
static bool read_round(reader *state, char *line)
{
    bench_run *run = state->run;
    const int index = state->rounds_done / run->job.rounds;
    if (index == run->point_count || !cli_take_prefix(&line, "round "))
        return false;
    bench_round *round = &state->rounds[state->rounds_done % run->job.rounds];
    round->host_ns = strtod(line, &line);
    round->shmcoll_ns = strtod(line, &line);
    round->hop_ns = strtod(line, &line);
    if (line[0] || round->host_ns <= 0 || round->shmcoll_ns <= 0)
        return false;

    if (++state->rounds_done % run->job.rounds == 0) {
        qsort(state->rounds, run->job.rounds, sizeof *round, by_speedup);
        run->points[index].median = state->rounds[(run->job.rounds - 1) / 2];
        if (index + 1 < run->point_count)
            show_progress(run, index + 1);
    }
    return true;
}

/* The library's lines before the last round are warnings, and those after it are the report. */
static bool read_line(void *context, char *line)
{
    reader *state = context;
    if (!cli_take_prefix(&line, "shmcoll: "))
        return read_round(state, line);
    char *counts = strstr(line, " shm=");
    if (!counts)
        return state->rounds_done == state->run->point_count * state->run->job.rounds;

    *counts++ = '\0';
    state->reported = true;
    const timed_op op = timed_find(line);
    if (op != TIMED_COUNT)
        state->run->left_to_host[op] =
            cli_take_prefix(&counts, "shm=0 ") ? cli_format("shm=0 %s", counts) : NULL;
    return true;
}

static void launch(bench_run *run)
{
    cli_words line = cli_job_command(&run->job);
    cli_words_add(&line, run->alloc_mem ? "alloc_mem" : "malloc");
    for (int i = 0; i < run->point_count; i++) {
        cli_words_add(&line, timed_name(run->points[i].op));
        cli_words_add(&line, cli_format("%" PRId64, run->points[i].bytes));
    }
    setenv("SHMCOLL_REPORT_FILE", "-", 1);
    setenv("SHMCOLL_REPORT_FORMAT", "text", 1);
    setenv("SHMCOLL_REPORT_TIMES", "0", 1);
    char **command = cli_preload(line.word);

    reader state = {.run = run};
    show_progress(run, 0);
    cli_job_run(&run->job, command, read_line, &state);
    if (state.rounds_done < run->point_count * run->job.rounds)
        cli_die("%s ended without the job's figures; it must pass on the output unchanged",
                command[0]);
    if (!state.reported)
        cli_die("the library was not active in the job, so there is nothing to compare");
}

/* ---- The command ---- */

/* The text is made first, so that a writer that fails leaves an older file as it was. */
static void save(const bench_run *run, void (*writer)(const bench_run *, FILE *), const char *path)
{
    char *text;
    size_t length;
    FILE *draft = cli_allocated(open_memstream(&text, &length));
    writer(run, draft);
    if (fclose(draft) != 0)
        cli_die("out of memory");
    cli_save(path, text, length);
    free(text);
}

static int bench(int argc, char **argv)
{
    static const struct option options[] = {CLI_JOB_OPTIONS,
                                            {"sizes", required_argument, NULL, 's'},
                                            {"memory", required_argument, NULL, 'm'},
                                            {"csv", required_argument, NULL, 'c'},
                                            {"plot", required_argument, NULL, 'p'},
                                            CLI_LAST_OPTIONS};
    bench_run run = {
        .job = {"bench", DEFAULT_OPS, DEFAULT_ROUNDS, 1, MOST_ROUNDS, CLI_JOB_DEFAULTS}};
    const char *sizes = DEFAULT_SIZES, *csv = NULL, *plot = NULL, *memory = "malloc";

    for (int option; (option = cli_job_next_option(&run.job, argc, argv, "n:", options)) != -1;)
        *(option == 's' ? &sizes : option == 'c' ? &csv : option == 'p' ? &plot : &memory) = optarg;
    run.alloc_mem = cli_choice("--memory", memory, "malloc alloc_mem");
    if (csv && plot && strcmp(csv, plot) == 0)
        cli_misused("--csv and --plot need different files");
    for (timed_op op = 0; op < TIMED_COUNT; op++)
        if (run.job.chosen[op])
            add_points(&run, op, sizes);
    cli_check_writable(csv);
    cli_check_writable(plot);

    launch(&run);
    if (!cli_is_stdout(csv) && !cli_is_stdout(plot))
        save(&run, bench_write_table, "-");
    if (csv)
        save(&run, bench_write_csv, csv);
    if (plot)
        bench_save_plot(&run, plot);
    return EXIT_SUCCESS;
}

const cli_command cli_bench = {
    .name = "bench",
    .arguments = "[OPTION]... [LAUNCHER [ARGUMENT]...]",
    .summary = "Time the MPI's collectives against shmcoll's, in turns, in one job",
    .details = "  -n, --ranks N  ranks on this node (default: one per core)\n"
               "  --ops LIST     any of the operations below (default: " DEFAULT_OPS ")\n"
               "  --sizes LIST   bytes per rank, multiples of 8 (default: " DEFAULT_SIZES ")\n"
               "  --mode MODE    single: the latency of one call that all ranks enter together\n"
               "                 stream: the mean time of back-to-back calls\n"
               "                 cycle: as stream, with writing the input and reading the output\n"
               "                 auto (default): single if every rank has a CPU\n"
               "  --memory KIND  malloc (default), or alloc_mem for buffers that shmcoll shares\n"
               "  --rounds N     turns for each side; the median round is shown (default: 5)\n"
               "  --csv FILE     also write the figures as CSV; - is standard output\n"
               "  --plot FILE    also draw them as SVG, with gnuplot; - is standard output\n"
               "  --abi NAME     use another of the back ends that \"shmcoll info\" lists; needs "
               "LAUNCHER\n\n"
               "LAUNCHER replaces the MPI's own mpiexec, as in: shmcoll bench srun -N 1 -n 64\n",
    .takes_operations = true,
    .main = bench};
