/* Writes a result to a file, or to standard output if its path is "-". */
#ifndef SHMCOLL_TOOLS_CLI_SAVE_H
#define SHMCOLL_TOOLS_CLI_SAVE_H

#include <stdbool.h>
#include <stddef.h>

/* These two accept NULL, for no file. The check exits if saving would fail; it is for before a long
 * job, and touches nothing. */
bool cli_is_stdout(const char *path);
void cli_check_writable(const char *path);

/* Whether `path` is a regular file or a new one, and not some kind of stream. */
bool cli_is_replaced(const char *path);

/* Exits on failure. However the command ends, a regular file has all of its old contents or all of
 * the new. */
void cli_save(const char *path, const char *text, size_t length);

#endif
