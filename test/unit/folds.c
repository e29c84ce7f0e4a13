#include "folds.h"

#include "buffers.h"

/* The largest power of two that divides the element, as far as malloc promises it. */
static void require_aligned(const fold *self, const void *left, const void *right)
{
    const size_t sizes = self->element_bytes | _Alignof(max_align_t);
    REQUIRE(((uintptr_t) left | (uintptr_t) right) % (sizes & -sizes) == 0);
}

static int add(void *context, const void *left, void *right, size_t count)
{
    const fold *self = context;
    require_aligned(self, left, right);
    for (size_t i = 0, bytes = count * self->element_bytes; i < bytes; i++)
        ((uint8_t *) right)[i] += ((const uint8_t *) left)[i];
    return 0;
}

/* An element is a slope followed by offsets. The left map is applied first. */
static int compose(void *context, const void *left, void *right, size_t count)
{
    const fold *self = context;
    const size_t bytes = self->element_bytes;
    const uint8_t *first = left;
    uint8_t *second = right;
    require_aligned(self, left, right);
    for (; count > 0; count--, first += bytes, second += bytes) {
        for (size_t i = 1; i < bytes; i++)
            second[i] += (uint8_t) (second[0] * first[i]);
        second[0] *= first[0];
    }
    return 0;
}

void fold_init(fold *self, fold_kind kind, size_t element_bytes, uint32_t key)
{
    if (kind == FOLD_SUM)
        *self = (fold){kind, 1, key, {.op = SHMCOLL_SUM, .type = SHMCOLL_UINT8}};
    else if (kind == FOLD_XOR)
        *self = (fold){kind, 8, key, {.op = SHMCOLL_BXOR, .type = SHMCOLL_UINT64}};
    else
        *self = (fold){kind,
                       element_bytes,
                       key,
                       {.apply = kind == FOLD_ORDERED ? compose : add,
                        .context = self,
                        .element_bytes = element_bytes,
                        .ordered = kind == FOLD_ORDERED}};
}

void fold_fill(const fold *self, int lowest, int ranks, size_t first, size_t count, uint8_t *out)
{
    uint8_t slope = 1, factor = 0;
    for (int rank = lowest; rank < lowest + ranks; rank++) {
        const uint32_t bits = scramble(self->key + (uint32_t) rank);
        const uint8_t own_slope = self->kind == FOLD_ORDERED ? (uint8_t) (bits >> 8) | 1 : 1;
        const uint8_t own_factor = (uint8_t) (bits % 255 + 1);
        factor = (uint8_t) (self->kind == FOLD_XOR ? factor ^ own_factor
                                                   : own_slope * factor + own_factor);
        slope *= own_slope;
    }

    const size_t element = self->element_bytes, bytes = count * element;
    const uint32_t key = self->key + (uint32_t) (first * element);
    if (self->kind == FOLD_XOR)
        for (size_t i = 0; i < bytes; i++)
            out[i] = factor & noise_at(key, i);
    else
        for (size_t i = 0; i < bytes; i++)
            out[i] = (uint8_t) (factor * (noise_at(key, i) | 1));
    for (size_t i = 0; self->kind == FOLD_ORDERED && i < bytes; i += element)
        out[i] = slope;
}
