/* A program that the command starts and reads from. */
#ifndef SHMCOLL_TOOLS_CLI_CHILD_H
#define SHMCOLL_TOOLS_CLI_CHILD_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

typedef struct {
    const char *name;
    pid_t pid;
    FILE *output;
} cli_child;

/* Starts `command` with `input` as its standard input, or /dev/null if that is NULL. `output` gets
 * its standard output and, if `errors_too`, its standard error. If this process dies, the child
 * gets SIGTERM. False, with errno set, if the command cannot be run. */
bool cli_child_start(cli_child *child, char **command, FILE *input, bool errors_too);

/* Waits for the child, and exits with a message unless it succeeded. */
void cli_child_finish(cli_child *child);

#endif
