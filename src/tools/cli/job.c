#include "tools/cli/job.h"

#include <errno.h>
#include <hwloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sys/cpus.h"
#include "tools/cli/home.h"

enum { MOST_RANKS = 65536 };

/* ---- The options ---- */

static const char *parse_mode(const char *mode)
{
    if (strcmp(mode, "auto") != 0 && strcmp(mode, "single") != 0 && strcmp(mode, "stream") != 0)
        cli_misused("--mode: \"%s\" is not auto, single or stream", mode);
    return mode;
}

void cli_job_take_option(cli_job *job, int option)
{
    if (option == 'n')
        job->ranks = (int) cli_number("--ranks", optarg, 2, MOST_RANKS);
    else if (option == 'm')
        job->mode = parse_mode(optarg);
    else
        job->abi = optarg;
}

void cli_job_take_launcher(cli_job *job, int argc, char **argv)
{
    job->launcher = optind < argc ? argv + optind : NULL;
    if (job->launcher && job->ranks)
        cli_misused("with a launcher, give the number of ranks to the launcher");
}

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

static void add_own_launcher(cli_words *line, cli_job *job, const char *name)
{
    if (strcmp(job->abi, CLI_MPI_ABI) != 0 || !CLI_MPIEXEC[0])
        cli_misused("no launcher is known for %s; name one, as in: shmcoll %s --abi %s "
                    "mpiexec -n 2",
                    job->abi, name, job->abi);
    const core_count cores = count_cores();
    if (job->ranks == 0)
        job->ranks = cores.usable < 2 ? 2 : cores.usable;
    /* The job sees its ranks' bindings, but not a quota. */
    if (job->ranks > shmcoll_cpus_usable() && strcmp(job->mode, "auto") == 0)
        job->mode = "stream";

    char *launcher = cli_format("%s", CLI_MPIEXEC);
    for (const char *word = strtok(launcher, " "); word; word = strtok(NULL, " "))
        cli_words_add(line, word);
    const bool crowded = job->ranks > cores.usable;
    if (crowded && strcmp(job->abi, "openmpi") == 0)
        cli_words_add(line, "--oversubscribe");
    cli_words_add(line, "--bind-to");
    cli_words_add(line, crowded || cores.narrowed ? "none" : "core");
    cli_words_add(line, "-n");
    cli_words_add(line, cli_format("%d", job->ranks));
}

cli_words cli_job_command(cli_job *job, const char *name)
{
    const char *program = cli_format("%s/%s-%s", cli_home_find().programs, name, job->abi);
    if (access(program, X_OK) != 0)
        cli_die("cannot run %s: %s (was shmcoll built with an MPI of that ABI?)", program,
                strerror(errno));

    cli_words line = {0};
    if (!job->launcher)
        add_own_launcher(&line, job, name);
    for (char **word = job->launcher; word && *word; word++)
        cli_words_add(&line, *word);
    cli_words_add(&line, program);
    cli_words_add(&line, job->mode);
    return line;
}

/* ---- The job's output ---- */

bool cli_take_prefix(char **text, const char *prefix)
{
    const bool present = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += present ? strlen(prefix) : 0;
    return present;
}

bool cli_job_read_start(cli_job *job, char **line)
{
    if (!cli_take_prefix(line, "job "))
        return false;
    job->ranks = (int) strtol(*line, line, 10);
    if (cli_take_prefix(line, " single"))
        job->mode = "single";
    else if (cli_take_prefix(line, " stream"))
        job->mode = "stream";
    else
        return false;
    return true;
}

void cli_erase_progress(void)
{
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}
