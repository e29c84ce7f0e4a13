/* An MPI job that the command launches in order to time something. */
#ifndef SHMCOLL_TOOLS_CLI_JOB_H
#define SHMCOLL_TOOLS_CLI_JOB_H

#include <stdbool.h>

#include "tools/cli/command.h"

typedef struct {
    const char *abi;
    char **launcher; /* NULL for the MPI's own, with `ranks` ranks, or one per core if that is 0 */
    int ranks;
    const char *mode;
} cli_job;

/* clang-format off */
#define CLI_JOB_DEFAULTS {.abi = CLI_MPI_ABI, .mode = "auto"}
#define CLI_JOB_OPTIONS \
    {"ranks", required_argument, NULL, 'n'}, \
    {"mode", required_argument, NULL, 'm'}, \
    {"abi", required_argument, NULL, 'a'}
/* clang-format on */

/* Takes one of those options, and then the words after the last. Both exit on a mistake. */
void cli_job_take_option(cli_job *job, int option);
void cli_job_take_launcher(cli_job *job, int argc, char **argv);

/* The launcher, the program `name`-ABI and the mode. Exits if there is no such program. */
cli_words cli_job_command(cli_job *job, const char *name);

/* Reads "job RANKS MODE" from the start of the job's line, and removes it. */
bool cli_job_read_start(cli_job *job, char **line);

/* Removes `prefix` if the text starts with it. */
bool cli_take_prefix(char **text, const char *prefix);

/* On a terminal, clears the line that shows progress. */
void cli_erase_progress(void);

#endif
