/* What bench and tune share: their options, and launching their MPI job and reading from it. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "sys/cpus.h"
#include "tools/cli/cli.h"

enum { MOST_RANKS = 65536 };

static const char *const modes[] = {"auto", "single", "stream", "cycle"};

/* ---- The options ---- */

int cli_job_next_option(cli_job *job, int argc, char **argv, const char *letters,
                        const struct option *options)
{
    for (int option; (option = cli_next_option(argc, argv, letters, options)) != -1;) {
        if (option == 'n')
            job->ranks = (int) cli_number("--ranks", optarg, 2, MOST_RANKS);
        else if (option == 'M')
            job->mode = modes[cli_choice("--mode", optarg, "auto single stream cycle")];
        else if (option == 'A')
            job->abi = optarg;
        else if (option == 'O')
            job->ops = optarg;
        else if (option == 'R')
            job->rounds = (int) cli_number("--rounds", optarg, job->least_rounds, job->most_rounds);
        else
            return option;
    }
    job->launcher = optind < argc ? argv + optind : NULL;
    if (job->launcher && job->ranks)
        cli_misused("with a launcher, give the number of ranks to the launcher");
    for (char *rest = job->ops ? cli_format("%s", job->ops) : NULL; rest;)
        job->chosen[cli_operation("--ops", strsep(&rest, ","))] = true;
    return -1;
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
    const int depth = shmcoll_core_depth(machine);
    for (hwloc_obj_t core = NULL;
         (core = hwloc_get_next_obj_covering_cpuset_by_depth(machine, mine, depth, core));)
        cores.usable++;
    cores.usable = MIN(cores.usable, shmcoll_cpus_usable());
    hwloc_bitmap_free(mine);
    hwloc_topology_destroy(machine);
    return cores;
}

static void add_own_launcher(cli_words *line, cli_job *job)
{
    if (strcmp(job->abi, CLI_MPI_ABI) != 0 || !CLI_MPIEXEC[0])
        cli_misused("no launcher is known for %s; name one, as in: shmcoll %s --abi %s "
                    "mpiexec -n 2",
                    job->abi, job->name, job->abi);
    const core_count cores = count_cores();
    if (job->ranks == 0)
        job->ranks = cores.usable < 2 ? 2 : cores.usable;
    /* The job settles "auto" from its ranks' bindings, which do not show a cgroup's CPU quota. */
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

cli_words cli_job_command(cli_job *job)
{
    const char *program = cli_format("%s/%s-%s", cli_home_find().programs, job->name, job->abi);
    if (access(program, X_OK) != 0)
        cli_die("cannot run %s: %s (was shmcoll built with an MPI of that ABI?)", program,
                strerror(errno));

    cli_words line = {0};
    if (!job->launcher)
        add_own_launcher(&line, job);
    for (char **word = job->launcher; word && *word; word++)
        cli_words_add(&line, *word);
    cli_words_add(&line, program);
    cli_words_add(&line, job->mode);
    cli_words_add(&line, cli_format("%d", job->rounds));
    return line;
}

/* ---- The job's output ---- */

/* "job RANKS MODE MPI'S NAME" */
static bool read_first_line(cli_job *job, char *line)
{
    if (!cli_take_prefix(&line, "job "))
        return false;
    job->ranks = (int) strtol(line, &line, 10);
    const timed_mode mode =
        cli_take_prefix(&line, " ") ? timed_mode_find(strsep(&line, " ")) : TIMED_MODES;
    if (mode == TIMED_MODES || !line)
        return false;
    job->mode = timed_mode_name(mode);
    job->mpi = cli_format("%s", line);
    return true;
}

void cli_job_run(cli_job *job, char **command, bool (*read_line)(void *context, char *line),
                 void *context)
{
    cli_child child;
    if (!cli_child_start(&child, command, NULL, true)) {
        const int error = errno;
        cli_erase_progress();
        cli_die("cannot run \"%s\": %s", command[0], strerror(error));
    }
    for (char *line; (line = cli_child_line(&child));) {
        char *copy = cli_format("%s", line);
        if (!(job->mpi ? read_line(context, copy) : read_first_line(job, copy))) {
            cli_erase_progress();
            fprintf(stderr, "%s\n", line);
        }
        free(copy);
    }
    cli_erase_progress();
    cli_child_finish(&child);
}
