/* The shmcoll command: finds the subcommand. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config.h"
#include "tools/cli/command.h"

static const cli_command *const commands[] = {&cli_run,   &cli_info, &cli_tree, &cli_explain,
                                              &cli_bench, &cli_tune, NULL};

static void print_usage(FILE *out)
{
    fputs("usage: shmcoll COMMAND [ARGUMENT]...\n"
          "       shmcoll --help | --version\n\n"
          "Faster MPI collectives inside a node, through shared memory.\n\n",
          out);
    for (const cli_command *const *command = commands; *command; command++)
        fprintf(out, "  %-8s%s\n", (*command)->name, (*command)->summary);
    fputs("\nEach command has its own --help. For example:\n"
          "  shmcoll run --report mpiexec -n 8 ./app\n",
          out);
}

/* A full disk must not pass for success. */
static void check_output(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return;
    fprintf(stderr, "shmcoll: cannot write the output: %s\n", strerror(errno));
    _exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    atexit(check_output);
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
