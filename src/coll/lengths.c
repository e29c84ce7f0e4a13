#include "coll/lengths.h"

#include "coll/batched.h"

typedef struct {
    uint64_t longest, for_you;
} lengths;

enum { MOST_TURNS_IN_LINES = 8, MOST_TURNS = SHMCOLL_SMALL_SPAN_BYTES / sizeof(lengths) };

static bool tell(shmcoll_call *call, const shmcoll_batch *batch)
{
    if (!shmcoll_batch_claim(&call->step))
        return false;
    for (int32_t turn = batch->first; turn < batch->end; turn++) {
        const lengths mine = {call->own_bytes,
                              shmcoll_stream_block(&call->input, batch->partner[turn]).bytes};
        shmcoll_batch_write(&call->step, shmcoll_batch_slot(batch, turn), &mine, sizeof mine);
    }
    shmcoll_batch_publish(&call->step, batch);
    return true;
}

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
    const shmcoll_block room = shmcoll_stream_block(&call->output, peer);
    if (bytes < room.bytes)
        shorten_output(call, peer, (size_t) bytes);
    /* A layout cannot unpack part of an element. */
    if (bytes < room.bytes ? room.layout && bytes % room.layout->element_bytes
                           : bytes > room.bytes && call->takes)
        shmcoll_call_note_mismatch(call, peer, room.bytes, bytes);
}

static void hear(void *context, const shmcoll_receive *receive, const void *piece)
{
    shmcoll_call *call = context;
    lengths theirs;

    memcpy(&theirs, piece, sizeof theirs);
    if (call->shape->rooted ? receive->peer == call->root : theirs.longest > call->agreed_bytes)
        call->agreed_bytes = theirs.longest;
    expect(call, receive->peer, theirs.for_you);
}

void shmcoll_lengths_begin(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    const bool few = team->routes.turns->count <= MOST_TURNS_IN_LINES;

    if (call->gives && call->takes)
        expect(call, team->rank, shmcoll_stream_block(&call->input, team->rank).bytes);
    call->phase = SHMCOLL_BATCH_SEND;
    call->turn = 0;
    call->cut.turns = MOST_TURNS;
    shmcoll_step_init(&call->step, &team->channel, few ? SHMCOLL_IN_LINES : SHMCOLL_IN_CELLS, NULL,
                      SHMCOLL_NOTE_NOTICE);
}

bool shmcoll_lengths_exchange(shmcoll_call *call)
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
