/* The parts of shmcoll tune: tune.c reads the options and runs tune_job.c, which plays the contests
 * of contest.c, and tune_file.c puts the wins in the user's file. */
#ifndef SHMCOLL_TOOLS_CLI_TUNE_H
#define SHMCOLL_TOOLS_CLI_TUNE_H

#include "tools/cli/contest.h"
#include "tools/cli/job.h"

typedef struct {
    shmcoll_operation operation;
    contest_win win;
} tune_rule;

typedef struct {
    cli_job job;
    bool timed[SHMCOLL_OPERATION_COUNT];
    tune_rule rules[CONTEST_COUNT * CONTEST_MOST_RULES];
    int rule_count;
} tune_run;

/* Exits unless `path` can be written, and is new, empty or a good tuning file. */
void tune_check_file(const char *path);

/* Replaces the file's rules for the operations timed and this number of ranks, and keeps its other
 * lines. Exits on failure, leaving the file as it was. */
void tune_update_file(const tune_run *run, const char *path);

#endif
