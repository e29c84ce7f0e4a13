/* Rabenseifner's algorithm as a systolic pipeline, for long allreduces and for reduce_scatter.
 *
 * In sliced.c a chunk goes up the slice trees and down again before the next one starts. Here every
 * level works at once, each on another chunk. In each step a rank first writes three things:
 *
 *   its input of one chunk       of which each member of its clique combines a slice
 *   a partial slice              of the chunk before that, for its parent
 *   a finished slice             of an older chunk, for its children and its clique
 *
 * and then reads what its neighbours wrote. So n chunks take n + 2h + 1 waits in trees of height h.
 * Deeper cliques start earlier, so that a rank holds only one partial slice and one finished one.
 * The order of combining is that of sliced.c. A reduce_scatter's blocks count as one message, of
 * which each rank keeps its own part. */
#include "coll/alg/algs.h"

/* The bytes of the blocks below `end`, in a message that has one for each rank. */
static size_t bytes_below(const shmcoll_call *call, int32_t end)
{
    size_t bytes = 0;
    for (int32_t rank = 0; rank < end; rank++)
        bytes += shmcoll_block_of(&call->args.in, rank).bytes;
    return bytes;
}

static size_t message_bytes(const shmcoll_call *call)
{
    return call->info->in.per_rank ? bytes_below(call, call->team->size) : call->bytes;
}

bool shmcoll_pipeline_cuts(const shmcoll_call *call)
{
    if (call->algorithm == SHMCOLL_ALG_STRIPED)
        return call->info->combines;
    return call->algorithm == SHMCOLL_ALG_SLICED && !call->info->rooted &&
           !call->team->peers.slice_trees->flat &&
           call->combiner.element_bytes <= SHMCOLL_PIPELINE_MOST_ELEMENT_BYTES;
}

size_t shmcoll_pipeline_chunk_bytes(const shmcoll_call *call, size_t span)
{
    const size_t slices = (size_t) call->team->peers.slice_trees->slice_count;
    const size_t grain = shmcoll_slice_grain(call);
    size_t slice = MIN(span, shmcoll_call_room(call)) / (slices + 2);
    if (!call->team->config.crowded)
        slice = MIN(slice, MAX(shmcoll_select_pipeline_bytes(message_bytes(call)) / slices,
                               SHMCOLL_HANDOVER_BYTES));
    return MAX(slice / grain * grain * slices, grain);
}

/* ---- The caller's buffers, as ranges of the message ---- */

static const char *read_input(shmcoll_call *call, shmcoll_slice range, char *room)
{
    const shmcoll_data *in = &call->args.in;
    if (!call->info->in.per_rank)
        return shmcoll_piece_read(
            &call->packer, shmcoll_piece_of(in, call->team->rank, range.offset, range.bytes), room);
    size_t done = 0;
    for (int32_t rank = 0; done < range.bytes; rank++) {
        const shmcoll_piece piece = shmcoll_piece_of(in, rank, range.offset, range.bytes - done);
        shmcoll_piece_copy(&call->packer, piece, room + done);
        done += piece.bytes;
        range.offset -= MIN(range.offset, piece.block.bytes);
    }
    return room;
}

static void stage_input(shmcoll_call *call, shmcoll_slice range, char *cell)
{
    const char *data = read_input(call, range, cell);
    if (data != cell)
        shmcoll_cells_write(call->step.channel->streams, cell, data, range.bytes);
}

/* The part of a range that belongs in this rank's output. */
static shmcoll_slice kept_part(const shmcoll_call *call, shmcoll_slice range)
{
    const size_t first = MAX(range.offset, call->output_start);
    const size_t end = MIN(range.offset + range.bytes, call->output_start + call->args.out.bytes);
    return (shmcoll_slice){first, end > first ? end - first : 0};
}

static void write_output(shmcoll_call *call, shmcoll_slice range, const char *data)
{
    const shmcoll_slice kept = kept_part(call, range);
    if (kept.bytes)
        shmcoll_piece_write(&call->unpacker,
                            shmcoll_piece_of(&call->args.out, call->team->rank,
                                             kept.offset - call->output_start, kept.bytes),
                            data + (kept.offset - range.offset));
}

/* ---- One step ---- */

/* The chunk that is `lag` steps behind the call's offset. Empty if there is none. */
static shmcoll_slice chunk_behind(const shmcoll_call *call, int32_t lag)
{
    const size_t back = (size_t) lag * call->chunk_bytes;
    if (call->offset < back || call->offset - back >= call->message_bytes)
        return (shmcoll_slice){0};
    const size_t offset = call->offset - back;
    return (shmcoll_slice){offset, MIN(call->chunk_bytes, call->message_bytes - offset)};
}

static shmcoll_slice slice_in(const shmcoll_call *call, shmcoll_slice chunk, int32_t index)
{
    const shmcoll_slice slice = shmcoll_slice_of(call, chunk.bytes, index);
    return (shmcoll_slice){chunk.offset + slice.offset, slice.bytes};
}

/* What this rank works on in the current step. */
typedef struct {
    const shmcoll_slice_trees *trees;
    shmcoll_slice staged, collected;    /* chunks */
    shmcoll_slice own, rising, falling; /* slices: to combine, to pass up, and to take from above */
    size_t partial_at, finished_at;     /* in a span */
    char *partial, *finished;           /* kept from one step to the next */
} work;

static work work_of(const shmcoll_call *call)
{
    const shmcoll_slice_trees *trees = call->team->peers.slice_trees;
    const int32_t up = trees->height - trees->depth, down = trees->height + trees->depth;
    const size_t longest = shmcoll_slice_of(call, call->chunk_bytes, 0).bytes;
    work now = {trees,
                chunk_behind(call, up),
                chunk_behind(call, down + 1),
                .partial_at = call->chunk_bytes,
                .finished_at = call->chunk_bytes + longest,
                .partial = call->team->scratch.sink,
                .finished = call->team->scratch.sink};
    now.own = slice_in(call, now.staged, trees->index);
    /* At the top a partial slice is a finished one. */
    if (trees->depth > 0) {
        now.rising = slice_in(call, chunk_behind(call, up + 1), trees->index);
        now.falling = slice_in(call, chunk_behind(call, down), trees->index);
        now.finished += longest;
    }
    return now;
}

static bool write_span(shmcoll_call *call, const work *now)
{
    shmcoll_step *step = &call->step;
    const shmcoll_slice finished = slice_in(call, now->collected, now->trees->index);
    if (now->staged.bytes == 0 && now->rising.bytes == 0 && finished.bytes == 0)
        return step->posted = true;
    if (!shmcoll_step_claim(step))
        return false;

    char *cell = shmcoll_step_cell(step);
    const size_t before = now->own.offset - now->staged.offset, after = before + now->own.bytes;
    stage_input(call, (shmcoll_slice){now->staged.offset, before}, cell);
    stage_input(call, (shmcoll_slice){now->staged.offset + after, now->staged.bytes - after},
                cell + after);
    shmcoll_batch_write(step, (uint32_t) now->partial_at, now->partial, now->rising.bytes);
    shmcoll_batch_write(step, (uint32_t) now->finished_at, now->finished, finished.bytes);
    shmcoll_step_publish(step, now->trees->nearby);
    write_output(call, finished, now->finished);
    step->value = call->source = read_input(call, now->own, call->team->scratch.source);
    return true;
}

static bool read_member(shmcoll_call *call, const work *now, int32_t index)
{
    shmcoll_step *step = &call->step;
    const shmcoll_slice finished = slice_in(call, now->collected, index);
    if (now->own.bytes == 0 && kept_part(call, finished).bytes == 0)
        return true;
    const char *theirs = shmcoll_step_read(step, now->trees->clique.rank[index]);
    if (!theirs)
        return false;
    if (now->own.bytes)
        shmcoll_slice_combine(call, now->partial, call->source,
                              theirs + (now->own.offset - now->staged.offset));
    write_output(call, finished, theirs + now->finished_at);
    return true;
}

static bool read_child(shmcoll_call *call, const work *now, int32_t child)
{
    shmcoll_step *step = &call->step;
    const char *theirs = shmcoll_step_read(step, child);
    if (!theirs)
        return false;
    shmcoll_step_combine(step, now->partial, step->value, theirs + now->partial_at);
    return true;
}

static bool take_step(shmcoll_call *call)
{
    shmcoll_step *step = &call->step;
    const work now = work_of(call);
    const shmcoll_links *tree = &now.trees->across;
    const int32_t members = now.trees->clique.count - 1;

    step->bytes = 2 * now.finished_at - now.partial_at;
    step->count = now.own.bytes / call->combiner.element_bytes;
    shmcoll_step_begin(step, now.partial);
    if (!step->posted && !write_span(call, &now))
        return false;
    for (; step->peers_read < members; step->peers_read++)
        if (!read_member(call, &now, shmcoll_operand_index(now.trees, step->peers_read)))
            return false;
    for (; now.own.bytes && step->peers_read < members + tree->children.count; step->peers_read++)
        if (!read_child(call, &now, tree->children.rank[step->peers_read - members]))
            return false;
    if (now.falling.bytes) {
        const char *theirs = shmcoll_step_read(step, tree->parent.rank[0]);
        if (!theirs)
            return false;
        shmcoll_copy(now.finished, theirs + now.finished_at, now.falling.bytes);
    }
    if (now.own.bytes && step->value != now.partial)
        shmcoll_copy(now.partial, step->value, now.own.bytes);
    return shmcoll_step_end(step);
}

void shmcoll_pipeline_begin(shmcoll_call *call)
{
    call->message_bytes = message_bytes(call);
    call->output_start = call->info->in.per_rank ? bytes_below(call, call->team->rank) : 0;
    call->chunk_bytes = MIN(call->chunking.chunk_bytes, call->message_bytes);
    shmcoll_step_init(&call->step, &call->team->channel, SHMCOLL_IN_CELLS, &call->combiner, 0);
}

bool shmcoll_pipeline_move(shmcoll_call *call)
{
    const size_t lag = (size_t) (2 * call->team->peers.slice_trees->height + 1) * call->chunk_bytes;
    for (; call->offset < call->message_bytes + lag; call->offset += call->chunk_bytes)
        if (!take_step(call))
            return false;
    return true;
}
