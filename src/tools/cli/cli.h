/* What the subcommands of the shmcoll command share. A subcommand is a file that defines a
 * cli_command, and a row of the table in main.c. */
#ifndef SHMCOLL_TOOLS_CLI_CLI_H
#define SHMCOLL_TOOLS_CLI_CLI_H

#include <getopt.h>
#include <stdio.h>
#include <sys/types.h>

#include "tools/cli/noise.h"
#include "tools/cli/trial.h"
#include "topo/machine.h"

/* ---- Subcommands, options and messages: command.c ---- */

enum { CLI_EXIT_USAGE = 2 };

typedef struct {
    const char *name;
    const char *arguments; /* for the usage line */
    const char *summary;   /* one line */
    const char *details;   /* the rest of --help */
    bool takes_operations;
    /* argv[0] is the subcommand's name. Returns the exit status. */
    int (*main)(int argc, char **argv);
} cli_command;

extern const cli_command cli_run, cli_compare, cli_info, cli_tree, cli_bench, cli_tune;

#define CLI_EXPLAIN_SUMMARY "Name the algorithm for a call, and count what it costs"

/* For atexit. Ends the process with a failure if standard output could not be written. */
void cli_check_output(void);

/* Runs a subcommand; from then on the messages below refer to it. */
int cli_enter(const cli_command *command, int argc, char **argv);

/* Every table of options ends with these rows. */
/* clang-format off */
#define CLI_LAST_OPTIONS {"help", no_argument, NULL, 'h'}, {NULL, 0, NULL, 0}
/* clang-format on */

/* getopt_long, which here stops at the first word that is no option. `letters` are the short
 * options. Exits on --help and on a mistake. */
int cli_next_option(int argc, char **argv, const char *letters, const struct option *options);

/* An option's value, written like a setting's. These exit on a mistake. A choice gives its
 * position in `choices`, which are separated by spaces. */
int64_t cli_number(const char *option, const char *text, int64_t least, int64_t most);
int64_t cli_size(const char *option, const char *text, int64_t least, int64_t most);
int cli_choice(const char *option, const char *text, const char *choices);
timed_op cli_operation(const char *option, const char *text);

/* Both print a message and exit: with CLI_EXIT_USAGE, and with EXIT_FAILURE. */
_Noreturn void cli_misused(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void cli_die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A terminal shows `status` on a line that is rewritten. Anything else gets `summary`, unless that
 * is NULL or the same as the last one. */
void cli_show_progress(const char *status, const char *summary);
void cli_erase_progress(void);

/* Returns what an allocation gave, or exits if it failed. */
void *cli_allocated(void *memory) __attribute__((returns_nonnull));

/* A new string. The command is short-lived, so callers need not free it. */
char *cli_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* A command line under construction. All zero is an empty one; any other ends with NULL. */
typedef struct {
    char **word;
    int count;
} cli_words;

/* Does not copy the word. */
void cli_words_add(cli_words *words, const char *word);

/* Removes `prefix` if the text starts with it. */
bool cli_take_prefix(char **text, const char *prefix);

/* ---- The command's own files: main.c ---- */

#define CLI_PRELOAD_NAME "libshmcoll-mpi.so"

/* Absolute paths, which need not exist, in the installation or the build tree. */
typedef struct {
    const char *preload;
    const char *backends; /* the folder of ABI.so */
    const char *programs; /* the folder of bench-ABI, tune-ABI and explain */
} cli_home;

cli_home cli_home_find(void);

/* ---- Preloading: run.c ---- */

/* Sets this process's environment for `command`, which ends with NULL, and returns the command
 * line to execute in its place. Exits if the library cannot be preloaded. */
char **cli_preload(char **command);

/* ---- A program that the command starts and reads from: child.c ---- */

typedef struct {
    const char *name;
    pid_t pid;
    FILE *output;
    char *line; /* for cli_child_line */
    size_t capacity;
} cli_child;

/* Starts `command` with `input` as its standard input, or /dev/null if that is NULL. `output` gets
 * its standard output and, if `errors_too`, its standard error. If this process dies, the child
 * gets SIGTERM. False, with errno set, if the command cannot be run. */
bool cli_child_start(cli_child *child, char **command, FILE *input, bool errors_too);

/* The next line without its line ending, valid until the next call. NULL after the last. */
char *cli_child_line(cli_child *child);

/* Waits for the child. Unless it succeeded, the first says how it failed, and the second exits. */
const char *cli_child_wait(cli_child *child);
void cli_child_finish(cli_child *child);

/* ---- The MPI job of bench or tune: job.c ---- */

typedef struct {
    const char *name; /* of the subcommand, and so of its MPI program */
    const char *ops;  /* with commas between; or NULL */
    int rounds, least_rounds, most_rounds;
    const char *abi;
    char **launcher; /* NULL for the MPI's own, with `ranks` ranks, or one per core if that is 0 */
    bool chosen[TIMED_COUNT]; /* by `ops` */
    /* The job's first line settles these three. */
    int ranks;
    const char *mode, *mpi;
} cli_job;

/* clang-format off */
#define CLI_JOB_DEFAULTS .abi = CLI_MPI_ABI, .mode = "auto"
#define CLI_JOB_OPTIONS \
    {"ranks", required_argument, NULL, 'n'}, {"mode", required_argument, NULL, 'M'}, \
    {"abi", required_argument, NULL, 'A'}, {"ops", required_argument, NULL, 'O'}, \
    {"rounds", required_argument, NULL, 'R'}
/* clang-format on */

/* Like cli_next_option, but puts those options, and the launcher after the last, into `job`. */
int cli_job_next_option(cli_job *job, int argc, char **argv, const char *letters,
                        const struct option *options);

/* The launcher, the MPI program, the mode and the rounds. Exits if there is no such program. */
cli_words cli_job_command(cli_job *job);

/* Runs `command`, and exits unless it succeeds. `read_line` gets the lines after the job's first
 * and may change them. It returns false for one that it does not know, which goes to standard
 * error. */
void cli_job_run(cli_job *job, char **command, bool (*read_line)(void *context, char *line),
                 void *context);

/* ---- Plots: plot.c ---- */

/* A gnuplot script for a picture of so many pixels. Line style 1 is the host's, and 2 ours. */
FILE *cli_plot_begin(double width, double height);

/* Text from outside, made safe to stand between a script's quotes. */
const char *cli_plot_text(const char *foreign);

/* Draws and closes the script. Exits if gnuplot is missing or fails. */
void cli_plot_save(FILE *script, const char *path);

/* ---- Writing a result to a file, or to standard output for "-": save.c ---- */

/* These two accept NULL, for no file. The check exits if saving would fail; it is for before a long
 * job, and touches nothing. */
bool cli_is_stdout(const char *path);
void cli_check_writable(const char *path);

/* Whether `path` is a regular file or a new one, and not some kind of stream. */
bool cli_is_replaced(const char *path);

/* Exits on failure. However the command ends, a regular file has all of its old contents or all of
 * the new. */
void cli_save(const char *path, const char *text, size_t length);

/* ---- The machine and the ranks that tree and explain are asked about: machine.c ---- */

#define CLI_MACHINE_OPTIONS_HELP                                        \
    "  -n, --ranks N    the number of ranks; by default one per core\n" \
    "      --root R     the root; 0 by default\n"

#define CLI_MACHINE_HELP                                                                  \
    "Ranks are placed one per core, in hwloc's logical order. The machine is this one,\n" \
    "unless HWLOC_XMLFILE or HWLOC_SYNTHETIC describes another. Settings apply as in a job.\n"

typedef struct {
    hwloc_topology_t topology;
    int32_t size, root;
    shmcoll_place *places; /* by rank */
} cli_machine;

/* Takes the values of the two options, or NULL. Exits on a mistake. */
cli_machine cli_machine_load(const char *ranks, const char *root);

/* For "1 package" and "2 packages". */
const char *cli_kind_name(shmcoll_kind kind);

/* Such as "16 ranks on 1 package, 1 NUMA node, 2 caches". */
const char *cli_machine_summary(const cli_machine *machine);

/* ---- The results of bench, which bench_output.c writes ---- */

typedef struct {
    double host_ns, shmcoll_ns, hop_ns;
} bench_round;

typedef struct {
    timed_op op;
    int64_t bytes;      /* 0 only for a barrier */
    bench_round median; /* the round with the median speedup */
} bench_point;

typedef struct {
    cli_job job;
    bool alloc_mem;      /* the buffers come from MPI_Alloc_mem */
    bench_point *points; /* grouped by operation, in order of size */
    int point_count;
    /* NULL for an operation that ran in shared memory; else a few words on why it did not. */
    const char *left_to_host[TIMED_COUNT];
} bench_run;

void bench_write_table(const bench_run *run, FILE *out);
void bench_write_csv(const bench_run *run, FILE *out);
void bench_save_plot(const bench_run *run, const char *path);

/* ---- The results of compare, which compare_output.c writes ---- */

typedef enum { COMPARE_WITHOUT, COMPARE_WITH, COMPARE_SIDES } compare_side;
typedef enum { COMPARE_WHOLE, COMPARE_COLLECTIVES, COMPARE_MEASURES } compare_measure;

extern const char *const compare_side_names[COMPARE_SIDES];

typedef struct {
    char **command;
    int runs; /* on each side */
    double seconds[COMPARE_MEASURES][COMPARE_SIDES][NOISE_MOST_RUNS];
    /* With the library. The counts are those of the last run. */
    double waiting[NOISE_MOST_RUNS];
    double shm_calls, host_calls;
} compare_result;

void compare_write_table(const compare_result *result, FILE *out);
void compare_save_plot(const compare_result *result, const char *path);

/* ---- The results of tune, which tune_file.c puts in the user's file ---- */

typedef struct {
    cli_job job;
    trial_win wins[SHMCOLL_TEAM_MOST_RULES];
    int win_count;
    bool complete; /* the job's last line has come, and agrees with `win_count` */
} tune_run;

/* Exits unless `path` can be written, and is new, empty or a good tuning file. */
void tune_check_file(const char *path);

/* Replaces the file's rules for the operations timed and this number of ranks, and keeps its other
 * lines. Exits on failure, leaving the file as it was. */
void tune_update_file(const tune_run *run, const char *path);

#endif
