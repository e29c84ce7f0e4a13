/* Gets the library and its settings into every rank of a job. */
#ifndef SHMCOLL_TOOLS_CLI_LAUNCH_H
#define SHMCOLL_TOOLS_CLI_LAUNCH_H

/* Sets this process's environment for `command`, which ends with NULL, and returns the command
 * line to execute in its place. Exits if the library cannot be preloaded. */
char **cli_launch_prepare(char **command);

#endif
