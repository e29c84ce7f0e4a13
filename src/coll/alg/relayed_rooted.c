/* Gather and scatter of short blocks along a tree, in which a rank passes on those of its subtree.
 */
#include "coll/alg/algs.h"

static const shmcoll_subtree *subtree_of(const shmcoll_call *call)
{
    return &call->team->peers.subtrees[call->args.root];
}

/* ---- Scatter: a span has a slot for each rank, in an order that keeps subtrees together ---- */

static bool scatter_from_root(shmcoll_call *call, size_t offset, size_t bytes)
{
    const shmcoll_team *team = call->team;
    shmcoll_step *step = &call->step;
    if (!shmcoll_step_claim(step))
        return false;
    const int32_t *position = team->peers.nearest_first.forest->position;
    char *cell = shmcoll_step_cell(step);
    for (int32_t rank = 0; rank < team->size; rank++)
        shmcoll_piece_copy(&call->packer, shmcoll_piece_of(&call->args.in, rank, offset, bytes),
                           cell + (size_t) position[rank] * bytes);
    shmcoll_step_publish(step, subtree_of(call)->links.children);
    step->value = cell;
    return true;
}

static bool scatter_onwards(shmcoll_call *call, size_t bytes)
{
    const shmcoll_subtree *subtree = subtree_of(call);
    shmcoll_step *step = &call->step;
    const char *slots = step->value = shmcoll_step_read(step, subtree->links.parent.rank[0]);
    if (!slots || subtree->links.children.count == 0)
        return slots != NULL;
    if (!shmcoll_step_claim(step))
        return false;
    const size_t first = (size_t) subtree->first * bytes;
    shmcoll_batch_write(step, (uint32_t) first, slots + first, (size_t) subtree->size * bytes);
    shmcoll_step_publish(step, subtree->links.children);
    return true;
}

bool shmcoll_relayed_scatter(shmcoll_call *call, size_t offset, size_t bytes)
{
    const shmcoll_team *team = call->team;
    shmcoll_step *step = &call->step;
    step->bytes = (size_t) team->size * bytes;
    shmcoll_step_begin(step, NULL);
    if (!(call->has_input ? scatter_from_root(call, offset, bytes) : scatter_onwards(call, bytes)))
        return false;
    const shmcoll_piece own = shmcoll_piece_of(&call->args.out, team->rank, offset, bytes);
    const size_t position = (size_t) team->peers.nearest_first.forest->position[team->rank];
    if (!shmcoll_same_memory(own.block, shmcoll_block_of(&call->args.in, team->rank)))
        shmcoll_piece_write(&call->unpacker, own, (const char *) step->value + position * bytes);
    return shmcoll_step_end(step);
}

/* ---- Gather: a span has the length of its records, and then a record for each rank ---- */

/* Followed by the block, or by the length of one that is too long for the tree. */
typedef struct {
    int32_t rank;
    uint32_t bytes;
} record;

#define TOO_LONG UINT32_MAX

typedef uint64_t records_bytes;

size_t shmcoll_relayed_gather_span_bytes(const shmcoll_team *team)
{
    return sizeof(records_bytes) +
           (size_t) team->size * (sizeof(record) + SHMCOLL_GATHER_SPAN_BYTES);
}

/* The call's chunk is the longest block that goes in a record. */
bool shmcoll_relayed_gather_begin(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    const size_t bytes = MIN(shmcoll_relayed_gather_span_bytes(team),
                             shmcoll_channel_most_bytes(&team->channel, SHMCOLL_IN_CELLS));
    const size_t each = (bytes - sizeof(records_bytes)) / (size_t) team->size;
    if (each < sizeof(record) + sizeof(uint64_t))
        return false;
    shmcoll_step_init(&call->step, &team->channel, SHMCOLL_IN_CELLS, NULL, 0);
    call->step.bytes = bytes;
    call->chunking.chunk_bytes = each - sizeof(record);
    return true;
}

/* `round` counts the bytes of the span that are written. */
static void append(shmcoll_call *call, const void *data, size_t bytes)
{
    shmcoll_batch_write(&call->step, (uint32_t) call->round, data, bytes);
    call->round += (int32_t) bytes;
}

static void append_own_record(shmcoll_call *call)
{
    const int32_t rank = call->team->rank;
    const uint64_t bytes = call->bytes;
    const bool fits = bytes <= call->chunking.chunk_bytes;
    call->round = sizeof(records_bytes);
    append(call, &(record){rank, fits ? (uint32_t) bytes : TOO_LONG}, sizeof(record));
    if (fits)
        append(call,
               shmcoll_piece_read(&call->packer, shmcoll_piece_of(&call->args.in, rank, 0, bytes),
                                  call->team->scratch.source),
               bytes);
    else
        append(call, &bytes, sizeof bytes);
}

static void take_records(shmcoll_call *call, const char *next, const char *end)
{
    while (next < end) {
        record found;
        memcpy(&found, next, sizeof found);
        next += sizeof found;
        uint64_t bytes = found.bytes;
        if (found.bytes == TOO_LONG)
            memcpy(&bytes, next, sizeof bytes);
        shmcoll_lengths_take(call, found.rank, bytes, SHMCOLL_GATHER_SPAN_BYTES + 1);
        if (found.bytes == TOO_LONG) {
            next += sizeof bytes;
            continue;
        }
        shmcoll_piece_write(&call->unpacker,
                            shmcoll_piece_of(&call->args.out, found.rank, 0, found.bytes), next);
        next += found.bytes;
        /* Longer ones may follow in lines. */
        if (call->chunking.chunk_bytes < SHMCOLL_GATHER_SPAN_BYTES)
            shmcoll_lengths_expect(call, found.rank, 0);
    }
}

bool shmcoll_relayed_gather(shmcoll_call *call)
{
    const shmcoll_links *links = &subtree_of(call)->links;
    shmcoll_step *step = &call->step;
    shmcoll_step_begin(step, NULL);
    if (!call->has_output && call->round == 0) {
        if (!shmcoll_step_claim(step))
            return false;
        append_own_record(call);
    }
    for (; step->peers_read < links->children.count; step->peers_read++) {
        const char *theirs = shmcoll_step_read(step, links->children.rank[step->peers_read]);
        /* What a peer in another call has posted is no list of records. */
        if (!theirs || shmcoll_signature_poisoned(&step->channel->signature))
            return false;
        records_bytes bytes;
        memcpy(&bytes, theirs, sizeof bytes);
        theirs += sizeof bytes;
        if (call->has_output)
            take_records(call, theirs, theirs + bytes);
        else
            append(call, theirs, (size_t) bytes);
    }
    if (!call->has_output) {
        const records_bytes bytes = (size_t) call->round - sizeof bytes;
        shmcoll_batch_write(step, 0, &bytes, sizeof bytes);
        shmcoll_step_publish(step, links->parent);
    } else if (call->bytes > call->chunking.chunk_bytes) {
        shmcoll_lengths_settle_own(call);
    } else {
        shmcoll_call_move_own_block(call);
    }
    return shmcoll_step_end(step);
}
