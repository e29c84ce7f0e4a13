/* Outside a sparse exchange all ranks must cut a call at the same offsets, so they need one length
 * for it. Where a block may differ from the room for it, the senders say what that length is:
 *
 *   bcast, scatter       the root, in the first line that it writes
 *   gather               each sender, in the first line that it writes
 *
 * A block that is shorter than the room leaves the rest untouched. A longer one is an error at the
 * receiver, which still takes part in the call. */
#include "coll/alg/algs.h"

/* ---- Fitting a block to its room ---- */

void shmcoll_call_note_mismatch(shmcoll_call *call, int32_t peer, uint64_t expected_bytes,
                                uint64_t sent_bytes)
{
    call->status = SHMCOLL_ERR_MISMATCH;
    call->signature = (shmcoll_signature){0};
    call->mismatch.peer = peer;
    call->mismatch.expected_bytes = expected_bytes;
    call->mismatch.sent_bytes = sent_bytes;
}

static void shorten_output(shmcoll_call *call, int32_t peer, size_t bytes)
{
    shmcoll_team *team = call->team;
    shmcoll_data *output = &call->args.out;

    if (!call->info->out.per_rank) {
        output->bytes = bytes;
        return;
    }
    if (!output->each || output->each != team->shortened_blocks) {
        for (int32_t rank = 0; rank < team->size; rank++)
            team->shortened_blocks[rank] = shmcoll_block_of(&call->args.out, rank);
        output->each = team->shortened_blocks;
    }
    team->shortened_blocks[peer].bytes = bytes;
}

void shmcoll_lengths_expect(shmcoll_call *call, int32_t peer, uint64_t bytes)
{
    const size_t room = shmcoll_block_of(&call->args.out, peer).bytes;
    if (bytes < room)
        shorten_output(call, peer, (size_t) bytes);
    else if (bytes > room && call->has_output)
        shmcoll_call_note_mismatch(call, peer, room, bytes);
}

static size_t own_input_bytes(const shmcoll_call *call)
{
    return shmcoll_block_of(&call->args.in, call->team->rank).bytes;
}

void shmcoll_call_copy_block(shmcoll_call *call, shmcoll_block from, shmcoll_block to)
{
    const int32_t rank = call->team->rank;
    if (from.bytes > to.bytes)
        shmcoll_call_note_mismatch(call, rank, to.bytes, from.bytes);
    if (shmcoll_same_memory(from, to))
        return;
    from.bytes = to.bytes = MIN(from.bytes, to.bytes);
    /* Between two layouts, in parts that stay in the nearest cache. */
    _Alignas(SHMCOLL_LINE_BYTES) char part[8192];
    const size_t most_bytes = from.layout ? sizeof part : to.bytes;
    for (size_t offset = 0; offset < to.bytes; offset += most_bytes) {
        const size_t bytes = MIN(to.bytes - offset, most_bytes);
        const char *data =
            shmcoll_piece_read(&call->packer, (shmcoll_piece){from, rank, offset, bytes}, part);
        shmcoll_piece_write(&call->unpacker, (shmcoll_piece){to, rank, offset, bytes}, data);
    }
    shmcoll_packer_forget(&call->packer, rank);
    shmcoll_packer_forget(&call->unpacker, rank);
}

void shmcoll_call_move_own_block(shmcoll_call *call)
{
    shmcoll_call_copy_block(call, shmcoll_block_of(&call->args.in, call->team->rank),
                            shmcoll_block_of(&call->args.out, call->team->rank));
}

/* ---- Without communication ---- */

/* An allgather whose own block differs in length from its room. The peers expect the room's length,
 * so the block is copied there first, and the whole room is sent. */
static void fit_allgather(shmcoll_call *call)
{
    const shmcoll_block room = shmcoll_block_of(&call->args.out, call->team->rank);
    shmcoll_call_move_own_block(call);
    call->args.in = (shmcoll_data){.buffer = room.buffer, room.bytes, room.layout};
    call->bytes = 0;
    for (int32_t rank = 0; rank < call->team->size; rank++)
        call->bytes = MAX(call->bytes, shmcoll_block_of(&call->args.out, rank).bytes);
}

static void fit_alltoall(shmcoll_call *call)
{
    call->bytes = MIN(own_input_bytes(call), shmcoll_block_of(&call->args.out, 0).bytes);
    for (int32_t rank = 0; rank < call->team->size; rank++)
        shmcoll_lengths_expect(call, rank, own_input_bytes(call));
}

/* ---- From the root ---- */

static shmcoll_links links_from_root(const shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    if (call->args.operation == SHMCOLL_BCAST)
        return team->peers.down[call->args.root];
    if (team->selection[SHMCOLL_SCATTER].relays)
        return team->peers.subtrees[call->args.root].links;
    if (team->rank == call->args.root)
        return (shmcoll_links){.children = {team->peers.ascending, team->size}};
    return (shmcoll_links){.parent = shmcoll_one_rank(team, call->args.root)};
}

/* Whether a message of the call's length is one span of lines, whose header gives the length. */
static bool goes_in_lines(const shmcoll_call *call)
{
    return call->bytes < call->team->selection[call->args.operation].one_span_below &&
           (call->bytes > 0 || call->args.operation == SHMCOLL_BCAST);
}

static void follow_root(shmcoll_call *call)
{
    const size_t room = call->own_bytes;
    /* An empty bcast is how a root that has failed tells the others. */
    const bool tolerated =
        call->team->accepts_shorter_bcasts && call->agreed_bytes > 0 && call->agreed_bytes < room;
    call->bytes = (size_t) call->agreed_bytes;
    if (call->args.operation != SHMCOLL_BCAST || tolerated) {
        shmcoll_lengths_expect(call, call->args.root, call->agreed_bytes);
    } else if (call->agreed_bytes != room && call->has_output) {
        shmcoll_call_note_mismatch(call, call->args.root, room, call->agreed_bytes);
        /* Its children must not be left waiting, so it carries on without its buffer. */
        call->args.out = (shmcoll_data){0};
    }
}

static bool receive_from_root(shmcoll_call *call)
{
    enum { PEEK, FORWARD_LENGTH };
    shmcoll_channel *channel = &call->team->channel;
    const shmcoll_links links = links_from_root(call);

    if (call->phase == PEEK) {
        uint32_t length = goes_in_lines(call) ? (uint32_t) call->bytes : SHMCOLL_CONTROL_LINE;
        if (links.parent.count) {
            const shmcoll_line *first =
                shmcoll_lines_peek(&channel->lines, &channel->signature, links.parent.rank[0],
                                   length == SHMCOLL_CONTROL_LINE ? 0 : length);
            if (!first)
                return false;
            length = shmcoll_line_length(first);
        }
        call->agreed_bytes = length == SHMCOLL_CONTROL_LINE ? call->bytes : length;
        call->phase = length == SHMCOLL_CONTROL_LINE ? FORWARD_LENGTH : PEEK;
    }
    if (call->phase == FORWARD_LENGTH &&
        !shmcoll_control_bcast(&call->control, call->team, &links, &call->agreed_bytes,
                               sizeof call->agreed_bytes))
        return false;
    follow_root(call);
    return true;
}

/* ---- To the root ---- */

/* The span in which a gather's senders announce blocks that do not go in lines. */
static shmcoll_step *begin_announcement(shmcoll_call *call)
{
    shmcoll_step *step = &call->step;
    step->bytes = sizeof call->agreed_bytes;
    step->slack = SHMCOLL_GATHER_SPAN_BYTES - step->bytes;
    shmcoll_step_begin(step, NULL);
    return step;
}

static bool send_to_root(shmcoll_call *call)
{
    const shmcoll_ranks root = shmcoll_one_rank(call->team, call->args.root);
    if (goes_in_lines(call))
        return true;
    call->agreed_bytes = call->bytes;
    return shmcoll_step_post(begin_announcement(call), &call->agreed_bytes, &root) &&
           shmcoll_step_end(&call->step);
}

/* Once `phase` is 1, `agreed_bytes` is the longest so far. */
void shmcoll_lengths_take(shmcoll_call *call, int32_t sender, uint64_t bytes, size_t equal_from)
{
    shmcoll_lengths_expect(call, sender, bytes);
    const uint64_t before = call->agreed_bytes;
    call->bytes = (size_t) (call->agreed_bytes = MAX(before, bytes));
    /* See SHMCOLL_GATHER_SPAN_BYTES. */
    if (call->phase && before != bytes && call->bytes >= equal_from)
        shmcoll_signature_poison(&call->team->channel.signature, sender, 0);
    call->phase = 1;
}

/* An own block whose length is not the call's cannot be cut like the others. */
void shmcoll_lengths_settle_own(shmcoll_call *call)
{
    if (own_input_bytes(call) != call->bytes ||
        shmcoll_block_of(&call->args.out, call->team->rank).bytes != call->bytes) {
        shmcoll_call_move_own_block(call);
        call->args.in = (shmcoll_data){0};
        call->has_input = false;
    }
}

static bool receive_from_senders(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    shmcoll_channel *channel = &team->channel;
    /* A root without room waits only to bound its lead. */
    const bool waits =
        call->own_bytes || channel->lines.position - team->gathered_at >= SHMCOLL_MOST_LEAD_LINES;
    for (; waits && call->round < team->size; call->round++) {
        if (call->round == team->rank)
            continue;
        const shmcoll_line *first =
            shmcoll_lines_peek(&channel->lines, &channel->signature, call->round, 0);
        if (!first)
            return false;
        uint64_t bytes = shmcoll_line_length(first);
        if (bytes == SHMCOLL_CONTROL_LINE)
            memcpy(&bytes, first->payload, sizeof bytes);
        shmcoll_lengths_take(call, call->round, bytes,
                             team->selection[SHMCOLL_GATHER].one_span_below);
    }
    if (waits)
        team->gathered_at = channel->lines.position;
    if (!goes_in_lines(call))
        shmcoll_step_end(begin_announcement(call));
    shmcoll_lengths_settle_own(call);
    return true;
}

/* ---- Any operation ---- */

void shmcoll_lengths_begin(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    const bool told = shmcoll_senders_tell_length(call->info);

    call->bytes = call->own_bytes;
    if (call->has_input && call->has_output &&
        own_input_bytes(call) != shmcoll_block_of(&call->args.out, team->rank).bytes) {
        if (told)
            call->bytes = own_input_bytes(call);
        else if (call->info->in.per_rank)
            fit_alltoall(call);
        else
            fit_allgather(call);
    }
    shmcoll_team_sign(team, call->args.operation, call->args.root, call->bytes);
    if (!told)
        return;

    call->agreed_bytes = 0;
    call->phase = call->round = 0;
    shmcoll_step_init(&call->step, &team->channel, SHMCOLL_IN_LINES, NULL, SHMCOLL_CONTROL_LINE);
}

bool shmcoll_lengths_agree(shmcoll_call *call)
{
    /* An empty bcast still carries its length, so that a rank that expects more gets an error. */
    if (call->args.operation == SHMCOLL_BCAST)
        return receive_from_root(call);
    if (call->args.operation == SHMCOLL_SCATTER)
        return call->own_bytes == 0 || receive_from_root(call);
    return call->has_output ? receive_from_senders(call) : send_to_root(call);
}
