/* A tuning trial: how shmcoll tune decides for one operation. At each of a series of lengths, the
 * other algorithms challenge the built-in choice for some rounds. The caller does the timing. */
#ifndef SHMCOLL_TOOLS_CLI_TRIAL_H
#define SHMCOLL_TOOLS_CLI_TRIAL_H

#include "coll/call.h"
#include "tools/cli/timed.h"

enum {
    TRIAL_MARGIN_PERCENT = 10, /* by which a challenger must be faster to win a round */
    TRIAL_ROUNDS_PER_MISS = 8, /* it may fail to win one round in so many */
    TRIAL_MOST_ROUNDS = 64,
    TRIAL_MOST_BYTES = 256 << 20,
    TRIAL_MOST_POINTS = 26, /* 8 bytes, doubled up to the most */
    TRIAL_MOST_RULES = 10   /* so that those of the operations tuned by default fit in one team */
};

/* One length that is timed. The arrays are by algorithm. */
typedef struct {
    uint32_t bytes;
    uint32_t from, below; /* the range of lengths that its result is used for */
    int built_in;
    bool can_win[SHMCOLL_ALGORITHM_COUNT]; /* the challengers that have not missed too often */
    int misses[SHMCOLL_ALGORITHM_COUNT];
    int rounds_done;
    double speedup[SHMCOLL_ALGORITHM_COUNT][TRIAL_MOST_ROUNDS];
} trial_point;

typedef struct {
    shmcoll_operation operation;
    int rounds;
    int point_count;
    trial_point points[TRIAL_MOST_POINTS];
} tuning_trial;

/* Lays out the points, with lengths up to `most_bytes`. `built_in` gives the choice at a length. */
void trial_begin(tuning_trial *trial, shmcoll_operation operation, int rounds, uint32_t most_bytes,
                 int (*built_in)(shmcoll_operation operation, uint32_t bytes));

/* Whether any challenger is left. */
bool trial_is_open(const trial_point *point);

/* One round's times, for the built-in choice and the challengers that can still win. */
void trial_record(const tuning_trial *trial, trial_point *point,
                  const double times[SHMCOLL_ALGORITHM_COUNT]);

typedef struct {
    shmcoll_rule rule;
    double speedup; /* the least, over the lengths timed, of the median over the rounds */
} trial_win;

/* Turns the results of all rounds into rules, and returns their number. */
int trial_wins(const tuning_trial *trial, trial_win wins[TRIAL_MOST_RULES]);

#endif
