/* The parts of shmcoll bench: bench.c reads the options, bench_launch.c runs bench_job.c and
 * collects its figures, and bench_output.c writes them. */
#ifndef SHMCOLL_TOOLS_CLI_BENCH_H
#define SHMCOLL_TOOLS_CLI_BENCH_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "tools/cli/job.h"
#include "tools/cli/timed.h"

typedef struct {
    double host_ns;
    double shmcoll_ns;
    double hop_ns;
} bench_round;

typedef struct {
    timed_op op;
    int64_t bytes;
    bench_round median; /* the round with the median speedup */
} bench_cell;

typedef struct {
    /* What to do. */
    cli_job job;
    int rounds;
    bench_cell *cells; /* grouped by operation, in order of size */
    int cell_count;

    /* What the job said. It also settles the job's ranks and mode. */
    const char *mpi;
    const char *report[TIMED_COUNT]; /* the counts in the library's report; NULL if it gave none */
} bench_run;

/* Fills in the results, or exits. */
void bench_launch(bench_run *run);

/* NULL if `op` ran in shared memory; else a few words on why it did not. */
const char *bench_left_to_host(const bench_run *run, timed_op op);

void bench_write_table(const bench_run *run, FILE *out);
void bench_write_csv(const bench_run *run, FILE *out);

/* Exits if gnuplot is missing or fails. */
void bench_write_plot(const bench_run *run, FILE *out);

#endif
