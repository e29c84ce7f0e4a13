/* Decides whether two sets of times differ by more than their noise. */
#ifndef SHMCOLL_TOOLS_CLI_NOISE_H
#define SHMCOLL_TOOLS_CLI_NOISE_H

#include <stdbool.h>

enum { NOISE_MOST_RUNS = 1000, NOISE_ENOUGH_RUNS = 5 };

typedef struct {
    double least, median, most;
} noise_spread;

noise_spread noise_spread_of(const double *times, int count);

/* False also if the medians differ by less than 1%, or by less than `resolution`. */
bool noise_is_exceeded(const double *one, const double *other, int count, double resolution);

#endif
