/* How the direct algorithm reaches the peers' buffers. Each rank posts an offer that says where its
 * buffers are, finds out how it can reach those that it needs, and all vote. A buffer is mapped if
 * it lies in its owner's arena, or if the owner is a thread of this process; any other is copied by
 * the kernel. A second vote ends the call, so that no rank returns while a peer uses its buffers.
 */
#include <sched.h>

#include "coll/alg/algs.h"

/* Followed, if the side with a block for each rank is uneven, by the address of each block. */
typedef struct {
    uint64_t address[SHMCOLL_SIDES];
    int64_t stride; /* of the side that has a block for each rank */
    uint8_t has_arena;
    int8_t children[SHMCOLL_MOST_STAR_RANKS - 1]; /* of a reduce's root */
} offer;

enum { OFFERING, VOTING };

/* The words of the votes. */
enum { WORST_REACH, OVERWRITES_INPUT, VOTE_WORDS };

static const shmcoll_data *side_of(const shmcoll_call *call, int side)
{
    return side == SHMCOLL_INPUT ? &call->args.in : &call->args.out;
}

/* The side of which each peer uses a block of its own, or SHMCOLL_SIDES. */
static int split_side(const shmcoll_operation_info *info)
{
    return info->in.per_rank                    ? SHMCOLL_INPUT
           : info->out.per_rank && info->rooted ? SHMCOLL_OUTPUT
                                                : SHMCOLL_SIDES;
}

static size_t listed_blocks(const shmcoll_call *call)
{
    return split_side(call->info) != SHMCOLL_SIDES && call->info->lengths != SHMCOLL_EVEN
               ? (size_t) call->team->size
               : 0;
}

static size_t offer_bytes(const shmcoll_call *call)
{
    return sizeof(offer) + listed_blocks(call) * sizeof(uint64_t);
}

bool shmcoll_reach_is_possible(const shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    /* An offer must fit in a cell, and in the scratch buffer in which it is put together. */
    return team->size > 1 && call->bytes > 0 && offer_bytes(call) <= shmcoll_call_room(call);
}

/* ---- This rank's offer ---- */

/* In place, these would overwrite what a peer has yet to read. */
static bool output_covers_sent_blocks(const shmcoll_call *call)
{
    for (int32_t rank = 0;
         call->info->in.per_rank && !call->info->rooted && rank < call->team->size; rank++) {
        const shmcoll_block sent = shmcoll_block_of(&call->args.in, rank),
                            room = shmcoll_block_of(&call->args.out, rank);
        if (rank != call->team->rank && sent.bytes && room.bytes && sent.buffer == room.buffer)
            return true;
    }
    return call->info->combines && call->info->in.per_rank && call->args.out.bytes &&
           call->args.out.buffer == shmcoll_block_of(&call->args.in, 0).buffer;
}

static bool can_offer(const shmcoll_call *call)
{
    const int split = split_side(call->info);
    return call->status == SHMCOLL_OK && !call->has_layout && !output_covers_sent_blocks(call) &&
           (split == SHMCOLL_SIDES || listed_blocks(call) || !side_of(call, split)->each);
}

/* The offer's line publishes what this writes in the rank's status, which then never changes. */
bool shmcoll_reach_publish(const shmcoll_team *team)
{
    shmcoll_rank_status *status = &team->watchdog.statuses[team->rank];
    if (!status->process_address)
        status->process_address = (uintptr_t) &status->process;
    if (!status->arena.bytes && shmcoll_arena_own().bytes)
        status->arena = shmcoll_arena_own();
    return status->arena.bytes > 0;
}

static void write_offer(const shmcoll_call *call, char *packed)
{
    const shmcoll_team *team = call->team;
    const int split = split_side(call->info);
    offer own = {{(uintptr_t) call->args.in.buffer, (uintptr_t) call->args.out.buffer},
                 split == SHMCOLL_SIDES ? 0 : side_of(call, split)->stride,
                 shmcoll_reach_publish(team),
                 {-1, -1, -1}};
    const shmcoll_ranks children = team->peers.nearest_first.up[call->args.root].children;
    for (int32_t i = 0; team->size <= SHMCOLL_MOST_STAR_RANKS && i < children.count; i++)
        own.children[i] = (int8_t) children.rank[i];
    memcpy(packed, &own, sizeof own);
    for (size_t rank = 0; rank < listed_blocks(call); rank++) {
        const uint64_t address =
            (uintptr_t) shmcoll_block_of(side_of(call, split), (int32_t) rank).buffer;
        memcpy(packed + sizeof own + rank * sizeof address, &address, sizeof address);
    }
}

/* ---- The peers' offers ---- */

/* Reading the peer's own record through its process id shows both that the kernel allows it, and
 * that the id means that process. */
static bool kernel_reaches(const shmcoll_team *team, int32_t rank)
{
    const shmcoll_rank_status *status = &team->watchdog.statuses[rank];
    shmcoll_peer_buffers *peer = &team->peer_buffers[rank];
    shmcoll_process found;
    if (!team->config.settings.value[SHMCOLL_SETTING_KERNEL_COPY] || team->kernel_refuses)
        return false;
    if (!peer->probed)
        peer->readable =
            shmcoll_remote_read(&status->process, &found, status->process_address, sizeof found) &&
            memcmp(&found, &status->process, sizeof found) == 0;
    peer->probed = true;
    return peer->readable;
}

static shmcoll_reach reach_block(const shmcoll_call *call, int32_t rank, int side, size_t bytes,
                                 bool has_arena)
{
    const shmcoll_team *team = call->team;
    const shmcoll_rank_status *status = &team->watchdog.statuses[rank];
    const shmcoll_process *self = &team->watchdog.statuses[team->rank].process;
    shmcoll_peer_buffers *peer = &team->peer_buffers[rank];
    peer->mapped[side] = NULL;
    if (!self->namespaces || status->process.namespaces != self->namespaces)
        return SHMCOLL_OUT_OF_REACH;
    if (status->process.id == self->id)
        peer->mapped[side] =
            (char *) (uintptr_t) peer->address[side]; /* NOLINT(performance-no-int-to-ptr) */
    else if (has_arena)
        peer->mapped[side] = shmcoll_arena_reach(&peer->view, &status->process, &status->arena,
                                                 peer->address[side], bytes);
    return peer->mapped[side]           ? SHMCOLL_MAPPED
           : kernel_reaches(team, rank) ? SHMCOLL_BY_KERNEL
                                        : SHMCOLL_OUT_OF_REACH;
}

static void take_offer(shmcoll_call *call, int32_t rank, const char *packed)
{
    shmcoll_team *team = call->team;
    shmcoll_peer_buffers *peer = &team->peer_buffers[rank];
    const int split = split_side(call->info);
    offer theirs;
    memcpy(&theirs, packed, sizeof theirs);
    if (listed_blocks(call))
        memcpy(&theirs.address[split],
               packed + sizeof theirs + (size_t) team->rank * sizeof(uint64_t), sizeof(uint64_t));
    else if (split != SHMCOLL_SIDES)
        theirs.address[split] += (uint64_t) (theirs.stride * team->rank);
    if (rank == call->args.root)
        memcpy(call->root_children, theirs.children, sizeof theirs.children);

    for (int side = 0; side < SHMCOLL_SIDES; side++) {
        const size_t bytes = shmcoll_direct_bytes_used(call, rank, side);
        peer->address[side] = theirs.address[side];
        if (rank == team->rank)
            peer->mapped[side] =
                (char *) (uintptr_t) theirs.address[side]; /* NOLINT(performance-no-int-to-ptr) */
        else if (bytes)
            call->votes[WORST_REACH] = MAX(call->votes[WORST_REACH],
                                           reach_block(call, rank, side, bytes, theirs.has_arena));
    }
}

static bool exchange_offers(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    shmcoll_step *step = &call->step;
    shmcoll_step_begin(step, NULL);
    if (!step->posted)
        write_offer(call, team->scratch.sink);
    if (!shmcoll_step_post(step, team->scratch.sink,
                           &(shmcoll_ranks){team->peers.ascending, team->size}))
        return false;
    for (; step->peers_read < team->size && call->votes[WORST_REACH] != SHMCOLL_OUT_OF_REACH;
         step->peers_read++) {
        const int32_t rank = (team->rank + step->peers_read) % team->size;
        if (rank != team->rank && !shmcoll_direct_bytes_used(call, rank, SHMCOLL_INPUT) &&
            !shmcoll_direct_bytes_used(call, rank, SHMCOLL_OUTPUT))
            continue;
        const char *packed =
            rank == team->rank ? team->scratch.sink : shmcoll_step_read(step, rank);
        if (!packed)
            return false;
        /* What a peer in another call has posted is no address. */
        if (shmcoll_signature_poisoned(&team->channel.signature))
            call->votes[WORST_REACH] = SHMCOLL_OUT_OF_REACH;
        else
            take_offer(call, rank, packed);
    }
    return shmcoll_step_end(step);
}

/* ---- The votes ---- */

static bool has_peer_buffers(shmcoll_team *team)
{
    if (!team->peer_buffers)
        team->peer_buffers = calloc((size_t) team->size, sizeof *team->peer_buffers);
    return team->peer_buffers != NULL;
}

void shmcoll_reach_begin(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    const bool in_lines = offer_bytes(call) <= 8 * SHMCOLL_LINE_PAYLOAD;
    call->votes[WORST_REACH] =
        has_peer_buffers(team) && can_offer(call) ? SHMCOLL_MAPPED : SHMCOLL_OUT_OF_REACH;
    call->votes[OVERWRITES_INPUT] =
        call->info->combines && call->has_output && call->args.in.buffer == call->args.out.buffer;
    call->phase = OFFERING;
    call->copy_failed = false;
    call->offered = true;
    shmcoll_step_init(&call->step, &team->channel, in_lines ? SHMCOLL_IN_LINES : SHMCOLL_IN_CELLS,
                      NULL, SHMCOLL_CONTROL_LINE);
    call->step.bytes = offer_bytes(call);
}

bool shmcoll_reach_agree(shmcoll_call *call, shmcoll_reach *reach)
{
    if (call->phase == OFFERING) {
        if (!exchange_offers(call))
            return false;
        if (call->votes[WORST_REACH] != SHMCOLL_OUT_OF_REACH && !shmcoll_direct_keeps_order(call))
            call->votes[WORST_REACH] = SHMCOLL_OUT_OF_REACH;
        call->phase = VOTING;
    }
    if (!shmcoll_control_max(&call->control, call->team, call->votes, VOTE_WORDS))
        return false;
    /* The kernel may refuse some pages in the middle of the call, which is then made again. */
    *reach = (shmcoll_reach) call->votes[WORST_REACH];
    if (*reach == SHMCOLL_BY_KERNEL && call->votes[OVERWRITES_INPUT])
        *reach = SHMCOLL_OUT_OF_REACH;
    return true;
}

bool shmcoll_reach_end(shmcoll_call *call)
{
    if (!call->control.step.begun && call->control.phase == 0)
        call->votes[0] = call->copy_failed;
    if (!shmcoll_control_max(&call->control, call->team, call->votes, 1))
        return false;
    call->copy_failed = call->votes[0];
    call->team->kernel_refuses |= call->copy_failed;
    return true;
}

/* ---- A call that is given up ----
 *
 * It has no second vote. So the rank withdraws all offers, and waits for those who are copying.
 * Both sides update `copying` with an atomic addition. If the copier's comes first it is waited
 * for, and if not it sees the withdrawal. */

static shmcoll_word *withdrawn_in(const shmcoll_team *team)
{
    return &((shmcoll_team_header *) team->region.common)->withdrawn;
}

void shmcoll_reach_enter(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    shmcoll_fetch_add(&team->watchdog.statuses[team->rank].copying, 1);
    if (!shmcoll_load_acquire(withdrawn_in(team)))
        return;
    call->copy_failed = true;
    for (int32_t rank = 0; rank < team->size; rank++)
        if (rank != team->rank)
            memset(team->peer_buffers[rank].mapped, 0, sizeof team->peer_buffers[rank].mapped);
}

void shmcoll_reach_leave(const shmcoll_call *call)
{
    /* Pairs with the addition in shmcoll_reach_withdraw. */
    shmcoll_store_release(&call->team->watchdog.statuses[call->team->rank].copying, 0);
}

void shmcoll_reach_withdraw(const shmcoll_team *team)
{
    shmcoll_rank_status *statuses = team->watchdog.statuses;
    shmcoll_fetch_add(withdrawn_in(team), 1);
    for (int32_t rank = 0; rank < team->size; rank++)
        while (shmcoll_fetch_add(&statuses[rank].copying, 0) &&
               !shmcoll_process_ended(&statuses[rank].process, &statuses[team->rank].process))
            sched_yield();
}

/* ---- Copies ---- */

const char *shmcoll_reach_read(shmcoll_call *call, int32_t rank, size_t offset, size_t bytes,
                               char *room)
{
    const shmcoll_peer_buffers *peer = &call->team->peer_buffers[rank];
    if (peer->mapped[SHMCOLL_INPUT])
        return peer->mapped[SHMCOLL_INPUT] + offset;
    call->copy_failed = call->copy_failed ||
                        !shmcoll_remote_read(&call->team->watchdog.statuses[rank].process, room,
                                             peer->address[SHMCOLL_INPUT] + offset, bytes);
    return room;
}

bool shmcoll_reach_pull(shmcoll_call *call, int32_t rank, uint64_t address, bool has_arena,
                        char *to, size_t bytes)
{
    shmcoll_team *team = call->team;
    if (!has_peer_buffers(team))
        return false;
    team->peer_buffers[rank].address[SHMCOLL_INPUT] = address;
    if (reach_block(call, rank, SHMCOLL_INPUT, bytes, has_arena) == SHMCOLL_OUT_OF_REACH)
        return false;
    call->copy_failed = false;
    shmcoll_reach_enter(call);
    const char *data = shmcoll_reach_read(call, rank, 0, bytes, to);
    if (data != to)
        memcpy(to, data, bytes);
    shmcoll_reach_leave(call);
    return !call->copy_failed;
}

void shmcoll_reach_write(shmcoll_call *call, int32_t rank, size_t offset, const char *data,
                         size_t bytes)
{
    const shmcoll_peer_buffers *peer = &call->team->peer_buffers[rank];
    char *mapped = peer->mapped[SHMCOLL_OUTPUT];
    if (!mapped)
        call->copy_failed =
            call->copy_failed ||
            !shmcoll_remote_write(&call->team->watchdog.statuses[rank].process,
                                  peer->address[SHMCOLL_OUTPUT] + offset, data, bytes);
    else if (mapped + offset != data)
        memcpy(mapped + offset, data, bytes);
}
