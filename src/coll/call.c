#include "coll/call.h"

#include <inttypes.h>

#include "base/error.h"

/* A call passes through these in order, and leaves out what it does not need. */
enum { START, HEAR_COUNT, PASS_COUNT_ON, ADD_BULK, OPEN_CHUNK, MOVE_CHUNK, OVER };

static shmcoll_stream *bcast_stream(shmcoll_call *call)
{
    return call->root == call->team->rank ? &call->input : &call->output;
}

/* The peers must not be left waiting, so the rank carries on without touching its buffer. */
static void fail_bcast(shmcoll_call *call, shmcoll_status status)
{
    call->status = status;
    bcast_stream(call)->present = false;
}

static void reserve_long_element(shmcoll_call *call)
{
    const shmcoll_layout *layout = bcast_stream(call)->layout;
    if (!layout || call->bytes == 0 ||
        layout->element_bytes <= shmcoll_channel_most_bytes(&call->team->channel, SHMCOLL_IN_CELLS))
        return;
    call->long_element = malloc(layout->element_bytes);
    if (call->long_element)
        return;
    fail_bcast(call, shmcoll_fail(SHMCOLL_ERR_MEMORY, "no memory to pack an element of %zu bytes",
                                  layout->element_bytes));
    if (call->root == call->team->rank)
        call->bytes = 0; /* so that the others get an error too */
}

static int plan(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    call->algorithm = shmcoll_select(call);
    call->most_chunk_bytes = shmcoll_select_chunk_bytes(call);
    if (call->most_chunk_bytes == 0) {
        call->status = SHMCOLL_DECLINED_ELEMENT;
        return OVER;
    }
    team->calls[call->algorithm - shmcoll_algorithms]++;
    call->combiner.spare = team->scratch.spare;
    call->input.split_element = call->output.split_element =
        call->long_element ? call->long_element : team->scratch.spare;
    return OPEN_CHUNK;
}

static int find_room(shmcoll_call *call)
{
    return shmcoll_bulk_wanted(call->team, call->bytes) ? ADD_BULK : plan(call);
}

/* Whatever this rank expected, it takes the path that the root's count leads to. */
static int follow_root(shmcoll_call *call)
{
    if (call->announced_bytes != call->bytes && call->status == SHMCOLL_OK)
        fail_bcast(call,
                   shmcoll_fail(SHMCOLL_ERR_MISMATCH,
                                "bcast: rank %d expects %zu bytes, but root %d sends %" PRIu64,
                                (int) call->team->rank, call->bytes, (int) call->root,
                                call->announced_bytes));
    call->bytes = (size_t) call->announced_bytes;
    return find_room(call);
}

/* The first line of a bcast carries its byte count: as its note, or as a notice ahead of the data.
 */
static int hear_count(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    const shmcoll_ranks *parent = &team->routes.down[call->root].parent;
    const bool in_lines = call->bytes < team->choices.lines_below[SHMCOLL_BCAST];
    uint32_t note = in_lines ? (uint32_t) call->bytes : SHMCOLL_NOTE_NOTICE;

    if (parent->count && !shmcoll_lines_peek(&team->channel.lines, parent->rank[0],
                                             in_lines ? call->bytes : 0, &note))
        return HEAR_COUNT;
    if (note != SHMCOLL_NOTE_NOTICE) {
        call->announced_bytes = note;
        return follow_root(call);
    }
    call->announced_bytes = call->bytes;
    return PASS_COUNT_ON;
}

static int pass_count_on(shmcoll_call *call)
{
    return shmcoll_notice_spread(&call->notice, call->team, call->root, &call->announced_bytes,
                                 sizeof call->announced_bytes)
               ? follow_root(call)
               : PASS_COUNT_ON;
}

static int start(shmcoll_call *call)
{
    if (call->operation != SHMCOLL_BCAST)
        return find_room(call);
    reserve_long_element(call);
    return HEAR_COUNT;
}

static bool is_direct(const shmcoll_call *call, const shmcoll_stream *stream)
{
    return stream->present && !stream->layout && call->bytes > 0;
}

static int open_chunk(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    const size_t done = call->bytes_done, left = call->bytes - done;
    const size_t bytes = left < call->most_chunk_bytes ? left : call->most_chunk_bytes;

    call->source =
        is_direct(call, &call->input) ? (char *) call->input.buffer + done : team->scratch.source;
    call->sink =
        is_direct(call, &call->output) ? (char *) call->output.buffer + done : team->scratch.sink;
    if (call->input.present && call->input.layout)
        shmcoll_stream_pack(&call->input, done, bytes, team->scratch.source);
    call->chunk_bytes = bytes;
    call->phase = 0;
    call->step = (shmcoll_step){&team->channel,
                                call->algorithm->carrier,
                                .bytes = bytes,
                                .count = bytes / call->combiner.element_bytes,
                                .combiner = &call->combiner,
                                .note = (uint32_t) bytes};
    return MOVE_CHUNK;
}

static int move_chunk(shmcoll_call *call)
{
    if (!call->algorithm->move_chunk(call))
        return MOVE_CHUNK;
    if (call->output.present && call->output.layout)
        shmcoll_stream_unpack(&call->output, call->bytes_done, call->chunk_bytes, call->sink);
    call->bytes_done += call->chunk_bytes;
    if (call->bytes_done < call->bytes)
        return OPEN_CHUNK;

    free(call->long_element);
    if (call->input.failed || call->output.failed || call->combiner.failed)
        call->status = shmcoll_fail(SHMCOLL_ERR_CALLBACK, "%s: the function to %s failed",
                                    shmcoll_operation_name(call->operation),
                                    call->input.failed    ? "pack"
                                    : call->output.failed ? "unpack"
                                                          : "combine");
    return OVER;
}

/* Returns the stage to be in next, which is the same one if a peer is not ready. */
static int work_on_stage(shmcoll_call *call)
{
    switch (call->stage) {
    case START:
        return start(call);
    case HEAR_COUNT:
        return hear_count(call);
    case PASS_COUNT_ON:
        return pass_count_on(call);
    case ADD_BULK:
        return shmcoll_bulk_attempt(call->team) ? plan(call) : ADD_BULK;
    case OPEN_CHUNK:
        return open_chunk(call);
    default:
        return move_chunk(call);
    }
}

bool shmcoll_call_advance(shmcoll_call *call)
{
    while (call->stage != OVER) {
        const int next = work_on_stage(call);
        if (next == call->stage)
            return false;
        call->stage = next;
    }
    return true;
}

shmcoll_status shmcoll_call_run(shmcoll_call *call)
{
    shmcoll_wait wait = {0};
    for (size_t done = 0; !shmcoll_call_advance(call); done = call->bytes_done) {
        /* Moving on starts a new wait, but the host's turn must still come round. */
        if (call->bytes_done != done && call->team->wait.mode != SHMCOLL_WAIT_YIELD)
            wait.rests = 0;
        shmcoll_wait_once(&call->team->wait, &wait);
    }
    return call->status;
}
