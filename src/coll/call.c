/* The stages of a call, and its loop over chunks. */
#include <inttypes.h>

#include "coll/alg/algs.h"
#include "coll/request.h"
#include "coll/sparse.h"

static bool (*const move[])(shmcoll_call *) = {
#define ALGORITHM(NAME, name, ...) shmcoll_##name##_move,
#include "coll/alg/algs.def"
};

/* A call passes through these in order, and leaves out what it does not need. */
enum {
    START,
    CHECK,
    ASK_FOR_WISH,
    AGREE_ON_LENGTH,
    ADD_BULK,
    EXCHANGE_SPARSELY,
    RELAY_GATHER,
    CUT_CHUNKS,
    OFFER_BUFFERS,
    RESYNCHRONISE,
    OPEN_CHUNK,
    MOVE_CHUNK,
    MOVE_ALL_CHUNKS,
    RETURN_BUFFERS,
    RECORD_TIME,
    OVER
};

/* ---- Before the first chunk ---- */

/* In an allgatherv or a reduce_scatter, a rank whose blocks are empty waits for nobody. A rare
 * barrier bounds its lead. */
static int next_chunk(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    const uint64_t position = shmcoll_channel_position(&team->channel);

    if (call->info->lengths == SHMCOLL_EVEN ||
        position - team->synchronised_at < SHMCOLL_MOST_LEAD_LINES)
        return OPEN_CHUNK;
    team->synchronised_at = position;
    return RESYNCHRONISE;
}

static int begin_chunks(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    SHMCOLL_ASSERT(shmcoll_serves(call->algorithm, call->args.operation));
    ++*shmcoll_call_tally(call);
    call->combiner.spare = team->scratch.spare;
    call->offset = 0;
    /* A barrier and an empty bcast, the first two operations, still move one span. */
    const bool empty = call->bytes == 0 && call->args.operation > SHMCOLL_BCAST;
    /* A gather's sender with an empty block cannot know whether the others' are empty too. */
    if (!empty || call->args.operation == SHMCOLL_GATHER)
        shmcoll_signature_count(&team->channel.signature);
    if (empty)
        return OVER;
    /* A rank that is alone needs no ring, and so no bulk cells, to copy its own block. */
    if (team->size == 1 && call->bytes > SHMCOLL_SMALL_SPAN_BYTES) {
        if (call->has_input && call->has_output)
            shmcoll_call_move_own_block(call);
        return OVER;
    }
    /* This rank found its own blocks to be of unequal length and sends less than its peers expect,
     * so they must get an error too. */
    if (SHMCOLL_RARELY(call->status != SHMCOLL_OK) && !shmcoll_senders_tell_length(call->info))
        shmcoll_signature_poison(&team->channel.signature, team->rank, 0);
    if (!shmcoll_pipeline_applies(call))
        return next_chunk(call);
    shmcoll_pipeline_begin(call);
    return MOVE_ALL_CHUNKS;
}

static bool borrow_scratch(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    if (!team->bulk.region.slabs || shmcoll_select_span_bytes(call) <= SHMCOLL_SMALL_SPAN_BYTES)
        return true;
    const shmcoll_scratch larger =
        shmcoll_scratch_borrow(shmcoll_channel_most_bytes(&team->channel, SHMCOLL_IN_CELLS));
    if (larger.source) {
        call->teams_scratch = team->scratch;
        team->scratch = larger;
    }
    return larger.source != NULL;
}

static int cut_chunks(shmcoll_call *call)
{
    if (!borrow_scratch(call))
        return CUT_CHUNKS;
    const shmcoll_status refusal = shmcoll_bulk_refusal(call->team, call->bytes);
    if (SHMCOLL_RARELY(refusal) && call->may_decline) {
        call->status = refusal;
        return OVER;
    }
    call->chunking = shmcoll_select_chunking(call);
    if (call->chunking.chunk_bytes == 0) {
        call->status = SHMCOLL_DECLINED_ELEMENT;
        return OVER;
    }
    call->trial = NULL;
    const bool directly = shmcoll_transfer_choose(call) == SHMCOLL_DIRECTLY;
    if (call->in_short_laps)
        call->chunking = shmcoll_select_chunking(call);
    if (!directly && !(call->direct_by_name && shmcoll_direct_can_stand_in(call)))
        return begin_chunks(call);
    shmcoll_reach_begin(call);
    return OFFER_BUFFERS;
}

static int begin_in_lines(shmcoll_call *call)
{
    call->algorithm = SHMCOLL_ALG_LINES;
    call->chunking =
        (shmcoll_chunking){SHMCOLL_LINES_MOST_BYTES, call->team->peers.schedule->count};
    return begin_chunks(call);
}

static int choose_algorithm(shmcoll_call *call)
{
    /* A short call skips the selection, by the same test as the fast path. */
    if (call->bytes < call->team->selection[call->args.operation].one_span_below &&
        !call->combiner.reduction)
        return begin_in_lines(call);
    call->algorithm = shmcoll_select(call);
    if ((call->direct_by_name = call->algorithm == SHMCOLL_ALG_DIRECT))
        call->algorithm = shmcoll_select_for_ring(call);
    call->ring_algorithm = call->algorithm;
    return shmcoll_bulk_wanted(call->team, shmcoll_select_span_bytes(call)) ? ADD_BULK
                                                                            : cut_chunks(call);
}

/* Called after a control message. If its signature was wrong, it came from another call. This rank
 * then cannot know how its peers cut this one into spans, so the team is lost. */
static bool fell_out_of_step(shmcoll_call *call)
{
    if (!SHMCOLL_RARELY(shmcoll_signature_poisoned(&call->team->channel.signature)))
        return false;
    shmcoll_watchdog_set_out_of_step(call->team, call->team->channel.signature.peer);
    shmcoll_call_abandon(call);
    return true;
}

static void count_call(shmcoll_call *call)
{
    ++*shmcoll_call_tally(call);
    shmcoll_signature_count(&call->team->channel.signature);
}

/* ---- A sparse exchange, which has no chunks ---- */

/* The call's `bytes` are the longest block of any rank, or 0 if they have not agreed on that. */
static int begin_sparse(shmcoll_call *call)
{
    const shmcoll_status refusal = shmcoll_bulk_refusal(call->team, call->bytes);
    if (SHMCOLL_RARELY(refusal) && call->may_decline) {
        call->status = refusal;
        return OVER;
    }
    shmcoll_sparse_begin(call);
    return EXCHANGE_SPARSELY;
}

static int ask_for_wish(shmcoll_call *call)
{
    bool due;
    if (!shmcoll_bulk_ask_if_due(call->team, &due))
        return ASK_FOR_WISH;
    return due && shmcoll_bulk_wanted(call->team, SIZE_MAX) ? ADD_BULK : begin_sparse(call);
}

/* Only a team that has been refused bulk cells agrees on a length: to try again, or to decline. */
static int prepare_sparse(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    shmcoll_team_sign(team, call->args.operation, call->args.root, 0);
    call->bytes = 0;
    call->agreed_bytes = call->own_bytes;
    return team->bulk.region.slabs ? begin_sparse(call)
           : team->bulk.refusal    ? AGREE_ON_LENGTH
                                   : ask_for_wish(call);
}

static int agree_on_longest(shmcoll_call *call)
{
    const bool agreed = shmcoll_control_max(&call->control, call->team, &call->agreed_bytes, 1);
    if (fell_out_of_step(call))
        return OVER;
    if (!agreed)
        return AGREE_ON_LENGTH;
    call->bytes = (size_t) call->agreed_bytes;
    return shmcoll_bulk_wanted(call->team, call->bytes) ? ADD_BULK : begin_sparse(call);
}

static int exchange_sparsely(shmcoll_call *call)
{
    const bool ended = shmcoll_sparse_move(call);
    if (fell_out_of_step(call))
        return OVER;
    if (!ended)
        return EXCHANGE_SPARSELY;
    count_call(call);
    return call->timed ? RECORD_TIME : OVER;
}

/* ---- The length of any other call ---- */

static bool relays_gather(const shmcoll_call *call)
{
    return call->args.operation == SHMCOLL_GATHER && call->team->selection[SHMCOLL_GATHER].relays;
}

/* The lengths go up a tree, and short blocks go with them. If the ring is too small for all short
 * blocks, the others follow in lines, and every rank must take that span. */
static int relay_gather(shmcoll_call *call)
{
    const bool ended = shmcoll_relayed_gather(call);
    if (fell_out_of_step(call))
        return OVER;
    if (!ended)
        return RELAY_GATHER;
    if (call->bytes > SHMCOLL_GATHER_SPAN_BYTES)
        return choose_algorithm(call);
    if (call->bytes > call->chunking.chunk_bytes)
        return begin_in_lines(call);
    if (call->chunking.chunk_bytes < SHMCOLL_GATHER_SPAN_BYTES) {
        shmcoll_lines_next(&call->team->channel.lines, 0, SHMCOLL_GATHER_SPAN_BYTES);
        shmcoll_lines_finish(&call->team->channel.lines, 0);
    }
    call->algorithm = SHMCOLL_ALG_RELAYED;
    count_call(call);
    return OVER;
}

static int agree_on_length(shmcoll_call *call)
{
    if (shmcoll_is_sparse(call->info))
        return agree_on_longest(call);
    if (relays_gather(call) && shmcoll_relayed_gather_begin(call))
        return RELAY_GATHER;
    const bool agreed = shmcoll_lengths_agree(call);
    return fell_out_of_step(call) ? OVER : agreed ? choose_algorithm(call) : AGREE_ON_LENGTH;
}

static int add_bulk(shmcoll_call *call)
{
    const bool tried = shmcoll_bulk_set_up(call->team);
    if (fell_out_of_step(call))
        return OVER;
    if (!tried)
        return ADD_BULK;
    if (shmcoll_is_sparse(call->info))
        return begin_sparse(call);
    return call->algorithm == SHMCOLL_ALGORITHM_COUNT ? AGREE_ON_LENGTH : cut_chunks(call);
}

static int offer_buffers(shmcoll_call *call)
{
    shmcoll_reach reach;
    if (!shmcoll_reach_agree(call, &reach))
        return OFFER_BUFFERS;
    if (fell_out_of_step(call))
        return OVER;
    if (shmcoll_transfer_accepts(call, reach)) {
        call->algorithm = SHMCOLL_ALG_DIRECT;
        /* Slices may still pass between cliques through the ring. */
        if (call->ring_algorithm != SHMCOLL_ALG_SLICED)
            call->chunking.chunk_bytes = call->bytes;
    }
    return begin_chunks(call);
}

/* A root that cannot pack its elements sends nothing, so that the others get an error too. */
static void prepare_bcast(shmcoll_call *call)
{
    const shmcoll_layout *layout = call->args.in.layout;
    if (layout && call->bytes >= call->team->selection[SHMCOLL_BCAST].one_span_below &&
        call->bytes &&
        !shmcoll_packer_reserve(&call->packer, call->args.root, layout->element_bytes))
        call->bytes = 0;
}

static int find_length(shmcoll_call *call)
{
    if (shmcoll_is_sparse(call->info))
        return prepare_sparse(call);
    shmcoll_lengths_begin(call);
    if (relays_gather(call) &&
        shmcoll_bulk_wanted(call->team, shmcoll_relayed_gather_span_bytes(call->team))) {
        call->algorithm = SHMCOLL_ALGORITHM_COUNT;
        return ADD_BULK;
    }
    if (call->args.operation == SHMCOLL_BCAST)
        prepare_bcast(call);
    return shmcoll_senders_tell_length(call->info) ? AGREE_ON_LENGTH : choose_algorithm(call);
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
    if (SHMCOLL_RARELY(call->team->watchdog.lost)) {
        shmcoll_call_abandon(call);
        return OVER;
    }
    if (call->team->listing.directory && !shmcoll_check_owns(call) &&
        !(call->pins_bulk = shmcoll_bulk_pin(call->team)))
        return START;
    if (SHMCOLL_RARELY(call->team->watchdog.timeout_ns) && !shmcoll_check_owns(call))
        shmcoll_watchdog_announce(call->team, call->args.operation, call->args.root);
    if (!SHMCOLL_RARELY(call->team->check) || shmcoll_check_owns(call))
        return find_length(call);
    shmcoll_check_begin(call);
    return CHECK;
}

/* ---- The chunk loop ---- */

/* Whether the algorithm may write straight to the caller's buffer. An in-place reduce_scatter may
 * not, because its output lies over blocks that have yet to be sent. */
static bool sinks_directly(const shmcoll_call *call, const shmcoll_piece *piece)
{
    return piece->bytes && !piece->block.layout &&
           !(call->info->combines && call->info->in.per_rank &&
             piece->block.buffer == shmcoll_block_of(&call->args.in, 0).buffer);
}

static int open_chunk(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    SHMCOLL_ASSERT(call->offset <= call->bytes);

    call->chunk_bytes = MIN(call->bytes - call->offset, call->chunking.chunk_bytes);
    if (!call->info->in.per_rank && !shmcoll_call_packs_in_cells(call))
        call->source =
            shmcoll_piece_read(&call->packer, shmcoll_call_piece(call, &call->args.in, team->rank),
                               team->scratch.source);
    call->sink = NULL;
    if (!call->info->out.per_rank) {
        const shmcoll_piece piece = shmcoll_call_piece(call, &call->args.out, team->rank);
        call->sink = sinks_directly(call, &piece) ? (char *) piece.block.buffer + piece.offset
                                                  : team->scratch.sink;
    }
    call->phase = 0;
    call->round = 0;
    shmcoll_step_init(&call->step, &team->channel, shmcoll_call_carrier(call), &call->combiner, 0);
    shmcoll_call_size_step(call, call->chunk_bytes);
    return MOVE_CHUNK;
}

static void free_buffers(shmcoll_call *call)
{
    if (call->teams_scratch.source) {
        shmcoll_scratch_return(call->team->scratch);
        call->team->scratch = call->teams_scratch;
        call->teams_scratch.source = NULL;
    }
    if (call->packer.holds_elements)
        shmcoll_packer_free(&call->packer, call->team->size);
    if (call->unpacker.holds_elements)
        shmcoll_packer_free(&call->unpacker, call->team->size);
}

static int end_chunks(shmcoll_call *call)
{
    const shmcoll_signature *signature = &call->team->channel.signature;
    /* Copy the signature: the team's next call may overwrite it before the result is asked for. */
    if (SHMCOLL_RARELY(shmcoll_signature_poisoned(signature)) && !call->status) {
        call->status = SHMCOLL_ERR_MISMATCH;
        call->signature = *signature;
    }
    return call->algorithm == SHMCOLL_ALG_DIRECT ? RETURN_BUFFERS
           : call->timed                         ? RECORD_TIME
                                                 : OVER;
}

static int move_chunk(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    if (!move[call->algorithm](call))
        return MOVE_CHUNK;
    SHMCOLL_ASSERT(!call->step.begun && !team->channel.receives.posted);
    if (call->sink == team->scratch.sink)
        shmcoll_piece_write(&call->unpacker, shmcoll_call_piece(call, &call->args.out, team->rank),
                            call->sink);
    call->offset += call->chunk_bytes;
    return call->offset < call->bytes ? next_chunk(call) : end_chunks(call);
}

/* If the kernel has refused a copy, no input was overwritten, and the call starts again in the
 * ring. */
static int return_buffers(shmcoll_call *call)
{
    if (!shmcoll_reach_end(call))
        return RETURN_BUFFERS;
    if (fell_out_of_step(call))
        return OVER;
    if (!call->copy_failed)
        return call->timed ? RECORD_TIME : OVER;
    --*shmcoll_call_tally(call);
    call->algorithm = call->ring_algorithm;
    call->chunking = shmcoll_select_chunking(call);
    call->timed = false;
    return begin_chunks(call);
}

/* Returns the stage to be in next, which is the same one if a peer is not ready. */
static int work_on_stage(shmcoll_call *call)
{
    switch (call->stage) {
    case START:
        return start(call);
    case CHECK:
        return check(call);
    case ASK_FOR_WISH:
        return ask_for_wish(call);
    case EXCHANGE_SPARSELY:
        return exchange_sparsely(call);
    case RELAY_GATHER:
        return relay_gather(call);
    case MOVE_ALL_CHUNKS:
        return shmcoll_pipeline_move(call) ? end_chunks(call) : MOVE_ALL_CHUNKS;
    case AGREE_ON_LENGTH:
        return agree_on_length(call);
    case ADD_BULK:
        return add_bulk(call);
    case CUT_CHUNKS:
        return cut_chunks(call);
    case OFFER_BUFFERS:
        return offer_buffers(call);
    case RETURN_BUFFERS:
        return return_buffers(call);
    case RECORD_TIME:
        return shmcoll_transfer_record(call) ? OVER : RECORD_TIME;
    case RESYNCHRONISE:
        return shmcoll_control_max(&call->control, call->team, &call->agreed_bytes, 1)
                   ? OPEN_CHUNK
                   : RESYNCHRONISE;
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
    free_buffers(call);
    /* A lost team's peers may still be anywhere, so its cells stay pinned. */
    if (call->pins_bulk && !call->team->watchdog.lost)
        shmcoll_bulk_unpin(call->team);
    call->pins_bulk = false;
    return true;
}

bool shmcoll_call_has_begun(const shmcoll_call *call)
{
    return call->stage != START;
}

void shmcoll_call_abandon(shmcoll_call *call)
{
    if (call->offered)
        shmcoll_reach_withdraw(call->team);
    free_buffers(call);
    call->status = SHMCOLL_ERR_PEER; /* shmcoll_watchdog_failure knows the cause */
    call->stage = OVER;
}

/* ---- After the last ---- */

shmcoll_status shmcoll_call_result(const shmcoll_call *call)
{
    const char *name = call->info->name;
    const shmcoll_status input = call->packer.status, output = call->unpacker.status;

    if (call->status == SHMCOLL_ERR_PEER)
        return shmcoll_watchdog_failure(call->team, call->args.operation);
    if (input == SHMCOLL_ERR_MEMORY || output == SHMCOLL_ERR_MEMORY)
        return shmcoll_fail(SHMCOLL_ERR_MEMORY, "%s: no memory to pack an element", name);
    if (call->status == SHMCOLL_ERR_MISMATCH && call->team->check && call->finding.subject)
        return shmcoll_check_failure(&call->finding);
    if (call->status == SHMCOLL_ERR_MISMATCH && shmcoll_signature_poisoned(&call->signature))
        return shmcoll_mismatch_failure(call->team, call->args.operation, &call->signature);
    if (call->status == SHMCOLL_ERR_MISMATCH)
        return shmcoll_fail(call->status,
                            "%s: rank %d expects %" PRIu64 " bytes, but %s %d sends %" PRIu64, name,
                            (int) call->team->rank, call->mismatch.expected_bytes,
                            call->info->in.who == SHMCOLL_ROOT ? "root" : "rank",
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
    if (SHMCOLL_RARELY(!shmcoll_progress_idle(call->team)))
        shmcoll_progress_until_idle(call->team);
    for (size_t done = 0; !shmcoll_call_advance(call); done = call->offset) {
        /* A chunk that ends restarts the back-off. Not when yielding, where only a wait of several
         * back-offs drives the host's progress, which a long call must still do. */
        if (call->offset != done && call->team->wait.mode != SHMCOLL_WAIT_YIELD)
            wait.backoffs = 0;
        if (shmcoll_team_backs_off(call->team, &wait) && shmcoll_call_has_begun(call) &&
            !shmcoll_watchdog_check(call->team))
            shmcoll_call_abandon(call);
    }
    return shmcoll_call_result(call);
}
