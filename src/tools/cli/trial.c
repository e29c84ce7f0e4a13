/* The lengths of a tuning trial, the scoring of its rounds, and the rules that come of it. */
#include "tools/cli/trial.h"

#include <stdlib.h>

enum { LINES = SHMCOLL_ALG_LINES, LEAST_BYTES = sizeof(double) };

/* ---- Before the first round ---- */

/* The range of `bytes` ends half-way to the next length, or where the built-in choice changes
 * between the two, so that a win over one algorithm is not taken for a win over the next. */
static uint32_t border_after(shmcoll_operation operation, uint32_t bytes,
                             int (*built_in)(shmcoll_operation, uint32_t))
{
    const int choice = built_in(operation, bytes);
    uint32_t same = bytes, other = 2 * bytes;
    if (built_in(operation, other) == choice)
        return bytes + bytes / 2;
    while (other - same > 1) {
        const uint32_t middle = same + (other - same) / 2;
        *(built_in(operation, middle) == choice ? &same : &other) = middle;
    }
    return other;
}

static void add_point(tuning_trial *trial, uint32_t bytes, uint32_t below, int built_in)
{
    const uint32_t from = trial->point_count ? trial->points[trial->point_count - 1].below : 0;
    trial_point *point = &trial->points[trial->point_count++];

    *point = (trial_point){bytes, from, below, .built_in = built_in};
    for (int algorithm = 0; algorithm < SHMCOLL_ALGORITHM_COUNT; algorithm++)
        point->can_win[algorithm] =
            algorithm != built_in && shmcoll_serves(algorithm, trial->operation);
    /* `lines` cannot win on a message of more than a few chunks, and is slow to time there. */
    point->can_win[LINES] &= bytes <= 8 * SHMCOLL_LINES_MOST_BYTES;
}

void trial_begin(tuning_trial *trial, shmcoll_operation operation, int rounds, uint32_t most_bytes,
                 int (*built_in)(shmcoll_operation operation, uint32_t bytes))
{
    trial->operation = operation;
    trial->rounds = rounds;
    trial->point_count = 0;
    if (operation == SHMCOLL_BARRIER) {
        add_point(trial, 0, SHMCOLL_RULE_NO_END, built_in(operation, 0));
        return;
    }
    for (uint32_t bytes = LEAST_BYTES;
         bytes <= most_bytes && trial->point_count < TRIAL_MOST_POINTS; bytes *= 2)
        add_point(trial, bytes, border_after(operation, bytes, built_in),
                  built_in(operation, bytes));
}

/* ---- The rounds ---- */

bool trial_is_open(const trial_point *point)
{
    return memchr(point->can_win, true, sizeof point->can_win) != NULL;
}

void trial_record(const tuning_trial *trial, trial_point *point,
                  const double times[SHMCOLL_ALGORITHM_COUNT])
{
    for (int algorithm = 0; algorithm < SHMCOLL_ALGORITHM_COUNT; algorithm++) {
        if (!point->can_win[algorithm])
            continue;
        const double speedup = times[algorithm] > 0 ? times[point->built_in] / times[algorithm] : 0;
        point->speedup[algorithm][point->rounds_done] = speedup;
        point->misses[algorithm] += 100 * speedup < 100 + TRIAL_MARGIN_PERCENT;
        point->can_win[algorithm] =
            point->misses[algorithm] <= trial->rounds / TRIAL_ROUNDS_PER_MISS;
    }
    point->rounds_done++;
}

/* ---- After the last round ---- */

static int by_value(const void *left, const void *right)
{
    const double *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static double median_speedup(const trial_point *point, int algorithm)
{
    double sorted[TRIAL_MOST_ROUNDS];
    memcpy(sorted, point->speedup[algorithm], sizeof sorted);
    qsort(sorted, (size_t) point->rounds_done, sizeof *sorted, by_value);
    return sorted[(point->rounds_done - 1) / 2];
}

/* The best challenger left, or else the built-in choice. */
static int winner(const trial_point *point, bool lines_may_win)
{
    int best = point->built_in;
    for (int algorithm = 0; algorithm < SHMCOLL_ALGORITHM_COUNT; algorithm++)
        if (point->can_win[algorithm] && (algorithm != LINES || lines_may_win) &&
            (best == point->built_in ||
             median_speedup(point, algorithm) > median_speedup(point, best)))
            best = algorithm;
    return best;
}

/* `lines` was timed on the fast path, which a team takes only below the first length that has
 * another algorithm. So the range of `lines` may grow or shrink at its end, but gets no gap. */
static void choose(const tuning_trial *trial, int chosen[TRIAL_MOST_POINTS])
{
    int last_in_lines = -1;
    for (int i = 0; i < trial->point_count; i++) {
        chosen[i] = winner(&trial->points[i], last_in_lines == i - 1);
        if (chosen[i] == LINES)
            last_in_lines = i;
    }
    for (int i = 0; i < last_in_lines; i++)
        chosen[i] = LINES;
}

int trial_wins(const tuning_trial *trial, trial_win wins[TRIAL_MOST_RULES])
{
    int chosen[TRIAL_MOST_POINTS], count = 0;
    choose(trial, chosen);
    for (int i = 0; i < trial->point_count; i++) {
        const trial_point *point = &trial->points[i];
        if (chosen[i] == point->built_in)
            continue;
        const double speedup = median_speedup(point, chosen[i]);
        trial_win *last = count ? &wins[count - 1] : NULL;
        if (last && last->rule.below == point->from && last->rule.algorithm == chosen[i]) {
            last->rule.below = point->below;
            last->speedup = MIN(speedup, last->speedup);
        } else if (count < TRIAL_MOST_RULES) {
            const shmcoll_rule rule = {point->from, point->below, .operation = trial->operation,
                                       .algorithm = chosen[i]};
            wins[count++] = (trial_win){rule, speedup};
        }
    }
    return count;
}
