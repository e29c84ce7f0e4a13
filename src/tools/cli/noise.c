/* The Mann-Whitney test. It assumes no distribution, and one disturbed run cannot decide it. */
#include "tools/cli/noise.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "util/common.h"

static int ascending(const void *left, const void *right)
{
    const double a = *(const double *) left, b = *(const double *) right;
    return (a > b) - (a < b);
}

noise_spread noise_spread_of(const double *times, int count)
{
    double sorted[NOISE_MOST_RUNS];
    memcpy(sorted, times, (size_t) count * sizeof *times);
    qsort(sorted, (size_t) count, sizeof *sorted, ascending);
    return (noise_spread){sorted[0], (sorted[(count - 1) / 2] + sorted[count / 2]) / 2,
                          sorted[count - 1]};
}

/* Chance passes this about once in a hundred times. With five runs, the sets may not overlap. */
static bool ranks_differ(const double *one, const double *other, int count)
{
    const double deviations = 2.5, pairs = (double) count * count;
    double wins = 0;
    for (int i = 0; i < count; i++)
        for (int j = 0; j < count; j++)
            wins += one[i] < other[j] ? 1 : one[i] == other[j] ? 0.5 : 0;
    const double excess = fabs(wins - pairs / 2) - 0.5, variance = pairs * (2 * count + 1) / 12;
    return excess > 0 && excess * excess >= deviations * deviations * variance;
}

bool noise_is_exceeded(const double *one, const double *other, int count, double resolution)
{
    const noise_spread a = noise_spread_of(one, count), b = noise_spread_of(other, count);
    if (count < 2 || fabs(a.median - b.median) <= MAX(resolution, a.median / 100))
        return false;
    if (count >= NOISE_ENOUGH_RUNS)
        return ranks_differ(one, other, count);
    /* Fewer runs cannot pass that test, so the gap between the sets must be wide beside them. */
    const double gap = MAX(a.least - b.most, b.least - a.most);
    const double widths = a.most - a.least + b.most - b.least;
    return gap > (count == 2 ? 4 : 1) * widths;
}
