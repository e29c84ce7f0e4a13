/* shmcoll run */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/cli/command.h"
#include "tools/cli/launch.h"
#include "util/error.h"

/* As in a shell. */
enum { EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127 };

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"report", no_argument, NULL, 'r'}, CLI_LAST_OPTIONS};
    while (cli_next_option(argc, argv, "", options) != -1)
        setenv("SHMCOLL_REPORT", "1", 1);
    if (optind == argc)
        cli_misused("there is no command to run");

    /* The command becomes this process, so signals and the exit status need no passing on. */
    char **command = cli_launch_prepare(argv + optind);
    execvp(command[0], command);
    const int error = errno;
    shmcoll_warn("cannot run \"%s\": %s", command[0], strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

const cli_command cli_run = {
    .name = "run",
    .arguments = "[--report] COMMAND [ARGUMENT]...",
    .summary = "Run a command with the library preloaded into its MPI processes",
    .details = "  --report  at the end, print which calls used shared memory and why others did "
               "not\n\n"
               "COMMAND is usually a launcher, as in: shmcoll run mpiexec -n 8 ./app\n"
               "The exit status is COMMAND's; 127 if it is not found, 126 if it cannot be run.\n",
    .main = run};
