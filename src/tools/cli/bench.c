/* shmcoll bench */
#include "tools/cli/bench.h"

#include <stdlib.h>

#include "tools/cli/command.h"
#include "tools/cli/save.h"

#define DEFAULT_OPS "barrier,bcast,reduce,allreduce"
#define DEFAULT_SIZES "8,64,512,4K,32K,256K,2M"

enum { DEFAULT_ROUNDS = 5, MOST_ROUNDS = 1000, MOST_BYTES = 1 << 30 };

typedef void bench_writer(const bench_run *run, FILE *out);

static timed_op parse_op(const char *name)
{
    const timed_op op = timed_find(name);
    if (op != TIMED_COUNT)
        return op;
    const char *known = timed_name(0);
    for (timed_op other = 1; other < TIMED_COUNT; other++)
        known = cli_format("%s, %s", known, timed_name(other));
    cli_misused("--ops: \"%s\" is not one of %s", name, known);
}

static int64_t parse_bytes(const char *text)
{
    const int64_t bytes = cli_size("--sizes", text, sizeof(double), MOST_BYTES);
    if (bytes % sizeof(double) != 0)
        cli_misused("--sizes: \"%s\" is not a multiple of 8, the size of a double", text);
    return bytes;
}

static int by_op_and_size(const void *left, const void *right)
{
    const bench_cell *a = left, *b = right;
    return a->op != b->op ? (int) a->op - (int) b->op : (int) (a->bytes - b->bytes);
}

static void add_cell(bench_run *run, timed_op op, int64_t bytes)
{
    const bench_cell cell = {.op = op, .bytes = op == TIMED_BARRIER ? 0 : bytes};
    for (int i = 0; i < run->cell_count; i++)
        if (by_op_and_size(&run->cells[i], &cell) == 0)
            return;
    run->cells = cli_allocated(realloc(run->cells, (run->cell_count + 1) * sizeof cell));
    run->cells[run->cell_count++] = cell;
    qsort(run->cells, run->cell_count, sizeof cell, by_op_and_size);
}

static void add_cells(bench_run *run, const char *ops, const char *sizes)
{
    for (char *names = cli_format("%s", ops); names;) {
        const timed_op op = parse_op(strsep(&names, ","));
        for (char *rest = cli_format("%s", sizes); rest;)
            add_cell(run, op, parse_bytes(strsep(&rest, ",")));
    }
}

/* The text is made first, so that a writer that fails leaves an older file as it was. */
static void save(const bench_run *run, bench_writer *writer, const char *path)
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
                                            {"ops", required_argument, NULL, 'o'},
                                            {"sizes", required_argument, NULL, 's'},
                                            {"rounds", required_argument, NULL, 'r'},
                                            {"csv", required_argument, NULL, 'c'},
                                            {"plot", required_argument, NULL, 'p'},
                                            CLI_LAST_OPTIONS};
    bench_run run = {.job = CLI_JOB_DEFAULTS, .rounds = DEFAULT_ROUNDS};
    const char *ops = DEFAULT_OPS, *sizes = DEFAULT_SIZES, *csv = NULL, *plot = NULL;

    for (int option; (option = cli_next_option(argc, argv, "n:", options)) != -1;) {
        if (option == 'o')
            ops = optarg;
        else if (option == 's')
            sizes = optarg;
        else if (option == 'r')
            run.rounds = (int) cli_number("--rounds", optarg, 1, MOST_ROUNDS);
        else if (option == 'c')
            csv = optarg;
        else if (option == 'p')
            plot = optarg;
        else
            cli_job_take_option(&run.job, option);
    }
    cli_job_take_launcher(&run.job, argc, argv);
    if (csv && plot && strcmp(csv, plot) == 0)
        cli_misused("--csv and --plot need different files");
    add_cells(&run, ops, sizes);
    cli_check_writable(csv);
    cli_check_writable(plot);

    bench_launch(&run);
    if (!cli_is_stdout(csv) && !cli_is_stdout(plot))
        save(&run, bench_write_table, "-");
    if (csv)
        save(&run, bench_write_csv, csv);
    if (plot)
        save(&run, bench_write_plot, plot);
    return EXIT_SUCCESS;
}

const cli_command cli_bench = {
    .name = "bench",
    .arguments = "[OPTION]... [LAUNCHER [ARGUMENT]...]",
    .summary = "Time the MPI's collectives against shmcoll's, in turns, in one job",
    .details = "  -n, --ranks N  ranks on this node (default: one per core)\n"
               "  --ops LIST     default: " DEFAULT_OPS "; also allgather, alltoall,\n"
               "                 gather, scatter, reduce_scatter, ibcast, iallreduce\n"
               "  --sizes LIST   bytes per rank, multiples of 8 (default: " DEFAULT_SIZES ")\n"
               "  --mode MODE    single: the latency of one call that all ranks enter together\n"
               "                 stream: the mean time of back-to-back calls\n"
               "                 auto (default): single if every rank has a CPU\n"
               "  --rounds N     turns for each side; the median round is shown (default: 5)\n"
               "  --csv FILE     also write the figures as CSV; - is standard output\n"
               "  --plot FILE    also draw them as SVG, with gnuplot; - is standard output\n"
               "  --abi NAME     use another of the back ends that \"shmcoll info\" lists; needs "
               "LAUNCHER\n\n"
               "LAUNCHER replaces the MPI's own mpiexec, as in: shmcoll bench srun -N 1 -n 64\n",
    .main = bench};
