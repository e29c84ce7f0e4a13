/* How shmcoll tune decides. At each of a series of lengths, the other algorithms challenge the
 * built-in choice for a number of rounds. Nothing here reads a clock. */
#ifndef SHMCOLL_TOOLS_CLI_CONTEST_H
#define SHMCOLL_TOOLS_CLI_CONTEST_H

#include "coll/call.h"
#include "tools/cli/timed.h"

enum {
    CONTEST_MARGIN_PERCENT = 10, /* by which a challenger must be faster to win a round */
    CONTEST_ROUNDS_PER_MISS = 8, /* it may fail to win one round in so many */
    CONTEST_MOST_ROUNDS = 64,
    CONTEST_MOST_BYTES = 256 << 20,
    CONTEST_MOST_CELLS = 26, /* 8 bytes, doubled up to the most */
    CONTEST_COUNT = 9,
    CONTEST_MOST_RULES = SHMCOLL_TEAM_MOST_RULES / CONTEST_COUNT
};

/* The operations that can be tuned. */
extern const struct contest_operation {
    shmcoll_operation operation;
    timed_op timed;
} contest_operations[CONTEST_COUNT];

/* The place in that list, or -1. */
int contest_find(const char *name);

/* Algorithms are numbered as the rows of the operation's table. */
typedef struct {
    uint32_t bytes;       /* that are timed */
    uint32_t from, below; /* the lengths that they stand for */
    int built_in;
    bool standing[SHMCOLL_ALGORITHM_COUNT]; /* the challengers that can still win */
    int misses[SHMCOLL_ALGORITHM_COUNT];
    int rounds_done;
    double speedup[SHMCOLL_ALGORITHM_COUNT][CONTEST_MOST_ROUNDS];
} contest_cell;

typedef struct {
    shmcoll_operation operation;
    int rounds;
    int cell_count;
    contest_cell cells[CONTEST_MOST_CELLS];
} contest;

/* Lays out the cells, with lengths up to `most_bytes`. `built_in` gives the choice at a length. */
void contest_begin(contest *match, shmcoll_operation operation, int rounds, uint32_t most_bytes,
                   int (*built_in)(shmcoll_operation operation, uint32_t bytes));

/* Whether any challenger is left. */
bool contest_is_open(const contest_cell *cell);

/* One round's times, for the built-in choice and those standing. */
void contest_record(const contest *match, contest_cell *cell,
                    const double times[SHMCOLL_ALGORITHM_COUNT]);

typedef struct {
    uint32_t from, below;
    int algorithm;
    double speedup; /* the least, over the lengths timed, of the median over the rounds */
} contest_win;

/* After the last round. Returns how many there are. */
int contest_wins(const contest *match, contest_win wins[CONTEST_MOST_RULES]);

#endif
