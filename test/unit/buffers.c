#include "buffers.h"

#include <stdlib.h>
#include <string.h>

enum { FILLER = 0xa5, GAP_BYTES = 3, MARGIN_BYTES = 64 };

static size_t place_of(const shmcoll_layout *layout, size_t element)
{
    return element * (layout->element_bytes + GAP_BYTES);
}

static int pack(void *context, const void *start, size_t first, size_t count, void *packed)
{
    const shmcoll_layout *layout = context;
    for (size_t i = 0; i < count; i++)
        memcpy((char *) packed + i * layout->element_bytes,
               (const char *) start + place_of(layout, first + i), layout->element_bytes);
    return 0;
}

static int unpack(void *context, void *start, size_t first, size_t count, const void *packed)
{
    const shmcoll_layout *layout = context;
    for (size_t i = 0; i < count; i++)
        memcpy((char *) start + place_of(layout, first + i),
               (const char *) packed + i * layout->element_bytes, layout->element_bytes);
    return 0;
}

static uint8_t *filler(size_t bytes)
{
    uint8_t *block = malloc(bytes + 1);
    REQUIRE(block);
    return memset(block, FILLER, bytes);
}

void buffer_open(buffer *self, size_t bytes, size_t element_bytes, size_t skew)
{
    *self = (buffer){.bytes = bytes, .gaps = {element_bytes, &self->gaps, pack, unpack}};
    self->layout = element_bytes ? &self->gaps : NULL;
    self->block_bytes = 2 * MARGIN_BYTES + skew +
                        (element_bytes ? place_of(self->layout, bytes / element_bytes) : bytes);
    self->block = filler(self->block_bytes);
    self->start = self->block + MARGIN_BYTES + skew;
    self->packed = filler(bytes);
}

void *buffer_at(const buffer *self, size_t offset)
{
    return (char *) self->start +
           (self->layout ? place_of(self->layout, offset / self->gaps.element_bytes) : offset);
}

static void lay_out(buffer *self, void *start)
{
    if (self->layout)
        unpack(&self->gaps, start, 0, self->bytes / self->gaps.element_bytes, self->packed);
    else
        memcpy(start, self->packed, self->bytes);
}

void buffer_load(buffer *self)
{
    lay_out(self, self->start);
}

void buffer_check_and_close(buffer *self)
{
    const ptrdiff_t start = (uint8_t *) self->start - self->block;
    uint8_t *expected = filler(self->block_bytes);
    lay_out(self, expected + start);
    if (memcmp(self->block, expected, self->block_bytes) != 0) {
        ptrdiff_t at = 0;
        while (self->block[at] == expected[at])
            at++;
        FAIL_RANK("byte %td of a buffer of %zu (gaps every %zu) is %#x, not %#x", at - start,
                  self->bytes, self->gaps.element_bytes, self->block[at], expected[at]);
    }
    free(expected);
    free(self->block);
    free(self->packed);
}

void fill_with_noise(uint8_t *bytes, size_t count, uint32_t key)
{
    for (size_t i = 0; i < count; i++)
        bytes[i] = noise_at(key, i);
}
