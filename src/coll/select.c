/* Chooses a call's algorithm, and the length of its chunks. A setting comes first, then a rule of
 * the tuning file, then alg/algs.def. A choice that cannot serve the call is skipped. */
#include "coll/alg/algs.h"
#include "coll/sparse.h"

/* Up to this many, a stamp in each line costs less than fetching the `filled` counter of cells. */
enum { MOST_LINES = 8 };

#define NOT_FORCED SHMCOLL_ALGORITHM_COUNT

static bool (*const suits[])(const shmcoll_call *) = {
#define ALGORITHM(NAME, name, ...) shmcoll_##name##_suits,
#include "coll/alg/algs.def"
};

/* How many pieces a rank stages for one chunk, if it stages them all at once. */
static size_t slots_of(const shmcoll_team *team, shmcoll_operation operation)
{
    return shmcoll_operations[operation].in.per_rank ? (size_t) team->peers.schedule->count : 1;
}

/* ---- At set-up ---- */

/* The shortest block that takes more than `lines` for all of its slots. */
static size_t lines_end(const shmcoll_team *team, shmcoll_operation operation, size_t lines)
{
    return lines / slots_of(team, operation) * SHMCOLL_LINE_PAYLOAD + 1;
}

static void read_settings(shmcoll_team *team, shmcoll_operation operation)
{
    const int64_t *value = team->config.settings.value;
    shmcoll_selection *selection = &team->selection[operation];
    const bool combines = shmcoll_operations[operation].combines;
    const int64_t bytes =
        value[combines ? SHMCOLL_SETTING_REDUCE_BUFFER : SHMCOLL_SETTING_BCAST_BUFFER];
    const int64_t cells =
        value[combines ? SHMCOLL_SETTING_REDUCE_CELLS : SHMCOLL_SETTING_BCAST_CELLS];

    selection->cell_bytes = (size_t) MAX(bytes / cells, SHMCOLL_LINE_BYTES);
    selection->lines_suit_below = shmcoll_is_sparse(&shmcoll_operations[operation])
                                      ? shmcoll_sparse_lines_end(team, operation)
                                      : lines_end(team, operation, MOST_LINES);
    selection->left_to_host = value[operation] == SHMCOLL_CHOICE_HOST;
    selection->forced = shmcoll_algorithm_of_choice(operation, value[operation]);
    /* A scan has no `fold`; its release_gather is a chain, and so a left fold already. */
    if (combines && value[SHMCOLL_SETTING_REPRODUCIBLE])
        selection->forced = shmcoll_serves(SHMCOLL_ALG_FOLD, operation)
                                ? SHMCOLL_ALG_FOLD
                                : SHMCOLL_ALG_RELEASE_GATHER;
}

/* The rules are sorted by operation. A setting overrules all of its operation's. */
static void find_rules(shmcoll_team *team, shmcoll_operation operation)
{
    shmcoll_selection *selection = &team->selection[operation];
    const shmcoll_rules *rules = &team->config.rules;
    selection->first_rule = selection->rule_count = 0;
    for (uint32_t i = 0; i < rules->count && selection->forced == NOT_FORCED; i++) {
        selection->first_rule += rules->rule[i].operation < operation;
        selection->rule_count += rules->rule[i].operation == operation;
    }
}

/* A bound below which shmcoll_select always gives `lines`. It need not be the largest one. A gather
 * that `relays` gets as far as this only if its tree has no room. */
static size_t always_lines_below(const shmcoll_call *shortest)
{
    const shmcoll_team *team = shortest->team;
    const shmcoll_operation operation = shortest->args.operation;
    const shmcoll_selection *selection = &team->selection[operation];
    if (selection->left_to_host || selection->forced != NOT_FORCED)
        return selection->forced == SHMCOLL_ALG_LINES ? SIZE_MAX : 0;
    for (shmcoll_algorithm rival = 0; rival < SHMCOLL_ALGORITHM_COUNT; rival++)
        if (shmcoll_algorithms[rival].beats_lines && shmcoll_serves(rival, operation) &&
            suits[rival](shortest) && operation != SHMCOLL_GATHER)
            return 0;

    size_t below = selection->lines_suit_below;
    const shmcoll_rule *rule = &team->config.rules.rule[selection->first_rule];
    for (int left = selection->rule_count; left > 0 && rule->from <= below; left--, rule++)
        below = rule->algorithm == SHMCOLL_ALG_LINES ? MAX(below, rule->below) : rule->from;
    return below;
}

void shmcoll_selection_init(shmcoll_team *team)
{
    for (shmcoll_operation operation = 0; operation < SHMCOLL_OPERATION_COUNT; operation++) {
        const size_t span_bytes =
            operation == SHMCOLL_GATHER ? SHMCOLL_GATHER_SPAN_BYTES : SHMCOLL_LINES_MOST_BYTES;
        read_settings(team, operation);
        find_rules(team, operation);
        const shmcoll_call shortest = {team, .args.operation = operation,
                                       .info = &shmcoll_operations[operation], .bytes = 1};
        team->selection[operation].relays = shmcoll_select(&shortest) == SHMCOLL_ALG_RELAYED;
        const size_t below = always_lines_below(&shortest);
        team->selection[operation].one_span_below =
            MIN(below, lines_end(team, operation, span_bytes / SHMCOLL_LINE_PAYLOAD));
    }
}

/* ---- The algorithm of a call ---- */

static bool can_serve(shmcoll_algorithm algorithm, const shmcoll_call *call)
{
    if (algorithm == SHMCOLL_ALG_RELAYED && call->args.operation == SHMCOLL_GATHER)
        return call->bytes <= SHMCOLL_GATHER_SPAN_BYTES;
    if (algorithm == SHMCOLL_ALG_STRIPED &&
        call->combiner.element_bytes > SHMCOLL_PIPELINE_MOST_ELEMENT_BYTES)
        return false;
    return shmcoll_serves(algorithm, call->args.operation) &&
           !(call->ordered &&
             shmcoll_in_set(shmcoll_algorithms[algorithm].reorders, call->args.operation)) &&
           (algorithm != SHMCOLL_ALG_LINES ||
            call->combiner.element_bytes <= SHMCOLL_LINES_MOST_BYTES);
}

const shmcoll_rule *shmcoll_select_rule(const shmcoll_call *call)
{
    const shmcoll_selection *selection = &call->team->selection[call->args.operation];
    const shmcoll_rule *rule = &call->team->config.rules.rule[selection->first_rule];
    for (int left = selection->rule_count; left > 0; left--, rule++)
        if (call->bytes >= rule->from &&
            (call->bytes < rule->below || rule->below == SHMCOLL_RULE_NO_END))
            return can_serve(rule->algorithm, call) ? rule : NULL;
    return NULL;
}

/* By a setting or a rule; or NOT_FORCED. */
static shmcoll_algorithm named_algorithm(const shmcoll_call *call)
{
    const shmcoll_algorithm forced = call->team->selection[call->args.operation].forced;
    if (forced != NOT_FORCED && can_serve(forced, call))
        return forced;
    const shmcoll_rule *rule = shmcoll_select_rule(call);
    return rule ? rule->algorithm : NOT_FORCED;
}

bool shmcoll_select_leaves_open(const shmcoll_call *call)
{
    return named_algorithm(call) == NOT_FORCED;
}

shmcoll_algorithm shmcoll_select(const shmcoll_call *call)
{
    const shmcoll_algorithm named = named_algorithm(call);
    return named != NOT_FORCED ? named : shmcoll_select_for_ring(call);
}

shmcoll_algorithm shmcoll_select_for_ring(const shmcoll_call *call)
{
    /* release_gather suits any call, so only a short one gets as far as the first row. */
    const bool is_short = can_serve(SHMCOLL_ALG_LINES, call) && suits[SHMCOLL_ALG_LINES](call);
    shmcoll_algorithm row = SHMCOLL_ALGORITHM_COUNT - 1;
    while (row != SHMCOLL_ALG_LINES &&
           !(can_serve(row, call) && (!is_short || shmcoll_algorithms[row].beats_lines) &&
             suits[row](call)))
        row--;
    return row;
}

/* ---- Its chunks ---- */

size_t shmcoll_select_span_bytes(const shmcoll_call *call)
{
    const size_t slots = shmcoll_algorithms[call->algorithm].stages_all_blocks
                             ? shmcoll_relayed_slots(call)
                             : slots_of(call->team, call->args.operation);
    size_t bytes;
    return __builtin_mul_overflow(call->bytes, slots, &bytes) ? SIZE_MAX : bytes;
}

/* Filling the pipeline takes the time of a chunk and each chunk costs a handover, so the best
 * length is near the geometric mean of the message and a handover. */
size_t shmcoll_select_pipeline_bytes(size_t bytes)
{
    size_t chunk = SHMCOLL_HANDOVER_BYTES;
    for (size_t rest = bytes / SHMCOLL_HANDOVER_BYTES; rest >= 4; rest /= 4)
        chunk *= 2;
    return chunk;
}

shmcoll_chunking shmcoll_select_chunking(const shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    const shmcoll_algorithm_info *algorithm = &shmcoll_algorithms[call->algorithm];
    const shmcoll_carrier carrier = shmcoll_call_carrier(call);
    const bool batches = shmcoll_in_set(algorithm->batches, call->args.operation);
    const size_t element = call->combiner.element_bytes;
    const size_t slots = batches ? slots_of(team, call->args.operation) : 1;
    size_t span = shmcoll_channel_most_bytes(&team->channel, carrier);
    if (carrier == SHMCOLL_IN_CELLS)
        span = MIN(span, team->selection[call->args.operation].cell_bytes);
    if (call->in_short_laps && !call->info->combines)
        span = MIN(span, SHMCOLL_SHORT_LAP_BYTES / SHMCOLL_RING_SPANS);
    if (element > span)
        return (shmcoll_chunking){0};
    if (shmcoll_pipeline_cuts(call))
        return (shmcoll_chunking){shmcoll_pipeline_chunk_bytes(call, span), 1};

    /* All peers share a span unless that would make their pieces too short to be worth a copy. */
    size_t chunk = span;
    if (slots > 1 && span > SHMCOLL_HANDOVER_BYTES && element <= SHMCOLL_HANDOVER_BYTES)
        chunk = MAX(span / slots / SHMCOLL_LINE_BYTES * SHMCOLL_LINE_BYTES, SHMCOLL_HANDOVER_BYTES);
    /* Ranks that share a core do not overlap; they only pay for each switch. */
    if (shmcoll_in_set(algorithm->pipelined, call->args.operation) && !team->config.crowded &&
        element <= SHMCOLL_HANDOVER_BYTES)
        chunk = MIN(chunk, shmcoll_select_pipeline_bytes(call->bytes));
    if (chunk < call->bytes)
        chunk -= chunk % element;

    shmcoll_chunking chunking = {chunk, batches ? team->peers.schedule->count : 1};
    const size_t slot = shmcoll_slot_bytes(carrier, MIN(chunk, call->bytes));
    if (slots > 1 && slot * slots > span)
        chunking.rounds = (int32_t) MAX(span / slot, 1);
    return chunking;
}
