#include "coll/call.h"

#include <inttypes.h>

#include "base/error.h"
#include "coll/lengths.h"
#include "coll/progress.h"

/* A call passes through these in order, and leaves out what it does not need. */
enum { START, CHECK, AGREE_ON_LENGTH, ADD_BULK, CATCH_UP, OPEN_CHUNK, MOVE_CHUNK, OVER };

/* ---- Before the first chunk ---- */

/* In an uneven call a rank with empty blocks waits for nobody, and could get so far ahead that the
 * others' counters look new again. So once in a long while all ranks meet. */
static int next_chunk(shmcoll_call *call)
{
    enum { LINES_BETWEEN_MEETINGS = 1 << 24 };
    shmcoll_team *team = call->team;
    const uint64_t position = team->channel.lines.position + team->channel.cells.position;

    if (call->shape->lengths == SHMCOLL_EVEN || position - team->met_at < LINES_BETWEEN_MEETINGS)
        return OPEN_CHUNK;
    team->met_at = position;
    return CATCH_UP;
}

static int begin_chunks(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    team->calls[call->operation][call->algorithm - shmcoll_algorithms[call->operation]]++;
    call->combiner.spare = team->scratch.spare;
    call->offset = 0;
    const bool empty = call->bytes == 0 && call->operation > SHMCOLL_BCAST;
    /* A gather's sender with an empty block cannot know whether the others' are empty too. */
    if (!empty || call->operation == SHMCOLL_GATHER)
        shmcoll_signature_count(&team->channel.signature);
    if (empty)
        return OVER;
    /* What this rank sends is cut short, so those who receive it must get an error too. */
    if (SHMCOLL_RARELY(call->status != SHMCOLL_OK) && !shmcoll_shape_tells_lengths(call->shape))
        shmcoll_signature_spoil(&team->channel.signature, team->rank, 0);
    return next_chunk(call);
}

static int plan(shmcoll_call *call)
{
    call->algorithm = shmcoll_select(call);
    call->cut = shmcoll_select_cut(call);
    if (call->cut.chunk_bytes > 0)
        return begin_chunks(call);
    call->status = SHMCOLL_DECLINED_ELEMENT;
    return OVER;
}

static int find_room(shmcoll_call *call)
{
    /* What the straight paths rely on spares a short call the selection too. */
    if (call->bytes < call->team->one_span_below[call->operation] && !call->combiner.reduction) {
        call->algorithm = &shmcoll_algorithms[call->operation][SHMCOLL_LINES_ALGORITHM];
        call->cut = (shmcoll_cut){SHMCOLL_LINES_MOST_BYTES, call->team->routes.turns->count};
        return begin_chunks(call);
    }
    return shmcoll_bulk_wanted(call->team, shmcoll_select_span_bytes(call)) ? ADD_BULK : plan(call);
}

/* After the engine's own messages. If one came from another call, this rank cannot know how its
 * peers cut this one, and will never be in step with them again. */
static bool loses_step(shmcoll_call *call)
{
    if (!SHMCOLL_RARELY(shmcoll_signature_spoilt(&call->team->channel.signature)))
        return false;
    shmcoll_watch_lose_step(call->team, call->team->channel.signature.peer);
    shmcoll_call_abandon(call);
    return true;
}

static int agree_on_length(shmcoll_call *call)
{
    const bool agreed = shmcoll_lengths_agree(call);
    return loses_step(call) ? OVER : agreed ? find_room(call) : AGREE_ON_LENGTH;
}

static int add_bulk(shmcoll_call *call)
{
    const bool tried = shmcoll_bulk_attempt(call->team);
    return loses_step(call) ? OVER : tried ? plan(call) : ADD_BULK;
}

/* A root that cannot pack its elements sends nothing, so that the others get an error too. */
static void prepare_bcast(shmcoll_call *call)
{
    const shmcoll_layout *layout = call->input.data.layout;
    if (layout && call->bytes >= call->team->choices.lines_below[SHMCOLL_BCAST] && call->bytes &&
        !shmcoll_stream_reserve(&call->input, call->root, layout->element_bytes))
        call->bytes = 0;
}

static int find_length(shmcoll_call *call)
{
    shmcoll_lengths_begin(call);
    if (call->operation == SHMCOLL_BCAST)
        prepare_bcast(call);
    return shmcoll_shape_tells_lengths(call->shape) ? AGREE_ON_LENGTH : find_room(call);
}

static int check(shmcoll_call *call)
{
    if (!shmcoll_check_advance(call))
        return CHECK;
    if (!call->finding.subject)
        return find_length(call);
    call->status = SHMCOLL_ERR_MISMATCH;
    return OVER;
}

static int start(shmcoll_call *call)
{
    if (SHMCOLL_RARELY(call->team->watch.lost)) {
        shmcoll_call_abandon(call);
        return OVER;
    }
    if (SHMCOLL_RARELY(call->team->watch.timeout_ns) && !shmcoll_check_owns(call))
        shmcoll_watch_announce(call->team, call->operation, call->root);
    if (!SHMCOLL_RARELY(call->team->check) || shmcoll_check_owns(call))
        return find_length(call);
    shmcoll_check_begin(call);
    return CHECK;
}

/* ---- The chunk loop ---- */

/* The output of a reduce_scatter may lie over blocks that have yet to be sent. */
static bool sinks_directly(const shmcoll_call *call, const shmcoll_piece *piece)
{
    return piece->bytes && !piece->block.layout &&
           !(call->shape->combines && call->shape->in.per_rank &&
             piece->block.buffer == shmcoll_stream_block(&call->input, 0).buffer);
}

static int open_chunk(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    const size_t left = call->bytes - call->offset;

    call->chunk_bytes = left < call->cut.chunk_bytes ? left : call->cut.chunk_bytes;
    if (!call->shape->in.per_rank)
        call->source = shmcoll_stream_read(
            &call->input, shmcoll_call_piece(call, &call->input, team->rank), team->scratch.source);
    call->sink = NULL;
    if (!call->shape->out.per_rank) {
        const shmcoll_piece piece = shmcoll_call_piece(call, &call->output, team->rank);
        call->sink = sinks_directly(call, &piece) ? (char *) piece.block.buffer + piece.offset
                                                  : team->scratch.sink;
    }
    call->phase = 0;
    call->turn = 0;
    shmcoll_step_init(&call->step, &team->channel, call->algorithm->carrier, &call->combiner, 0);
    shmcoll_call_size_step(call, call->chunk_bytes);
    return MOVE_CHUNK;
}

static void close_streams(shmcoll_call *call)
{
    if (call->input.holds_elements)
        shmcoll_stream_close(&call->input, call->team->size);
    if (call->output.holds_elements)
        shmcoll_stream_close(&call->output, call->team->size);
}

static int move_chunk(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    if (!call->algorithm->move_chunk(call))
        return MOVE_CHUNK;
    if (call->sink == team->scratch.sink)
        shmcoll_stream_write(&call->output, shmcoll_call_piece(call, &call->output, team->rank),
                             call->sink);
    call->offset += call->chunk_bytes;
    if (call->offset < call->bytes)
        return next_chunk(call);
    /* The next call may begin before this one's result is asked for. */
    if (SHMCOLL_RARELY(shmcoll_signature_spoilt(&team->channel.signature)) && !call->status) {
        call->status = SHMCOLL_ERR_MISMATCH;
        call->signature = team->channel.signature;
    }
    return OVER;
}

/* Returns the stage to be in next, which is the same one if a peer is not ready. */
static int work_on_stage(shmcoll_call *call)
{
    switch (call->stage) {
    case START:
        return start(call);
    case CHECK:
        return check(call);
    case AGREE_ON_LENGTH:
        return agree_on_length(call);
    case ADD_BULK:
        return add_bulk(call);
    case CATCH_UP:
        return shmcoll_notice_largest(&call->notice, call->team, &call->agreed_bytes) ? OPEN_CHUNK
                                                                                      : CATCH_UP;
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
        if (next == call->stage && next != OVER)
            return false;
        call->stage = next;
    }
    close_streams(call);
    return true;
}

void shmcoll_call_abandon(shmcoll_call *call)
{
    close_streams(call);
    call->status = SHMCOLL_ERR_PEER; /* shmcoll_watch_failure knows the cause */
    call->stage = OVER;
}

/* ---- After the last ---- */

shmcoll_status shmcoll_call_result(const shmcoll_call *call)
{
    const char *name = call->shape->name;
    const shmcoll_status input = call->input.status, output = call->output.status;

    if (call->status == SHMCOLL_ERR_PEER)
        return shmcoll_watch_failure(call->team, call->operation);
    if (input == SHMCOLL_ERR_MEMORY || output == SHMCOLL_ERR_MEMORY)
        return shmcoll_fail(SHMCOLL_ERR_MEMORY, "%s: no memory to pack an element", name);
    if (call->status == SHMCOLL_ERR_MISMATCH && call->team->check && call->finding.subject)
        return shmcoll_check_failure(&call->finding);
    if (call->status == SHMCOLL_ERR_MISMATCH && shmcoll_signature_spoilt(&call->signature))
        return shmcoll_mismatch_failure(call->team, call->operation, &call->signature);
    if (call->status == SHMCOLL_ERR_MISMATCH)
        return shmcoll_fail(call->status,
                            "%s: rank %d expects %" PRIu64 " bytes, but %s %d sends %" PRIu64, name,
                            (int) call->team->rank, call->mismatch.expected_bytes,
                            call->shape->in.party == SHMCOLL_THE_ROOT ? "root" : "rank",
                            (int) call->mismatch.peer, call->mismatch.sent_bytes);
    if (input || output || call->combiner.failed)
        return shmcoll_fail(SHMCOLL_ERR_CALLBACK, "%s: the function to %s failed", name,
                            input    ? "pack"
                            : output ? "unpack"
                                     : "combine");
    return call->status;
}

shmcoll_status shmcoll_call_run(shmcoll_call *call)
{
    shmcoll_wait wait = {0};
    shmcoll_progress_settle(call->team);
    for (size_t done = 0; !shmcoll_call_advance(call); done = call->offset) {
        /* Moving on starts a new wait, but the host's turn must still come round. */
        if (call->offset != done && call->team->wait.mode != SHMCOLL_WAIT_YIELD)
            wait.rests = 0;
        if (!shmcoll_team_wait(call->team, &wait))
            shmcoll_call_abandon(call);
    }
    return shmcoll_call_result(call);
}
