#include "tools/cli/contest.h"

#include <stdlib.h>

enum { LINES = SHMCOLL_ALG_LINES, LEAST_BYTES = sizeof(double) };

const struct contest_operation contest_operations[] = {
    {SHMCOLL_BARRIER, TIMED_BARRIER},
    {SHMCOLL_BCAST, TIMED_BCAST},
    {SHMCOLL_REDUCE, TIMED_REDUCE},
    {SHMCOLL_ALLREDUCE, TIMED_ALLREDUCE},
    {SHMCOLL_ALLGATHER, TIMED_ALLGATHER},
    {SHMCOLL_ALLTOALL, TIMED_ALLTOALL},
    {SHMCOLL_GATHER, TIMED_GATHER},
    {SHMCOLL_SCATTER, TIMED_SCATTER},
    {SHMCOLL_REDUCE_SCATTER_BLOCK, TIMED_REDUCE_SCATTER}};

int contest_find(const char *name)
{
    int index = CONTEST_COUNT - 1;
    while (index >= 0 &&
           strcmp(name, shmcoll_operation_name(contest_operations[index].operation)) != 0)
        index--;
    return index;
}

/* ---- Before the first round ---- */

/* Half-way between two lengths, unless the built-in choice changes between them: then there, so
 * that a win over one algorithm is not taken for a win over the next. */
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

static void add_cell(contest *match, uint32_t bytes, uint32_t below, int built_in)
{
    const uint32_t from = match->cell_count ? match->cells[match->cell_count - 1].below : 0;
    contest_cell *cell = &match->cells[match->cell_count++];

    *cell = (contest_cell){bytes, from, below, .built_in = built_in};
    for (int row = 0; row < SHMCOLL_ALGORITHM_COUNT; row++)
        cell->standing[row] = row != built_in && shmcoll_serves(row, match->operation);
    /* In more than a few chunks, lines would only make the contest slow. */
    cell->standing[LINES] &= bytes <= 8 * SHMCOLL_LINES_MOST_BYTES;
}

void contest_begin(contest *match, shmcoll_operation operation, int rounds, uint32_t most_bytes,
                   int (*built_in)(shmcoll_operation operation, uint32_t bytes))
{
    match->operation = operation;
    match->rounds = rounds;
    match->cell_count = 0;
    if (operation == SHMCOLL_BARRIER) {
        add_cell(match, 0, SHMCOLL_RULE_NO_END, built_in(operation, 0));
        return;
    }
    for (uint32_t bytes = LEAST_BYTES;
         bytes <= most_bytes && match->cell_count < CONTEST_MOST_CELLS; bytes *= 2)
        add_cell(match, bytes, border_after(operation, bytes, built_in),
                 built_in(operation, bytes));
}

/* ---- The rounds ---- */

bool contest_is_open(const contest_cell *cell)
{
    return memchr(cell->standing, true, sizeof cell->standing) != NULL;
}

void contest_record(const contest *match, contest_cell *cell,
                    const double times[SHMCOLL_ALGORITHM_COUNT])
{
    for (int row = 0; row < SHMCOLL_ALGORITHM_COUNT; row++) {
        if (!cell->standing[row])
            continue;
        const double speedup = times[row] > 0 ? times[cell->built_in] / times[row] : 0;
        cell->speedup[row][cell->rounds_done] = speedup;
        cell->misses[row] += 100 * speedup < 100 + CONTEST_MARGIN_PERCENT;
        cell->standing[row] = cell->misses[row] <= match->rounds / CONTEST_ROUNDS_PER_MISS;
    }
    cell->rounds_done++;
}

/* ---- After the last ---- */

static int by_value(const void *left, const void *right)
{
    const double *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static double median_speedup(const contest_cell *cell, int row)
{
    double sorted[CONTEST_MOST_ROUNDS];
    memcpy(sorted, cell->speedup[row], sizeof sorted);
    qsort(sorted, (size_t) cell->rounds_done, sizeof *sorted, by_value);
    return sorted[(cell->rounds_done - 1) / 2];
}

/* The best challenger left, or else the built-in choice. */
static int winner(const contest_cell *cell, bool lines_may_win)
{
    int best = cell->built_in;
    for (int row = 0; row < SHMCOLL_ALGORITHM_COUNT; row++)
        if (cell->standing[row] && (row != LINES || lines_may_win) &&
            (best == cell->built_in || median_speedup(cell, row) > median_speedup(cell, best)))
            best = row;
    return best;
}

/* Lines were timed on the straight path, which serves them only up to the first length that has
 * another algorithm. So the end of their range may move, but the range gets no gap. */
static void choose(const contest *match, int chosen[CONTEST_MOST_CELLS])
{
    int last_in_lines = -1;
    for (int i = 0; i < match->cell_count; i++) {
        chosen[i] = winner(&match->cells[i], last_in_lines == i - 1);
        if (chosen[i] == LINES)
            last_in_lines = i;
    }
    for (int i = 0; i < last_in_lines; i++)
        chosen[i] = LINES;
}

int contest_wins(const contest *match, contest_win wins[CONTEST_MOST_RULES])
{
    int chosen[CONTEST_MOST_CELLS], count = 0;
    choose(match, chosen);
    for (int i = 0; i < match->cell_count; i++) {
        const contest_cell *cell = &match->cells[i];
        if (chosen[i] == cell->built_in)
            continue;
        const double speedup = median_speedup(cell, chosen[i]);
        contest_win *last = count ? &wins[count - 1] : NULL;
        if (last && last->below == cell->from && last->algorithm == chosen[i]) {
            last->below = cell->below;
            last->speedup = speedup < last->speedup ? speedup : last->speedup;
        } else if (count < CONTEST_MOST_RULES) {
            wins[count++] = (contest_win){cell->from, cell->below, chosen[i], speedup};
        }
    }
    return count;
}
