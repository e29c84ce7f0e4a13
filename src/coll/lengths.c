#include "coll/lengths.h"

#include <sys/param.h>

#include "coll/batched.h"
#include "coll/straight.h"

/* ---- Fitting a block to its room ---- */

static void shorten_output(shmcoll_call *call, int32_t peer, size_t bytes)
{
    shmcoll_team *team = call->team;
    shmcoll_data *output = &call->output.data;

    if (!call->shape->out.per_rank) {
        output->bytes = bytes;
        return;
    }
    if (!output->each || output->each != team->shortened_blocks) {
        for (int32_t rank = 0; rank < team->size; rank++)
            team->shortened_blocks[rank] = shmcoll_stream_block(&call->output, rank);
        output->each = team->shortened_blocks;
    }
    team->shortened_blocks[peer].bytes = bytes;
}

static void expect(shmcoll_call *call, int32_t peer, uint64_t bytes)
{
    const size_t room = shmcoll_stream_block(&call->output, peer).bytes;
    if (bytes < room)
        shorten_output(call, peer, (size_t) bytes);
    else if (bytes > room && call->takes)
        shmcoll_call_note_mismatch(call, peer, room, bytes);
}

static size_t own_input_bytes(const shmcoll_call *call)
{
    return shmcoll_stream_block(&call->input, call->team->rank).bytes;
}

/* For an own block that cannot be cut like the others, because its length is not the call's. */
static void move_own_block_now(shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    const size_t room = shmcoll_stream_block(&call->output, team->rank).bytes;
    if (own_input_bytes(call) > room)
        shmcoll_call_note_mismatch(call, team->rank, room, own_input_bytes(call));
    shmcoll_stream_transfer(&call->input, &call->output, team->rank, team->scratch.source,
                            SHMCOLL_SMALL_SPAN_BYTES);
}

/* ---- Without communication ---- */

/* Every rank knows the room for each block, so the whole of that is sent from the output. */
static void fit_allgather(shmcoll_call *call)
{
    const shmcoll_block room = shmcoll_stream_block(&call->output, call->team->rank);
    move_own_block_now(call);
    call->input.data = (shmcoll_data){.buffer = room.buffer, room.bytes, room.layout};
    call->bytes = 0;
    for (int32_t rank = 0; rank < call->team->size; rank++)
        call->bytes = MAX(call->bytes, shmcoll_stream_block(&call->output, rank).bytes);
}

static void fit_alltoall(shmcoll_call *call)
{
    call->bytes = MIN(own_input_bytes(call), shmcoll_stream_block(&call->output, 0).bytes);
    for (int32_t rank = 0; rank < call->team->size; rank++)
        expect(call, rank, own_input_bytes(call));
}

/* ---- From the root ---- */

static shmcoll_links links_from_root(const shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    if (call->operation == SHMCOLL_BCAST)
        return team->routes.down[call->root];
    if (team->rank == call->root)
        return (shmcoll_links){.children = {team->routes.ascending, team->size}};
    return (shmcoll_links){.parent = shmcoll_team_only(team, call->root)};
}

/* Whether a message of the call's length is one span of lines, whose note then gives the length. */
static bool goes_in_lines(const shmcoll_call *call)
{
    return call->bytes < call->team->one_span_below[call->operation] &&
           (call->bytes > 0 || call->operation == SHMCOLL_BCAST);
}

static void follow_root(shmcoll_call *call)
{
    const size_t room = call->own_bytes;
    /* An empty bcast is how a root that has failed tells the others. */
    const bool tolerated =
        call->team->accepts_shorter_bcasts && call->agreed_bytes > 0 && call->agreed_bytes < room;
    call->bytes = (size_t) call->agreed_bytes;
    if (call->operation != SHMCOLL_BCAST || tolerated) {
        expect(call, call->root, call->agreed_bytes);
    } else if (call->agreed_bytes != room && call->takes) {
        shmcoll_call_note_mismatch(call, call->root, room, call->agreed_bytes);
        /* Its children must not be left waiting, so it carries on without its buffer. */
        call->output.data = (shmcoll_data){0};
    }
}

static bool hear_root(shmcoll_call *call)
{
    enum { PEEK, PASS_NOTICE_ON };
    shmcoll_channel *channel = &call->team->channel;
    const shmcoll_links links = links_from_root(call);

    if (call->phase == PEEK) {
        uint32_t length = goes_in_lines(call) ? (uint32_t) call->bytes : SHMCOLL_NOTE_NOTICE;
        if (links.parent.count) {
            const shmcoll_line *first =
                shmcoll_lines_peek(&channel->lines, &channel->signature, links.parent.rank[0],
                                   length == SHMCOLL_NOTE_NOTICE ? 0 : length);
            if (!first)
                return false;
            length = shmcoll_line_length(first);
        }
        call->agreed_bytes = length == SHMCOLL_NOTE_NOTICE ? call->bytes : length;
        call->phase = length == SHMCOLL_NOTE_NOTICE ? PASS_NOTICE_ON : PEEK;
    }
    if (call->phase == PASS_NOTICE_ON &&
        !shmcoll_notice_release(&call->notice, call->team, &links, &call->agreed_bytes,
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

static bool tell_root(shmcoll_call *call)
{
    const shmcoll_ranks root = shmcoll_team_only(call->team, call->root);
    if (goes_in_lines(call))
        return true;
    call->agreed_bytes = call->bytes;
    return shmcoll_step_post(begin_announcement(call), &call->agreed_bytes, &root) &&
           shmcoll_step_end(&call->step);
}

/* `turn` is the sender to hear next. Once `phase` is 1, `agreed_bytes` is the longest block so far.
 */
static bool hear_sender(shmcoll_call *call)
{
    shmcoll_channel *channel = &call->team->channel;
    const shmcoll_line *first =
        shmcoll_lines_peek(&channel->lines, &channel->signature, call->turn, 0);
    if (!first)
        return false;
    uint64_t bytes = shmcoll_line_length(first);
    if (bytes == SHMCOLL_NOTE_NOTICE)
        memcpy(&bytes, first->payload, sizeof bytes);
    expect(call, call->turn, bytes);

    const uint64_t before = call->agreed_bytes;
    call->bytes = (size_t) (call->agreed_bytes = MAX(before, bytes));
    if (call->phase && before != bytes && !goes_in_lines(call))
        shmcoll_signature_spoil(&channel->signature, call->turn, 0);
    call->phase = 1;
    return true;
}

static bool hear_senders(shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    /* A root without room has nothing to wait for. */
    for (; call->own_bytes && call->turn < team->size; call->turn++)
        if (call->turn != team->rank && !hear_sender(call))
            return false;
    if (!goes_in_lines(call))
        shmcoll_step_end(begin_announcement(call));
    if (own_input_bytes(call) != call->bytes ||
        shmcoll_stream_block(&call->output, team->rank).bytes != call->bytes) {
        move_own_block_now(call);
        call->input.data = (shmcoll_data){0};
        call->gives = false;
    }
    return true;
}

/* ---- Among all ranks ---- */

typedef struct {
    uint64_t longest, for_you;
} lengths;

enum { MOST_TURNS_IN_LINES = 8, MOST_TURNS = SHMCOLL_SMALL_SPAN_BYTES / sizeof(lengths) };

static bool tell(shmcoll_call *call, const shmcoll_batch *batch)
{
    if (!shmcoll_step_claim(&call->step))
        return false;
    for (int32_t turn = batch->first; turn < batch->end; turn++) {
        const lengths mine = {call->own_bytes,
                              shmcoll_stream_block(&call->input, batch->partner[turn]).bytes};
        shmcoll_batch_write(&call->step, shmcoll_batch_slot(batch, turn), &mine, sizeof mine);
    }
    shmcoll_batch_publish(&call->step, batch);
    return true;
}

static void hear(void *context, const shmcoll_receive *receive, const void *piece)
{
    shmcoll_call *call = context;
    lengths theirs;

    memcpy(&theirs, piece, sizeof theirs);
    if (call->shape->rooted ? receive->peer == call->root : theirs.longest > call->bytes)
        call->bytes = (size_t) theirs.longest;
    expect(call, receive->peer, theirs.for_you);
}

static bool exchange(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    /* The root of a scatter has nothing to learn. */
    const bool downwards = call->shape->in.party == SHMCOLL_THE_ROOT;
    const bool is_root = team->rank == call->root;

    for (; call->turn < team->routes.turns->count; call->turn += call->cut.turns) {
        if (call->phase == SHMCOLL_BATCH_SEND) {
            const shmcoll_batch batch = shmcoll_call_begin_batch(call, sizeof(lengths), false);
            if ((is_root || !downwards) && batch.first < batch.end && !tell(call, &batch))
                return false;
            for (int32_t turn = batch.first; !(is_root && downwards) && turn < batch.end; turn++)
                if (batch.partner[turn] != team->rank)
                    shmcoll_receives_post(&team->channel.receives, batch.partner[turn],
                                          shmcoll_batch_slot(&batch, turn), sizeof(lengths));
            call->phase = SHMCOLL_BATCH_RECEIVE;
        }
        if (!shmcoll_batch_sweep(&call->step, false, hear, call))
            return false;
        call->phase = SHMCOLL_BATCH_SEND;
    }
    return true;
}

/* ---- Any operation ---- */

void shmcoll_lengths_begin(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    const bool uneven = call->shape->lengths == SHMCOLL_OWN_ONLY;
    const bool told = shmcoll_shape_tells_lengths(call->shape);

    call->bytes = call->own_bytes;
    if (call->gives && call->takes &&
        own_input_bytes(call) != shmcoll_stream_block(&call->output, team->rank).bytes) {
        if (uneven)
            expect(call, team->rank, own_input_bytes(call));
        else if (told)
            call->bytes = own_input_bytes(call);
        else if (call->shape->in.per_rank)
            fit_alltoall(call);
        else
            fit_allgather(call);
    }
    shmcoll_team_sign(team, call->operation, call->root, call->bytes);
    if (!told)
        return;

    const bool in_lines = !uneven || team->routes.turns->count <= MOST_TURNS_IN_LINES;
    call->agreed_bytes = 0;
    call->phase = call->turn = 0;
    call->cut.turns = MOST_TURNS;
    shmcoll_step_init(&call->step, &team->channel, in_lines ? SHMCOLL_IN_LINES : SHMCOLL_IN_CELLS,
                      NULL, SHMCOLL_NOTE_NOTICE);
}

bool shmcoll_lengths_agree(shmcoll_call *call)
{
    if (call->shape->lengths == SHMCOLL_OWN_ONLY)
        return exchange(call);
    /* An empty bcast still carries its length, so that a rank that expects more gets an error. */
    if (call->operation == SHMCOLL_BCAST)
        return hear_root(call);
    if (call->operation == SHMCOLL_SCATTER)
        return call->own_bytes == 0 || hear_root(call);
    return call->takes ? hear_senders(call) : tell_root(call);
}
