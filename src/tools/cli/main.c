/* The shmcoll command's entry point: finds the subcommand, and the files installed with it. */
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "config.h"
#include "tools/cli/cli.h"

/* Looks relative to the command first, so that an installation can be moved. The configured folder
 * stands in when the relative one lacks `file`, as when bindir is a link. */
static const char *installed(const char *bindir, const char *relative, const char *configured,
                             const char *file)
{
    const char *folder = realpath(cli_format("%s/%s", bindir, relative), NULL);
    return folder && access(cli_format("%s/%s", folder, file), F_OK) == 0 ? folder : configured;
}

cli_home cli_home_find(void)
{
    char *self = realpath("/proc/self/exe", NULL);
    const char *bindir = self ? dirname(self) : CLI_BINDIR;
    const char *programs = cli_format("%s/src/tools/cli", bindir);
    if (access(programs, F_OK) != 0)
        programs = installed(bindir, CLI_PKGLIBEXECDIR_FROM_BINDIR, CLI_PKGLIBEXECDIR, "explain");

    /* Until they are installed, libtool keeps all libraries side by side in .libs. */
    const char *uninstalled = cli_format("%s/.libs/" CLI_PRELOAD_NAME, bindir);
    if (access(uninstalled, F_OK) == 0)
        return (cli_home){uninstalled, cli_format("%s/.libs", bindir), programs};
    const char *lib = installed(bindir, CLI_LIBDIR_FROM_BINDIR, CLI_LIBDIR, CLI_PRELOAD_NAME);
    return (cli_home){cli_format("%s/" CLI_PRELOAD_NAME, lib), cli_format("%s/shmcoll", lib),
                      programs};
}

/* explain.c is a program of its own, because it needs the engine built with the meter and the
 * other subcommands need the ordinary one. */
static int explain(int argc, char **argv)
{
    (void) argc;
    const char *program = cli_format("%s/explain", cli_home_find().programs);
    execv(program, argv);
    cli_die("cannot run %s: %s", program, strerror(errno));
}

static const cli_command cli_explain = {
    .name = "explain", .summary = CLI_EXPLAIN_SUMMARY, .main = explain};

static const cli_command *const commands[] = {&cli_run,     &cli_compare, &cli_info, &cli_tree,
                                              &cli_explain, &cli_bench,   &cli_tune, NULL};

static void print_usage(FILE *out)
{
    fputs("usage: shmcoll COMMAND [ARGUMENT]...\n"
          "       shmcoll --help | --version\n\n"
          "Faster MPI collectives inside a node, through shared memory.\n\n",
          out);
    for (const cli_command *const *command = commands; *command; command++)
        fprintf(out, "  %-9s%s\n", (*command)->name, (*command)->summary);
    fputs("\nEach command has its own --help. For example:\n"
          "  shmcoll compare mpiexec -n 8 ./app\n"
          "  shmcoll run --report mpiexec -n 8 ./app\n",
          out);
}

int main(int argc, char **argv)
{
    atexit(cli_check_output);
    if (argc < 2) {
        print_usage(stderr);
        return CLI_EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts(PACKAGE_STRING);
        return EXIT_SUCCESS;
    }
    for (const cli_command *const *command = commands; *command; command++)
        if (strcmp(argv[1], (*command)->name) == 0)
            return cli_enter(*command, argc - 1, argv + 1);
    cli_misused("\"%s\" is not a command", argv[1]);
}
