#include "trials.h"

#include <stdio.h>
#include <string.h>

/* ---- Buffers ---- */

/* Each rank chooses for itself whether it has gaps, and after how many bytes. */
static size_t draw_element(trial *call, size_t bytes)
{
    if (draw(&call->dice, 3) > 0)
        return 0;
    if (call->operation->reduces)
        return call->fold.element_bytes;
    if (bytes == 0)
        return 7;
    size_t divisor = 1 + draw(&call->dice, 64);
    while (bytes % divisor)
        divisor--;
    return draw(&call->dice, 2) ? divisor : bytes / divisor;
}

static void open_buffer(trial *call, buffer *opened, size_t bytes, size_t element_bytes)
{
    const size_t alignment = call->operation->reduces ? call->fold.element_bytes : 1;
    buffer_open(opened, bytes, element_bytes, draw(&call->dice, 64) * alignment % 64);
}

static const buffer *input_of(const trial *call)
{
    return call->in_place ? &call->out : &call->in;
}

/* ---- The operations ---- */

static void prepare_nothing(trial *call)
{
    (void) call;
}

static shmcoll_status run_barrier(trial *call)
{
    return shmcoll_barrier(call->self->team);
}

static void prepare_bcast(trial *call)
{
    open_buffer(call, &call->out, call->count, draw_element(call, call->count));
    fill_with_noise(call->out.packed, call->count, call->key);
    if (call->self->rank == call->root)
        buffer_load(&call->out);
}

static shmcoll_status run_bcast(trial *call)
{
    return shmcoll_bcast(call->self->team, call->out.start, call->count, call->out.layout,
                         call->root);
}

/* This rank gets the reduction over the lowest `ranks` ranks, or nothing if that is 0. */
static void prepare_reduction(trial *call, int ranks)
{
    const size_t bytes = call->count * call->fold.element_bytes;
    const size_t element_bytes = draw_element(call, bytes);
    buffer *in = call->in_place ? &call->out : &call->in;

    open_buffer(call, in, bytes, element_bytes);
    fold_fill(&call->fold, call->self->rank, 1, 0, call->count, in->packed);
    buffer_load(in);
    if (!call->in_place)
        open_buffer(call, &call->out, bytes, element_bytes);
    if (ranks > 0)
        fold_fill(&call->fold, 0, ranks, 0, call->count, call->out.packed);
}

static void prepare_reduce(trial *call)
{
    prepare_reduction(call, call->self->rank == call->root ? call->self->size : 0);
}

static shmcoll_status run_reduce(trial *call)
{
    const bool no_output = call->self->rank != call->root && draw(&call->dice, 2);
    return shmcoll_reduce(call->self->team, input_of(call)->start,
                          no_output ? NULL : call->out.start, call->count, &call->fold.reduction,
                          call->out.layout, call->root);
}

static void prepare_allreduce(trial *call)
{
    prepare_reduction(call, call->self->size);
}

static shmcoll_status run_allreduce(trial *call)
{
    return shmcoll_allreduce(call->self->team, input_of(call)->start, call->out.start, call->count,
                             &call->fold.reduction, call->out.layout);
}

const operation operations[] = {
    {"barrier", false, prepare_nothing, run_barrier},
    {"bcast", false, prepare_bcast, run_bcast},
    {"reduce", true, prepare_reduce, run_reduce},
    {"allreduce", true, prepare_allreduce, run_allreduce},
};

const size_t operation_count = COUNT_OF(operations);

const operation *operation_named(const char *name)
{
    for (size_t i = 0; i < operation_count; i++)
        if (strcmp(operations[i].name, name) == 0)
            return &operations[i];
    FAIL_RANK("no trial is written for %s", name);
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

void trial_prepare(trial *call, member *self, const operation *what, uint32_t key, int root,
                   size_t most_bytes)
{
    /* None is longer than the shortest cell, so no trial is declined. */
    static const size_t elements[] = {2, 3, 12, 16, 24, 56, 57, 64};
    uint32_t shared_dice = key;

    *call = (trial){self, what, key, root, .dice = scramble(key ^ scramble((uint32_t) self->rank))};
    const fold_kind kind = (fold_kind) draw(&shared_dice, FOLD_KINDS);
    fold_init(&call->fold, what->reduces ? kind : FOLD_SUM,
              elements[draw(&shared_dice, COUNT_OF(elements))], key);
    const size_t element_bytes = call->fold.element_bytes;
    call->count = (draw_bytes(&shared_dice, most_bytes) + element_bytes - 1) / element_bytes;
    call->in_place = draw(&call->dice, 3) == 0;
    what->prepare(call);
}

void trial_check_and_close(trial *call, shmcoll_status status)
{
    snprintf(call->self->doing, sizeof call->self->doing,
             "after %s of %zu x %zu bytes, root %d, fold %d, key %u%s", call->operation->name,
             call->count, call->fold.element_bytes, call->root, (int) call->fold.kind, call->key,
             call->in_place ? ", in place" : "");
    if (status != SHMCOLL_OK)
        FAIL_RANK("%s: %s", shmcoll_status_text(status), shmcoll_last_error());
    if (call->in.block)
        buffer_check_and_close(&call->in);
    if (call->out.block)
        buffer_check_and_close(&call->out);
}

bool trial_may_refuse(const trial *call, const char *algorithm)
{
    return call->fold.kind == FOLD_ORDERED && strcmp(algorithm, "sliced") == 0;
}
