/* The table of algorithms, and the choice among them. Choices rest only on what all ranks share:
 * the operation, the bytes, the root, and the terms agreed at set-up. */
#ifndef SHMCOLL_COLL_SELECT_H
#define SHMCOLL_COLL_SELECT_H

#include "base/table.h"
#include "coll/operations.h"
#include "sync/channel.h"

typedef struct shmcoll_call shmcoll_call;

typedef struct {
    const char *name;
    shmcoll_carrier carrier;
    /* Moves the call's current chunk; false if it must be called again. */
    bool (*move_chunk)(shmcoll_call *call);
    /* Whether `auto` takes it, given that no earlier row was taken. NULL for always. */
    bool (*suits)(const shmcoll_call *call);
    bool pipelined; /* one rank's chunk overlaps another's next, so short chunks can pay */
    bool reorders;  /* wrong for an operation that does not commute */
    bool batches;   /* one span serves several peers */
} shmcoll_algorithm;

enum { SHMCOLL_MOST_ALGORITHMS = 5, SHMCOLL_LINES_ALGORITHM = 0 };

/* For each operation, `lines` and then the others, up to a row without a name. */
extern const shmcoll_algorithm *const shmcoll_algorithms[SHMCOLL_OPERATION_COUNT];

/* What the settings and the tuning file mean for each operation. */
typedef struct {
    /* A call of fewer bytes is one chunk of the `lines` algorithm. */
    size_t lines_below[SHMCOLL_OPERATION_COUNT];
    bool left_to_host[SHMCOLL_OPERATION_COUNT];
    const shmcoll_algorithm *forced[SHMCOLL_OPERATION_COUNT];
    size_t cell_bytes[SHMCOLL_OPERATION_COUNT];
    /* Shorter calls are not affected by `forced` or by any rule. */
    size_t overruled_from[SHMCOLL_OPERATION_COUNT];
    size_t own_lines_below[SHMCOLL_OPERATION_COUNT]; /* as it would be without the rules */
    uint8_t first_rule[SHMCOLL_OPERATION_COUNT], rule_count[SHMCOLL_OPERATION_COUNT];
    uint8_t row_of_rule[SHMCOLL_TEAM_MOST_RULES];
} shmcoll_choices;

shmcoll_choices shmcoll_choices_for(const shmcoll_team *team);

/* A call of fewer bytes is one span of the `lines` algorithm, even if it has a slot for each peer.
 */
size_t shmcoll_select_one_span_below(const shmcoll_team *team, shmcoll_operation operation);

/* A forced algorithm that cannot serve the call gives way to `auto`. */
const shmcoll_algorithm *shmcoll_select(const shmcoll_call *call);

/* The tuning file's rule that decides the call's algorithm; NULL if none does. */
const shmcoll_rule *shmcoll_select_rule(const shmcoll_call *call);

/* The longest span that the call could use. */
size_t shmcoll_select_span_bytes(const shmcoll_call *call);

typedef struct {
    size_t chunk_bytes; /* a multiple of the element, or 0 if none fits in a cell */
    int32_t turns;      /* in one batch */
} shmcoll_cut;

/* For the call's algorithm. */
shmcoll_cut shmcoll_select_cut(const shmcoll_call *call);

/* Whether the call's elements fit in a cell, whether or not the team ever gets bulk cells. */
bool shmcoll_select_surely_fits(const shmcoll_call *call);

#endif
