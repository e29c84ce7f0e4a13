/* Where the files that belong to this command are: in its installation, wherever that has been
 * moved, or in its build tree. */
#ifndef SHMCOLL_TOOLS_CLI_HOME_H
#define SHMCOLL_TOOLS_CLI_HOME_H

#define CLI_PRELOAD_NAME "libshmcoll-mpi.so"

/* Absolute paths, which need not exist. */
typedef struct {
    const char *preload;
    const char *backends; /* the folder of ABI.so */
    const char *programs; /* the folder of bench-ABI */
} cli_home;

cli_home cli_home_find(void);

#endif
