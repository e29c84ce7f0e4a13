#include "coll/select.h"

#include "coll/call.h"
#include "coll/exchange.h"
#include "coll/release_gather.h"
#include "coll/sliced.h"

enum {
    /* Up to here, stamping each line costs less than the transfer of a counter that it saves. */
    LINES_AUTO_BYTES = 8 * SHMCOLL_LINE_PAYLOAD,
    /* About what a core copies in the time that one chunk's fence and counter take. */
    HANDOVER_BYTES = 4096
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool suits_lines(const shmcoll_call *call)
{
    return call->bytes < call->team->choices.lines_below[call->operation];
}

/* In a circle of w, an exchange moves w times the message through each rank. Slices move less than
 * three times it and share the arithmetic, but take a second handover. */
static bool suits_exchange(const shmcoll_call *call)
{
    const size_t width = smaller((size_t) call->team->size, SHMCOLL_CIRCLE_WIDTH);
    return call->bytes <= (size_t) 8 * HANDOVER_BYTES / (width * (width - 1) + 1);
}

/* The root of a tree reads the message once for each child; with slices nobody reads it more than
 * three times. */
static bool suits_sliced_reduce(const shmcoll_call *call)
{
    return call->team->size - 1 > 3 && !call->team->terms.crowded &&
           call->bytes >= (size_t) SHMCOLL_CIRCLE_WIDTH * HANDOVER_BYTES;
}

/* clang-format off */
const shmcoll_algorithm shmcoll_algorithms[] = {
    {SHMCOLL_BARRIER,   "lines",          SHMCOLL_IN_LINES, shmcoll_exchange_allreduce,       .suits = suits_lines},
    {SHMCOLL_BCAST,     "lines",          SHMCOLL_IN_LINES, shmcoll_release_gather_bcast,     .suits = suits_lines},
    {SHMCOLL_REDUCE,    "lines",          SHMCOLL_IN_LINES, shmcoll_release_gather_reduce,    .suits = suits_lines},
    {SHMCOLL_ALLREDUCE, "lines",          SHMCOLL_IN_LINES, shmcoll_exchange_allreduce,       .suits = suits_lines},
    {SHMCOLL_BARRIER,   "release_gather", SHMCOLL_IN_LINES, shmcoll_release_gather_allreduce, .suits = NULL},
    {SHMCOLL_BCAST,     "release_gather", SHMCOLL_IN_CELLS, shmcoll_release_gather_bcast,     .pipelined = true},
    {SHMCOLL_REDUCE,    "sliced",         SHMCOLL_IN_CELLS, shmcoll_sliced_reduce,            .suits = suits_sliced_reduce, .reorders = true},
    {SHMCOLL_REDUCE,    "release_gather", SHMCOLL_IN_CELLS, shmcoll_release_gather_reduce,    .pipelined = true},
    {SHMCOLL_ALLREDUCE, "exchange",       SHMCOLL_IN_CELLS, shmcoll_exchange_allreduce,       .suits = suits_exchange},
    {SHMCOLL_ALLREDUCE, "sliced",         SHMCOLL_IN_CELLS, shmcoll_sliced_reduce,            .reorders = true},
    {SHMCOLL_ALLREDUCE, "release_gather", SHMCOLL_IN_CELLS, shmcoll_release_gather_allreduce, .suits = NULL},
};

static const struct {
    const char *name;
    shmcoll_setting algorithm, buffer, cells;
} operations[SHMCOLL_OPERATION_COUNT] = {
    {"barrier",   SHMCOLL_SETTING_BARRIER_ALGORITHM,   SHMCOLL_SETTING_BCAST_BUFFER,  SHMCOLL_SETTING_BCAST_CELLS},
    {"bcast",     SHMCOLL_SETTING_BCAST_ALGORITHM,     SHMCOLL_SETTING_BCAST_BUFFER,  SHMCOLL_SETTING_BCAST_CELLS},
    {"reduce",    SHMCOLL_SETTING_REDUCE_ALGORITHM,    SHMCOLL_SETTING_REDUCE_BUFFER, SHMCOLL_SETTING_REDUCE_CELLS},
    {"allreduce", SHMCOLL_SETTING_ALLREDUCE_ALGORITHM, SHMCOLL_SETTING_REDUCE_BUFFER, SHMCOLL_SETTING_REDUCE_CELLS},
};
/* clang-format on */

const char *shmcoll_operation_name(shmcoll_operation operation)
{
    return operations[operation].name;
}

shmcoll_choices shmcoll_choices_for(const shmcoll_team *team)
{
    const shmcoll_settings *settings = &team->terms.settings;
    shmcoll_choices choices = {0};

    for (size_t i = 0; i < SHMCOLL_ALGORITHM_COUNT; i++) {
        const shmcoll_algorithm *row = &shmcoll_algorithms[i];
        if (shmcoll_settings_chose(settings, operations[row->operation].algorithm, row->name))
            choices.forced[row->operation] = row;
    }
    for (int op = 0; op < SHMCOLL_OPERATION_COUNT; op++) {
        const size_t cell_bytes = (size_t) (settings->value[operations[op].buffer] /
                                            settings->value[operations[op].cells]);
        choices.cell_bytes[op] = cell_bytes > SHMCOLL_LINE_BYTES ? cell_bytes : SHMCOLL_LINE_BYTES;
        choices.left_to_host[op] =
            shmcoll_settings_chose(settings, operations[op].algorithm, "host");
        if (choices.forced[op] == &shmcoll_algorithms[op])
            choices.lines_below[op] = SHMCOLL_LINES_MOST_BYTES + 1;
        else if (!choices.forced[op] && !choices.left_to_host[op])
            choices.lines_below[op] = LINES_AUTO_BYTES + 1;
    }
    return choices;
}

static bool can_serve(const shmcoll_algorithm *algorithm, const shmcoll_call *call)
{
    return algorithm->operation == call->operation && !(algorithm->reorders && call->ordered) &&
           (algorithm->carrier == SHMCOLL_IN_CELLS ||
            call->combiner.element_bytes <= SHMCOLL_LINES_MOST_BYTES);
}

const shmcoll_algorithm *shmcoll_select(const shmcoll_call *call)
{
    const shmcoll_algorithm *row = call->team->choices.forced[call->operation];
    if (row && can_serve(row, call))
        return row;
    /* Each operation's last row takes any call. */
    row = shmcoll_algorithms;
    while (!can_serve(row, call) || (row->suits && !row->suits(call)))
        row++;
    return row;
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

size_t shmcoll_select_chunk_bytes(const shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    const size_t element = call->combiner.element_bytes;
    size_t bytes = shmcoll_channel_most_bytes(&team->channel, call->algorithm->carrier);

    if (call->algorithm->carrier == SHMCOLL_IN_CELLS)
        bytes = smaller(bytes, team->choices.cell_bytes[call->operation]);
    /* Ranks that share a core do not overlap; they only pay for each switch. */
    if (call->algorithm->pipelined && !team->terms.crowded && element <= HANDOVER_BYTES)
        bytes = smaller(bytes, pipeline_chunk_bytes(call->bytes));
    return bytes - bytes % element;
}
