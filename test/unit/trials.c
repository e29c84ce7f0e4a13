#include "trials.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/operations.h"
#include "graphs.h"

/* Who has a block for each rank. */
typedef enum { NOBODY, ROOT, ALL } holder;

static void prepare_barrier(trial *call), prepare_bcast(trial *call), prepare_moves(trial *call),
    prepare_reduction(trial *call), prepare_reduce_scatter(trial *call),
    prepare_neighbors(trial *call);

/* clang-format off */
static const struct traits {
    const char *name;
    void (*prepare)(trial *call);
    holder many_in, many_out;
    bool uneven;
} operations[OPERATIONS] = {
    [SHMCOLL_BARRIER]              = {"barrier",              prepare_barrier,        NOBODY, NOBODY, false},
    [SHMCOLL_BCAST]                = {"bcast",                prepare_bcast,          NOBODY, NOBODY, false},
    [SHMCOLL_REDUCE]               = {"reduce",               prepare_reduction,      NOBODY, NOBODY, false},
    [SHMCOLL_ALLREDUCE]            = {"allreduce",            prepare_reduction,      NOBODY, NOBODY, false},
    [SHMCOLL_ALLGATHER]            = {"allgather",            prepare_moves,          NOBODY, ALL,    false},
    [SHMCOLL_ALLGATHERV]           = {"allgatherv",           prepare_moves,          NOBODY, ALL,    true},
    [SHMCOLL_GATHER]               = {"gather",               prepare_moves,          NOBODY, ROOT,   false},
    [SHMCOLL_GATHERV]              = {"gatherv",              prepare_moves,          NOBODY, ROOT,   true},
    [SHMCOLL_SCATTER]              = {"scatter",              prepare_moves,          ROOT,   NOBODY, false},
    [SHMCOLL_SCATTERV]             = {"scatterv",             prepare_moves,          ROOT,   NOBODY, true},
    [SHMCOLL_ALLTOALL]             = {"alltoall",             prepare_moves,          ALL,    ALL,    false},
    [SHMCOLL_ALLTOALLV]            = {"alltoallv",            prepare_moves,          ALL,    ALL,    true},
    [SHMCOLL_ALLTOALLW]            = {"alltoallw",            prepare_moves,          ALL,    ALL,    true},
    [SHMCOLL_REDUCE_SCATTER]       = {"reduce_scatter",       prepare_reduce_scatter, ALL,    NOBODY, true},
    [SHMCOLL_REDUCE_SCATTER_BLOCK] = {"reduce_scatter_block", prepare_reduce_scatter, ALL,    NOBODY, false},
    [SHMCOLL_SCAN]                 = {"scan",                 prepare_reduction,      NOBODY, NOBODY, false},
    [SHMCOLL_EXSCAN]               = {"exscan",               prepare_reduction,      NOBODY, NOBODY, false},
    [SHMCOLL_NEIGHBOR_ALLGATHER]   = {"neighbor_allgather",   prepare_neighbors,      NOBODY, ALL,    false},
    [SHMCOLL_NEIGHBOR_ALLGATHERV]  = {"neighbor_allgatherv",  prepare_neighbors,      NOBODY, ALL,    true},
    [SHMCOLL_NEIGHBOR_ALLTOALL]    = {"neighbor_alltoall",    prepare_neighbors,      ALL,    ALL,    false},
    [SHMCOLL_NEIGHBOR_ALLTOALLV]   = {"neighbor_alltoallv",   prepare_neighbors,      ALL,    ALL,    true},
    [SHMCOLL_NEIGHBOR_ALLTOALLW]   = {"neighbor_alltoallw",   prepare_neighbors,      ALL,    ALL,    true},
};
/* clang-format on */

const char *operation_name(shmcoll_operation operation)
{
    return operations[operation].name;
}

shmcoll_operation operation_named(const char *name)
{
    for (int i = 0; i < OPERATIONS; i++)
        if (strcmp(operations[i].name, name) == 0)
            return (shmcoll_operation) i;
    FAIL_RANK("no trial is written for %s", name);
}

static const struct traits *traits_of(const trial *call)
{
    return &operations[call->collective.operation];
}

static bool reduces(const trial *call)
{
    return traits_of(call)->prepare == prepare_reduction ||
           traits_of(call)->prepare == prepare_reduce_scatter;
}

/* ---- Blocks ---- */

/* A block is known by its sender if receivers have many, and by its receiver if senders do. */
static uint32_t key_of(const trial *call, int from, int to)
{
    const uint32_t sender = traits_of(call)->many_out ? (uint32_t) from : 0;
    const uint32_t receiver = traits_of(call)->many_in ? (uint32_t) to : 0;
    return scramble(call->key + (sender << 16) + receiver);
}

/* Uneven blocks are often empty, and now and then much longer than the rest. */
static size_t bytes_of(const trial *call, int from, int to)
{
    if (!traits_of(call)->uneven)
        return call->usual * call->grain;
    uint32_t dice = call->symmetric && from > to ? key_of(call, to, from) : key_of(call, from, to);
    const bool odd_one_out = draw(&dice, 2 * (uint32_t) call->self->size) == 0;
    const size_t most = odd_one_out ? call->longest : call->usual;
    return draw(&dice, 4) < call->key % 4 ? 0 : draw(&dice, (uint32_t) most + 1) * call->grain;
}

/* A rank does not notice another's block for which it has no room at all. */
static size_t room_for(trial *call, int from, size_t sent)
{
    if (!call->inexact || draw(&call->dice, 2))
        return sent;
    size_t room = draw(&call->dice, 2 * (uint32_t) (sent / call->grain) + 3) * call->grain;
    if (room == 0 && traits_of(call)->prepare == prepare_neighbors)
        room = call->grain; /* or it would depend on the other edges from that rank */
    if (room < sent && (room > 0 || from == call->self->rank))
        call->expected = SHMCOLL_ERR_MISMATCH;
    return room;
}

/* The peer of the i-th of `count` blocks. */
static int peer_at(const trial *call, int i, int count)
{
    return count == call->self->size ? i : call->collective.root;
}

static void open_blocks(trial *call, blocks *side, int count, const size_t *bytes, arrangement how)
{
    if (call->self->plain_buffers && !traits_of(call)->uneven)
        how = BLOCKS_DENSE;
    /* The two sides of a reduction have one datatype. */
    const bool gaps =
        reduces(call) ? call->gaps : draw(&call->dice, 3) == 0 && !call->self->plain_buffers;
    blocks_open(side,
                &(blocks_plan){count, bytes, how, traits_of(call)->uneven, call->grain,
                               reduces(call), call->inexact, gaps},
                &call->dice);
    *(side == &call->in ? &call->collective.in : &call->collective.out) = side->data;
}

static void open_side(trial *call, blocks *side, int count, arrangement how)
{
    const int rank = call->self->rank;
    size_t *bytes = calloc((size_t) count, sizeof *bytes);
    REQUIRE(bytes);
    for (int i = 0; i < count; i++) {
        const int peer = peer_at(call, i, count);
        bytes[i] = side == &call->in ? bytes_of(call, rank, peer)
                                     : room_for(call, peer, bytes_of(call, peer, rank));
    }
    open_blocks(call, side, count, bytes, how);
    free(bytes);
}

static shmcoll_data alone(shmcoll_block block)
{
    return (shmcoll_data){block.buffer, block.bytes, .layout = block.layout};
}

/* ---- The operations: each loads the input, and leaves in `packed` what it must hold after ---- */

static void prepare_barrier(trial *call)
{
    (void) call;
}

static void prepare_bcast(trial *call)
{
    open_side(call, &call->out, 1, BLOCKS_DENSE);
    fill_with_noise(call->out.packed[0], call->out.data.bytes, call->key);
    if (call->self->rank == call->collective.root)
        blocks_load(&call->out);
}

static int count_blocks(const trial *call, holder many, holder many_opposite)
{
    const bool is_root = call->self->rank == call->collective.root;
    return many == ALL || (many == ROOT && is_root)    ? call->self->size
           : many_opposite != NOBODY && many == NOBODY ? 1
                                                       : 0;
}

static void fill_block(trial *call, blocks *side, int i, int from, int to)
{
    const size_t sent = bytes_of(call, from, to), room = side->each[i].bytes;
    fill_with_noise(side->packed[i], sent < room ? sent : room, key_of(call, from, to));
}

static void prepare_moves(trial *call)
{
    const struct traits *traits = traits_of(call);
    const int rank = call->self->rank;
    const int ins = count_blocks(call, traits->many_in, traits->many_out);
    const int outs = count_blocks(call, traits->many_out, traits->many_in);
    const arrangement how = (arrangement) draw(&call->dice, BLOCKS_ARRANGEMENTS);
    const bool both_many = traits->many_in && traits->many_out;
    call->in_place &= ins && outs && (!both_many || call->symmetric) && !call->inexact;

    /* In place, the side that has many blocks holds the other. */
    if (ins && !(call->in_place && traits->many_out)) {
        open_side(call, &call->in, ins, how);
        for (int i = 0; i < ins; i++)
            fill_block(call, &call->in, i, rank, peer_at(call, i, ins));
        blocks_load(&call->in);
    }
    if (call->in_place && !traits->many_out) {
        call->collective.out = alone(call->in.each[rank]);
        return;
    }
    if (outs)
        open_side(call, &call->out, outs, (arrangement) draw(&call->dice, BLOCKS_ARRANGEMENTS));
    if (call->in_place) {
        for (int i = 0; i < outs; i++)
            if (both_many || i == rank)
                fill_block(call, &call->out, i, rank, i);
        blocks_load(&call->out);
        call->collective.in = both_many ? call->out.data : alone(call->out.each[rank]);
    }
    for (int i = 0; i < outs; i++)
        fill_block(call, &call->out, i, peer_at(call, i, outs), rank);
}

/* A repeated edge is told apart by a made-up receiver. */
static void open_edges(trial *call, blocks *side, bool sources)
{
    const member *self = call->self;
    int count;
    graph_edge *edges = graph_list(self, sources, &count);
    if (!sources && !traits_of(call)->many_in) {
        count = 1;
        edges[0] = (graph_edge){{self->rank, 0}, 0};
    }
    struct {
        int from, to;
    } *ends = calloc((size_t) count + 1, sizeof *ends);
    size_t *bytes = calloc((size_t) count + 1, sizeof *bytes);
    REQUIRE(ends && bytes);
    for (int i = 0; i < count; i++) {
        const int peer = edges[i].neighbor.rank;
        ends[i].from = sources ? peer : self->rank;
        ends[i].to = (sources ? self->rank : peer) + edges[i].copy * self->size;
        bytes[i] = bytes_of(call, ends[i].from, ends[i].to);
        if (sources && peer != SHMCOLL_NO_NEIGHBOR)
            bytes[i] = room_for(call, peer, bytes[i]);
    }
    if (count > 0)
        open_blocks(call, side, count, bytes, (arrangement) draw(&call->dice, BLOCKS_ARRANGEMENTS));
    for (int i = 0; i < count; i++)
        if (edges[i].neighbor.rank != SHMCOLL_NO_NEIGHBOR)
            fill_block(call, side, i, ends[i].from, ends[i].to);
    free(bytes);
    free(ends);
    free(edges);
}

static void prepare_neighbors(trial *call)
{
    graph_attach(call->self);
    call->in_place = false;
    open_edges(call, &call->in, false);
    blocks_load(&call->in);
    open_edges(call, &call->out, true);
}

/* This rank gets the reduction over so many of the lowest ranks. */
static int ranks_folded(const trial *call)
{
    const member *self = call->self;
    switch (call->collective.operation) {
    case SHMCOLL_REDUCE:
        return self->rank == call->collective.root ? self->size : 0;
    case SHMCOLL_SCAN:
        return self->rank + 1;
    case SHMCOLL_EXSCAN:
        return self->rank;
    default:
        return self->size;
    }
}

/* The result is `count` elements from `first` on. */
static void prepare_result(trial *call, size_t first, size_t count)
{
    const int ranks = ranks_folded(call);
    if (call->in_place) {
        call->collective.out = alone(call->in.each[0]);
        call->collective.out.bytes = count * call->grain;
    } else if (ranks > 0 || draw(&call->dice, 2)) {
        open_side(call, &call->out, 1, BLOCKS_DENSE);
    }
    if (ranks > 0)
        fold_fill(&call->fold, 0, ranks, first, count,
                  (call->in_place ? &call->in : &call->out)->packed[0]);
}

static void prepare_reduction(trial *call)
{
    open_side(call, &call->in, 1, BLOCKS_DENSE);
    fold_fill(&call->fold, call->self->rank, 1, 0, call->usual, call->in.packed[0]);
    blocks_load(&call->in);
    prepare_result(call, 0, call->usual);
}

static void prepare_reduce_scatter(trial *call)
{
    const member *self = call->self;
    const uint32_t how = call->in_place ? BLOCKS_DENSE : draw(&call->dice, BLOCKS_ARRANGEMENTS);
    size_t first = 0, own_first = 0;

    open_side(call, &call->in, self->size, (arrangement) how);
    for (int i = 0; i < self->size; i++) {
        const size_t count = call->in.each[i].bytes / call->grain;
        fold_fill(&call->fold, self->rank, 1, first, count, call->in.packed[i]);
        own_first = i == self->rank ? first : own_first;
        first += count;
    }
    blocks_load(&call->in);
    prepare_result(call, own_first, call->in.each[self->rank].bytes / call->grain);
}

/* ---- Trials ---- */

/* Each order of magnitude is as likely as another, and the edges of lines and cells are likely. */
static size_t draw_bytes(uint32_t *dice, size_t most)
{
    static const size_t edges[] = {0, 56, 64, 112, 448, 896, 1984, 4096, 65536};
    size_t bytes;
    if (draw(dice, 4) == 0) {
        bytes = edges[draw(dice, COUNT_OF(edges))] + draw(dice, 3);
        bytes -= bytes > 0;
    } else {
        uint32_t bits = 0;
        while (most >> bits)
            bits++;
        bytes = draw(dice, 2U << draw(dice, bits + 1));
    }
    return bytes <= most ? bytes : draw(dice, (uint32_t) most + 1);
}

void trial_prepare(trial *call, member *self, shmcoll_operation operation, uint32_t key, int root,
                   size_t most_bytes)
{
    /* None is longer than the shortest cell, so no trial is declined. */
    static const size_t elements[] = {2, 3, 12, 16, 24, 56, 57, 64};
    const struct traits *traits = &operations[operation];
    uint32_t shared = key;

    *call = (trial){self,
                    {operation, .root = root},
                    key,
                    .dice = scramble(key ^ scramble((uint32_t) self->rank))};
    const size_t element = elements[draw(&shared, COUNT_OF(elements))];
    const fold_kind kind = (fold_kind) draw(&shared, FOLD_KINDS);
    fold_init(&call->fold, reduces(call) ? kind : FOLD_SUM, element, key);
    call->collective.reduction = reduces(call) ? &call->fold.reduction : NULL;
    call->grain = !reduces(call) && traits->uneven && kind % 2 ? element : call->fold.element_bytes;

    /* A rank's blocks together stay near `most_bytes`. */
    const size_t sharers = traits->prepare == prepare_neighbors  ? 2
                           : traits->many_in || traits->many_out ? ((size_t) self->size + 1) / 2
                                                                 : 1;
    call->usual = (draw_bytes(&shared, most_bytes / sharers) + call->grain - 1) / call->grain;
    call->longest = draw_bytes(&shared, most_bytes) / call->grain;
    call->symmetric = traits->many_in && traits->many_out && draw(&shared, 2) &&
                      traits->prepare != prepare_neighbors;
    call->inexact = traits->uneven && !reduces(call) && operation != SHMCOLL_ALLGATHERV &&
                    !call->symmetric && draw(&shared, 3) == 0;
    call->in_place = draw(&call->dice, 3) == 0 && !self->plain_buffers;
    call->gaps = draw(&call->dice, 3) == 0 && !self->plain_buffers;
    traits->prepare(call);
}

shmcoll_status trial_run(trial *call)
{
    shmcoll_team *team = call->self->team;
    const shmcoll_collective *what = &call->collective;
    const shmcoll_data *in = &what->in, *out = &what->out;

    if (what->operation > SHMCOLL_ALLREDUCE || draw(&call->dice, 4) == 0)
        return shmcoll_run(team, what);
    if (what->operation == SHMCOLL_BARRIER)
        return shmcoll_barrier(team);
    if (what->operation == SHMCOLL_BCAST)
        return shmcoll_bcast(team, out->buffer, out->bytes, out->layout, what->root);
    if (what->operation == SHMCOLL_REDUCE)
        return shmcoll_reduce(team, in->buffer, out->buffer, call->usual, what->reduction,
                              in->layout, what->root);
    return shmcoll_allreduce(team, in->buffer, out->buffer, call->usual, what->reduction,
                             in->layout);
}

void trial_check_and_close(trial *call, shmcoll_status status)
{
    snprintf(call->self->doing, sizeof call->self->doing,
             "after %s of %zu x %zu bytes, root %d, fold %d, key %u%s", traits_of(call)->name,
             call->usual, call->grain, call->collective.root, (int) call->fold.kind, call->key,
             call->in_place ? ", in place" : "");
    if (status != call->expected)
        FAIL_RANK("%s: %s", shmcoll_status_text(status), shmcoll_last_error());
    blocks_check_and_close(&call->in);
    blocks_check_and_close(&call->out);
}

void trial_play(member *self, shmcoll_operation operation, uint32_t key, int root,
                size_t most_bytes)
{
    trial call;
    trial_prepare(&call, self, operation, key, root, most_bytes);
    trial_check_and_close(&call, trial_run(&call));
}

bool trial_may_refuse(const trial *call, const char *algorithm)
{
    /* It depends on every rank's buffers; test_direct.c requires that it runs. */
    if (strcmp(algorithm, "direct") == 0)
        return true;
    /* Each sender uses lines only if its blocks fit there. */
    if (strcmp(algorithm, "lines") == 0 &&
        shmcoll_is_sparse(&shmcoll_operations[call->collective.operation]))
        return true;
    if (strcmp(algorithm, "relayed") == 0 && call->collective.operation == SHMCOLL_GATHER)
        return call->usual * call->grain > sizeof(uint64_t); /* it depends on the ring */
    const bool reorders = traits_of(call)->prepare == prepare_reduce_scatter
                              ? strcmp(algorithm, "release_gather") != 0
                              : strcmp(algorithm, "sliced") == 0;
    return reorders && call->fold.kind == FOLD_ORDERED;
}
