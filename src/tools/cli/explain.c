/* shmcoll explain. The work is in explain_job.c, since that needs the counting build of the engine
 * and the rest of the command the ordinary one. */
#include "tools/cli/explain.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/cli/command.h"
#include "tools/cli/home.h"

static int explain(int argc, char **argv)
{
    (void) argc;
    const char *program = cli_format("%s/explain", cli_home_find().programs);
    /* A build tree without an MPI has nothing else to be known by. */
    char *self = realpath("/proc/self/exe", NULL);
    const char *built = self ? cli_format("%s/src/tools/cli/explain", dirname(self)) : program;
    if (access(built, X_OK) == 0)
        program = built;
    execv(program, argv);
    cli_die("cannot run %s: %s", program, strerror(errno));
}

const cli_command cli_explain = {
    .name = "explain", .summary = CLI_EXPLAIN_SUMMARY, .main = explain};
