#include "coll/select.h"

#include <sys/param.h>

#include "coll/batched.h"
#include "coll/call.h"
#include "coll/exchange.h"
#include "coll/fold.h"
#include "coll/lengths.h"
#include "coll/relayed.h"
#include "coll/release_gather.h"
#include "coll/scan.h"
#include "coll/sliced.h"
#include "coll/tuned.h"
#include "sync/batch.h"

enum {
    /* Up to here, stamping each line costs less than the transfer of a counter that it saves. */
    AUTO_LINES = 8,
    /* About what a core copies in the time that one chunk's fence and counter take. */
    HANDOVER_BYTES = 4096,
    /* The same where a handover is a switch of processes. */
    CROWDED_HANDOVER_BYTES = 65536
};

static bool suits_lines(const shmcoll_call *call)
{
    return call->bytes < call->team->choices.own_lines_below[call->operation];
}

/* In a circle of w, an exchange moves w times the message through each rank. Slices move less than
 * three times it and share the arithmetic, but take a second handover. In a full circle or several,
 * the two count alike at about a dozen lines. */
static bool suits_exchange(const shmcoll_call *call)
{
    const size_t width = MIN((size_t) call->team->size, SHMCOLL_CIRCLE_WIDTH);
    const size_t handover = call->team->terms.crowded ? CROWDED_HANDOVER_BYTES : HANDOVER_BYTES;
    return call->bytes <= (size_t) 12 * SHMCOLL_LINE_BYTES ||
           call->bytes <= 8 * handover / (width * (width - 1) + 1);
}

/* The root of a tree reads the message once for each child; with slices nobody reads it more than
 * three times, for one more handover. */
static bool suits_sliced_reduce(const shmcoll_call *call)
{
    return call->team->size - 1 > 3 && !call->team->terms.crowded &&
           call->bytes >= HANDOVER_BYTES / 2;
}

/* Doubling passes over the message log p times; a chain passes once, after p handovers. */
static bool suits_doubling(const shmcoll_call *call)
{
    size_t rounds = 0;
    while (INT64_C(1) << rounds < call->team->size)
        rounds++;
    return rounds > 1 &&
           call->bytes <= ((size_t) call->team->size - 1 - rounds) * HANDOVER_BYTES / (rounds - 1);
}

static bool may_relay(const shmcoll_team *team)
{
    return team->size >= 8 * SHMCOLL_CIRCLE_WIDTH && !team->terms.crowded;
}

/* Relaying packs several blocks into a line and polls a few peers where the others poll all, but
 * every level passes the whole result on. */
static bool suits_relay(const shmcoll_call *call)
{
    return call->bytes <= SHMCOLL_LINE_BYTES / 2 && may_relay(call->team);
}

static bool suits_lines_unrelayed(const shmcoll_call *call)
{
    return suits_lines(call) && !suits_relay(call);
}

/* clang-format off */
#define LINES SHMCOLL_IN_LINES
#define CELLS SHMCOLL_IN_CELLS
typedef const shmcoll_algorithm rows[SHMCOLL_MOST_ALGORITHMS + 1];

static rows barrier = {
    {"lines",          LINES, shmcoll_exchange_allreduce,            .suits = suits_lines},
    {"release_gather", LINES, shmcoll_release_gather_allreduce,      .suits = NULL},
};
static rows bcast = {
    {"lines",          LINES, shmcoll_release_gather_bcast,          .suits = suits_lines},
    {"release_gather", CELLS, shmcoll_release_gather_bcast,          .pipelined = true},
};
static rows reduce = {
    {"lines",          LINES, shmcoll_release_gather_reduce,         .suits = suits_lines},
    {"sliced",         CELLS, shmcoll_sliced_reduce,                 .suits = suits_sliced_reduce, .reorders = true},
    {"release_gather", CELLS, shmcoll_release_gather_reduce,         .pipelined = true},
    {"fold",           CELLS, shmcoll_fold_reduce,                   .pipelined = true},
};
static rows allreduce = {
    {"lines",          LINES, shmcoll_exchange_allreduce,            .suits = suits_lines},
    {"exchange",       CELLS, shmcoll_exchange_allreduce,            .suits = suits_exchange},
    {"sliced",         CELLS, shmcoll_sliced_reduce,                 .reorders = true},
    {"release_gather", CELLS, shmcoll_release_gather_allreduce,      .suits = NULL},
    {"fold",           CELLS, shmcoll_fold_allreduce,                .pipelined = true},
};
static rows rooted_blocks = {
    {"lines",          LINES, shmcoll_batched_blocks,                .suits = suits_lines, .batches = true},
    {"batched",        CELLS, shmcoll_batched_blocks,                .pipelined = true, .batches = true},
    {"release_gather", CELLS, shmcoll_batched_blocks,                .pipelined = true},
};
/* Every rank writes and reads at once, so short chunks would gain nothing. */
static rows alltoall = {
    {"lines",          LINES, shmcoll_batched_blocks,                .suits = suits_lines, .batches = true},
    {"batched",        CELLS, shmcoll_batched_blocks,                .batches = true},
    {"release_gather", CELLS, shmcoll_batched_blocks,                .suits = NULL},
};
static rows allgather = {
    {"lines",          LINES, shmcoll_batched_blocks,                .suits = suits_lines_unrelayed, .batches = true},
    {"relayed",        CELLS, shmcoll_relayed_allgather,             .suits = suits_relay},
    {"batched",        CELLS, shmcoll_batched_blocks,                .batches = true},
    {"release_gather", CELLS, shmcoll_batched_blocks,                .suits = NULL},
};
static rows reduce_scatter = {
    {"lines",          LINES, shmcoll_batched_blocks,                .suits = suits_lines, .reorders = true, .batches = true},
    {"batched",        CELLS, shmcoll_batched_blocks,                .reorders = true, .batches = true},
    {"release_gather", CELLS, shmcoll_release_gather_reduce_scatter, .suits = NULL},
    {"fold",           CELLS, shmcoll_fold_reduce_scatter,           .pipelined = true},
};
static rows scan = {
    {"lines",          LINES, shmcoll_scan_doubling,                 .suits = suits_lines},
    {"doubling",       CELLS, shmcoll_scan_doubling,                 .suits = suits_doubling},
    {"release_gather", CELLS, shmcoll_scan_chain,                    .pipelined = true},
};
/* clang-format on */

const shmcoll_algorithm *const shmcoll_algorithms[] = {
    [SHMCOLL_BARRIER] = barrier,
    [SHMCOLL_BCAST] = bcast,
    [SHMCOLL_REDUCE] = reduce,
    [SHMCOLL_ALLREDUCE] = allreduce,
    [SHMCOLL_ALLGATHER] = allgather,
    [SHMCOLL_ALLGATHERV] = allgather,
    [SHMCOLL_GATHER] = rooted_blocks,
    [SHMCOLL_GATHERV] = rooted_blocks,
    [SHMCOLL_SCATTER] = rooted_blocks,
    [SHMCOLL_SCATTERV] = rooted_blocks,
    [SHMCOLL_ALLTOALL] = alltoall,
    [SHMCOLL_ALLTOALLV] = alltoall,
    [SHMCOLL_ALLTOALLW] = alltoall,
    [SHMCOLL_REDUCE_SCATTER] = reduce_scatter,
    [SHMCOLL_REDUCE_SCATTER_BLOCK] = reduce_scatter,
    [SHMCOLL_SCAN] = scan,
    [SHMCOLL_EXSCAN] = scan,
};

/* How many pieces a rank stages for one chunk, if it stages them all at once. */
static size_t slots_of(const shmcoll_team *team, const shmcoll_shape *shape)
{
    return shape->in.per_rank ? (size_t) team->routes.turns->count : 1;
}

static size_t cell_bytes_for(const shmcoll_team *team, const shmcoll_shape *shape)
{
    const int64_t bytes = shmcoll_team_setting(
        team, shape->combines ? SHMCOLL_SETTING_REDUCE_BUFFER : SHMCOLL_SETTING_BCAST_BUFFER);
    const int64_t cells = shmcoll_team_setting(team, shape->combines ? SHMCOLL_SETTING_REDUCE_CELLS
                                                                     : SHMCOLL_SETTING_BCAST_CELLS);
    return (size_t) MAX(bytes / cells, SHMCOLL_LINE_BYTES);
}

shmcoll_choices shmcoll_choices_for(const shmcoll_team *team)
{
    const shmcoll_settings *settings = &team->terms.settings;
    shmcoll_choices choices = {0};

    for (int op = 0; op < SHMCOLL_OPERATION_COUNT; op++) {
        const shmcoll_shape *shape = &shmcoll_shapes[op];
        /* The last row of an operation that combines is a left fold. */
        const bool folds = shape->combines && settings->value[SHMCOLL_SETTING_REPRODUCIBLE];
        const bool named = settings->value[shape->algorithm_setting] != 0;
        for (const shmcoll_algorithm *row = shmcoll_algorithms[op]; (folds || named) && row->name;
             row++)
            if (folds || shmcoll_settings_chose(settings, shape->algorithm_setting, row->name))
                choices.forced[op] = row;
        choices.cell_bytes[op] = cell_bytes_for(team, shape);
        choices.left_to_host[op] =
            named && shmcoll_settings_chose(settings, shape->algorithm_setting, "host");
        if (choices.forced[op] == &shmcoll_algorithms[op][SHMCOLL_LINES_ALGORITHM])
            choices.lines_below[op] = SHMCOLL_LINES_MOST_BYTES + 1;
        else if (!choices.forced[op] && !choices.left_to_host[op])
            choices.lines_below[op] = AUTO_LINES / slots_of(team, shape) * SHMCOLL_LINE_PAYLOAD + 1;
    }
    shmcoll_tuned_apply(&choices, &team->terms.rules);
    /* The shortest allgathers are then relayed, or ask for bulk cells, so none may skip the call.
     */
    if (may_relay(team))
        choices.lines_below[SHMCOLL_ALLGATHER] = 0;
    return choices;
}

size_t shmcoll_select_one_span_below(const shmcoll_team *team, shmcoll_operation operation)
{
    const size_t lines =
        (operation == SHMCOLL_GATHER ? SHMCOLL_GATHER_SPAN_BYTES : SHMCOLL_LINES_MOST_BYTES) /
        SHMCOLL_LINE_PAYLOAD;
    return MIN(team->choices.lines_below[operation],
               lines / slots_of(team, &shmcoll_shapes[operation]) * SHMCOLL_LINE_PAYLOAD + 1);
}

static bool can_serve(const shmcoll_algorithm *algorithm, const shmcoll_call *call)
{
    return !(algorithm->reorders && call->ordered) &&
           (algorithm->carrier == SHMCOLL_IN_CELLS ||
            call->combiner.element_bytes <= SHMCOLL_LINES_MOST_BYTES);
}

static const shmcoll_algorithm *algorithm_of(const shmcoll_rule *rule, const shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    const uint8_t row = team->choices.row_of_rule[rule - team->terms.rules.rule];
    return &shmcoll_algorithms[call->operation][row];
}

const shmcoll_rule *shmcoll_select_rule(const shmcoll_call *call)
{
    const shmcoll_choices *choices = &call->team->choices;
    const shmcoll_rule *rule = &call->team->terms.rules.rule[choices->first_rule[call->operation]];
    for (int left = choices->rule_count[call->operation]; left > 0; left--, rule++)
        if (shmcoll_rule_covers(rule, call->bytes))
            return can_serve(algorithm_of(rule, call), call) ? rule : NULL;
    return NULL;
}

const shmcoll_algorithm *shmcoll_select(const shmcoll_call *call)
{
    const shmcoll_algorithm *row;
    if (call->bytes >= call->team->choices.overruled_from[call->operation]) {
        row = call->team->choices.forced[call->operation];
        if (row && can_serve(row, call))
            return row;
        const shmcoll_rule *rule = shmcoll_select_rule(call);
        if (rule)
            return algorithm_of(rule, call);
    }
    /* Each operation's last row takes any call. */
    row = shmcoll_algorithms[call->operation];
    while (!can_serve(row, call) || (row->suits && !row->suits(call)))
        row++;
    return row;
}

size_t shmcoll_select_span_bytes(const shmcoll_call *call)
{
    if (shmcoll_algorithms[call->operation] == allgather && suits_relay(call))
        return call->bytes * (size_t) call->team->size;
    size_t bytes;
    return __builtin_mul_overflow(call->bytes, slots_of(call->team, call->shape), &bytes) ? SIZE_MAX
                                                                                          : bytes;
}

/* Filling the pipeline takes the time of a chunk and each chunk costs a handover, so the best
 * length is near the geometric mean of the message and a handover. */
static size_t pipeline_chunk_bytes(size_t bytes)
{
    size_t chunk = HANDOVER_BYTES;
    for (size_t rest = bytes / HANDOVER_BYTES; rest >= 4; rest /= 4)
        chunk *= 2;
    return chunk;
}

shmcoll_cut shmcoll_select_cut(const shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    const shmcoll_algorithm *algorithm = call->algorithm;
    const size_t element = call->combiner.element_bytes;
    const size_t slots = algorithm->batches ? slots_of(team, call->shape) : 1;
    size_t span = shmcoll_channel_most_bytes(&team->channel, algorithm->carrier);
    if (algorithm->carrier == SHMCOLL_IN_CELLS)
        span = MIN(span, team->choices.cell_bytes[call->operation]);
    if (element > span)
        return (shmcoll_cut){0};

    /* All peers share a span unless that would make their pieces too short to be worth a copy. */
    size_t chunk = span;
    if (slots > 1 && span > HANDOVER_BYTES && element <= HANDOVER_BYTES)
        chunk = MAX(span / slots / SHMCOLL_LINE_BYTES * SHMCOLL_LINE_BYTES, HANDOVER_BYTES);
    /* Ranks that share a core do not overlap; they only pay for each switch. */
    if (algorithm->pipelined && !team->terms.crowded && element <= HANDOVER_BYTES)
        chunk = MIN(chunk, pipeline_chunk_bytes(call->bytes));
    if (chunk < call->bytes)
        chunk -= chunk % element;

    shmcoll_cut cut = {chunk, algorithm->batches ? team->routes.turns->count : 1};
    const size_t slot = shmcoll_slot_bytes(algorithm->carrier, MIN(chunk, call->bytes));
    if (slots > 1 && slot * slots > span)
        cut.turns = (int32_t) MAX(span / slot, 1);
    return cut;
}

bool shmcoll_select_surely_fits(const shmcoll_call *call)
{
    return call->combiner.element_bytes <=
           MIN(SHMCOLL_SMALL_SPAN_BYTES, call->team->choices.cell_bytes[call->operation]);
}
