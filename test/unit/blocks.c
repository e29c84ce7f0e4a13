#include "blocks.h"

#include <stdlib.h>

static void *allocate(int count, size_t bytes)
{
    void *array = calloc((size_t) count, bytes);
    REQUIRE(array);
    return array;
}

/* A divisor of `bytes`, short or long; or 0 for no layout. */
static size_t draw_element(const blocks_plan *plan, size_t bytes, uint32_t *dice)
{
    if (!plan->gaps)
        return 0;
    if (plan->fixed_grain || bytes == 0)
        return plan->grain;
    size_t divisor = 1 + draw(dice, 64);
    while (bytes % divisor)
        divisor--;
    return draw(dice, 2) ? divisor : bytes / divisor;
}

static void open_buffer(buffer *opened, const blocks_plan *plan, size_t bytes, size_t element_bytes,
                        uint32_t *dice)
{
    buffer_open(opened, bytes, element_bytes,
                draw(dice, 64) * (plan->fixed_grain ? plan->grain : 1) % 64);
}

static void open_apart(blocks *self, const blocks_plan *plan, uint32_t *dice)
{
    for (int i = 0; i < plan->count; i++) {
        buffer *own = &self->buffers[i];
        const bool dense = !plan->fixed_grain && draw(dice, 2);
        const size_t whole = plan->partly_filled ? plan->grain : plan->bytes[i];
        open_buffer(own, plan, plan->bytes[i], dense ? 0 : draw_element(plan, whole, dice), dice);
        self->each[i] = (shmcoll_block){own->start, own->bytes, own->layout};
        self->packed[i] = own->packed;
    }
}

static void open_together(blocks *self, const blocks_plan *plan, uint32_t *dice)
{
    const size_t element = draw_element(plan, plan->uneven ? plan->grain : plan->bytes[0], dice);
    const size_t unit = element ? element : plan->grain;
    const bool shuffled = plan->arrangement == BLOCKS_SHUFFLED;
    const bool backwards = plan->arrangement == BLOCKS_STRIDED && draw(dice, 2);
    int *order = allocate(plan->count, sizeof *order);
    size_t *offsets = allocate(plan->count, sizeof *offsets), total = 0;

    for (int i = 0; i < plan->count; i++) {
        const int other = shuffled ? (int) draw(dice, (uint32_t) i + 1) : i;
        order[i] = order[other];
        order[other] = backwards ? plan->count - 1 - i : i;
    }
    for (int i = 0; i < plan->count; i++) {
        offsets[order[i]] = total;
        total += plan->bytes[order[i]] +
                 unit * (shuffled ? draw(dice, 2) : plan->arrangement == BLOCKS_STRIDED);
    }
    open_buffer(self->buffers, plan, total, element, dice);
    for (int i = 0; i < plan->count; i++) {
        self->each[i] = (shmcoll_block){buffer_at(self->buffers, offsets[i]), plan->bytes[i],
                                        self->buffers->layout};
        self->packed[i] = self->buffers->packed + offsets[i];
    }
    free(offsets);
    free(order);
}

void blocks_open(blocks *self, const blocks_plan *plan, uint32_t *dice)
{
    const bool apart = plan->arrangement == BLOCKS_APART && plan->count > 1;
    self->buffer_count = apart ? plan->count : 1;
    self->buffers = allocate(self->buffer_count, sizeof *self->buffers);
    self->each = allocate(plan->count, sizeof *self->each);
    self->packed = allocate(plan->count, sizeof *self->packed);
    (apart ? open_apart : open_together)(self, plan, dice);

    const shmcoll_block *first = self->each;
    self->data = (shmcoll_data){first->buffer, first->bytes, .layout = first->layout};
    if (plan->count == 1)
        return;
    if (plan->uneven || plan->arrangement >= BLOCKS_SHUFFLED)
        self->data = (shmcoll_data){.each = self->each};
    else if (plan->arrangement == BLOCKS_STRIDED || first->layout)
        self->data.stride = (char *) first[1].buffer - (char *) first->buffer;
}

void blocks_load(blocks *self)
{
    for (int i = 0; i < self->buffer_count; i++)
        buffer_load(&self->buffers[i]);
}

void blocks_check_and_close(blocks *self)
{
    for (int i = 0; i < self->buffer_count; i++)
        buffer_check_and_close(&self->buffers[i]);
    free(self->buffers);
    free(self->each);
    free(self->packed);
}
