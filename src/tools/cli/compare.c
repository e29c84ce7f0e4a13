/* shmcoll compare: runs the user's job with the library turned off and on, in turns, and reads its
 * times from the library's report. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/cli/cli.h"

#define REPORT_START "{\"shmcoll_report\":"

enum { DEFAULT_RUNS = NOISE_ENOUGH_RUNS, KEPT_LINES = 20 };

/* ---- The file for the reports ---- */

/* It has a folder of its own. A rank on another node finds none, and prints its report instead. */
static char *folder, *reports;

static void remove_reports(void)
{
    unlink(reports);
    rmdir(folder);
}

static void on_signal(int number)
{
    remove_reports();
    raise(number);
}

static void ask_for_reports(void)
{
    const char *temporary = getenv("TMPDIR");
    char *made = cli_format("%s/shmcoll-XXXXXX", temporary && temporary[0] ? temporary : "/tmp");
    if (!mkdtemp(made) || !(folder = realpath(made, NULL)))
        cli_die("cannot make the folder %s: %s", made, strerror(errno));
    reports = cli_format("%s/report", folder);
    atexit(remove_reports);
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, SIGPIPE, 0}; *number;
         number++) {
        struct sigaction inherited;
        if (sigaction(*number, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaction(*number,
                      &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESETHAND}, NULL);
    }

    const char *pattern = "";
    for (const char *c = reports; *c; c++)
        pattern = cli_format("%s%s%c", pattern, *c == '%' ? "%" : "", *c);
    setenv("SHMCOLL_REPORT_FILE", pattern, 1);
    setenv("SHMCOLL_REPORT_FORMAT", "json", 1);
    setenv("SHMCOLL_REPORT_TIMES", "1", 1);
}

/* ---- One run ---- */

/* The sums over a run's reports, of which a script with several jobs has several. */
typedef struct {
    int reports, enabled;
    double collectives, waiting, shm_calls, host_calls;
} run_totals;

/* The number after `key`, which is the whole job's where it first occurs; 0 if there is none. */
static double member(const char *report, const char *key, bool has_spread)
{
    const char *at = strstr(report, cli_format("\"%s\":", key));
    if (at && has_spread)
        at = strstr(at, "\"mean\":");
    return at ? strtod(strchr(at, ':') + 1, NULL) : 0;
}

/* A launcher may have put a label in front. */
static bool read_report(run_totals *totals, const char *line)
{
    const char *report = strstr(line, REPORT_START);
    if (!report)
        return false;
    totals->reports++;
    totals->enabled += strstr(report, "\"enabled\":true") != NULL;
    totals->collectives += member(report, "seconds", true);
    totals->waiting += member(report, "waiting_seconds", true);
    totals->shm_calls += member(report, "shm_calls", false);
    totals->host_calls += member(report, "host_calls", false);
    return true;
}

static void read_report_file(run_totals *totals)
{
    FILE *file = fopen(reports, "r");
    char *line = NULL;
    size_t capacity = 0;
    while (file && getline(&line, &capacity, file) > 0)
        read_report(totals, line);
    free(line);
    if (file)
        fclose(file);
    unlink(reports);
}

/* Only a file can be read again for each run. */
static FILE *rewound_input(void)
{
    static off_t start = -1;
    struct stat input;
    if (fstat(STDIN_FILENO, &input) != 0 || !S_ISREG(input.st_mode))
        return NULL;
    start = start < 0 ? lseek(STDIN_FILENO, 0, SEEK_CUR) : lseek(STDIN_FILENO, start, SEEK_SET);
    return stdin;
}

/* Returns the seconds that it took. The end of its output is shown if it fails. */
static double run_job(char **command, const char *side, run_totals *totals)
{
    char *kept[KEPT_LINES] = {NULL};
    uint64_t lines = 0;
    cli_child child;
    const uint64_t start = shmcoll_now_ns();
    if (!cli_child_start(&child, command, rewound_input(), true)) {
        const int error = errno;
        cli_erase_progress();
        cli_die("cannot run \"%s\": %s", command[0], strerror(error));
    }
    for (const char *line; (line = cli_child_line(&child));) {
        if (read_report(totals, line))
            continue;
        free(kept[lines % KEPT_LINES]);
        kept[lines++ % KEPT_LINES] = cli_format("%s", line);
    }
    const char *failure = cli_child_wait(&child);
    const double seconds = (double) (shmcoll_now_ns() - start) / 1e9;
    read_report_file(totals);

    if (failure || totals->reports == 0)
        cli_erase_progress();
    for (uint64_t i = lines; i < lines + KEPT_LINES; i++) {
        if (kept[i % KEPT_LINES] && (failure || totals->reports == 0))
            fprintf(stderr, "%s\n", kept[i % KEPT_LINES]);
        free(kept[i % KEPT_LINES]);
    }
    if (failure)
        cli_die("%s, in a run %s", failure, side);
    if (totals->reports == 0)
        cli_die("the job wrote no report, so the library was not active in it. It must be linked "
                "dynamically to an MPI that \"shmcoll info\" lists, and call MPI_Finalize");
    return seconds;
}

static void measure(compare_result *result, char **command, compare_side side, int run)
{
    run_totals totals = {0};
    setenv("SHMCOLL_ENABLE", side == COMPARE_WITH ? "1" : "0", 1);
    result->seconds[COMPARE_WHOLE][side][run] = run_job(command, compare_side_names[side], &totals);
    if (totals.enabled != (side == COMPARE_WITH ? totals.reports : 0))
        cli_die("the command sets SHMCOLL_ENABLE itself, so both sides would be the same");
    result->seconds[COMPARE_COLLECTIVES][side][run] = totals.collectives;
    if (side == COMPARE_WITH) {
        result->waiting[run] = totals.waiting;
        result->shm_calls = totals.shm_calls;
        result->host_calls = totals.host_calls;
    }
}

/* ---- The command ---- */

/* The order is ABBA, so that a drift of the machine's speed falls on both sides alike. */
static void measure_all(compare_result *result, char **command)
{
    const uint64_t start = shmcoll_now_ns();
    for (int done = 0; done < 2 * result->runs; done++) {
        const compare_side side = (compare_side) ((done + done / 2) % 2);
        const char *status =
            cli_format("[%d/%d] running %s", done + 1, 2 * result->runs, compare_side_names[side]);
        if (done > 0)
            status = cli_format("%s; about %.0f s to go", status,
                                (double) (shmcoll_now_ns() - start) / 1e9 / done *
                                    (2 * result->runs - done));
        cli_show_progress(status, status);
        measure(result, command, side, done / 2);
    }
    cli_erase_progress();
}

static int compare(int argc, char **argv)
{
    static const struct option options[] = {{"runs", required_argument, NULL, 'r'},
                                            {"plot", required_argument, NULL, 'p'},
                                            {"built-in", no_argument, NULL, 'b'},
                                            CLI_LAST_OPTIONS};
    static compare_result result = {.runs = DEFAULT_RUNS};
    const char *plot = NULL;
    bool built_in = false;
    for (int option; (option = cli_next_option(argc, argv, "", options)) != -1;) {
        if (option == 'r')
            result.runs = (int) cli_number("--runs", optarg, 1, NOISE_MOST_RUNS);
        else if (option == 'p')
            plot = optarg;
        else
            built_in = true;
    }
    if (optind == argc)
        cli_misused("there is no command to run");
    cli_check_writable(plot);

    result.command = argv + optind;
    ask_for_reports();
    setenv("SHMCOLL_ENABLE", "1", 1); /* so that it is among the variables passed on */
    measure_all(&result, built_in ? result.command : cli_preload(result.command));
    compare_write_table(&result, cli_is_stdout(plot) ? stderr : stdout);
    if (plot)
        compare_save_plot(&result, plot);
    return EXIT_SUCCESS;
}

const cli_command cli_compare = {
    .name = "compare",
    .arguments = "[OPTION]... COMMAND [ARGUMENT]...",
    .summary = "Time your own job with and without the library, in turns",
    .details =
        "  --runs N     runs on each side (default: 5)\n"
        "  --plot FILE  also draw the runs as SVG, with gnuplot; - is standard output\n"
        "  --built-in   preload nothing, for an MPICH with shmcoll inside\n\n"
        "As in: shmcoll compare mpiexec -n 8 ./app\n"
        "COMMAND runs 2N times, so it must be safe to repeat. Its output is shown only if it\n"
        "fails. It gets standard input only if that is a file, as with \"< input\".\n",
    .main = compare};
