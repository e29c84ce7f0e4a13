/* A caller's buffer, with or without gaps, that knows what it should hold after a call. */
#ifndef SHMCOLL_TEST_BUFFERS_H
#define SHMCOLL_TEST_BUFFERS_H

#include "member.h"

typedef struct {
    void *start;                  /* for the engine */
    const shmcoll_layout *layout; /* for the engine; NULL without gaps */
    size_t bytes;                 /* when packed */
    uint8_t *packed;              /* the test's side: what to load, and then what to expect */

    shmcoll_layout gaps;
    uint8_t *block;
    size_t block_bytes;
} buffer;

/* An element is followed by a gap unless `element_bytes` is 0. `skew` moves the start off its
 * alignment. `packed` and the buffer both start out as filler. The buffer must stay where it is. */
void buffer_open(buffer *self, size_t bytes, size_t element_bytes, size_t skew);

/* Where the element that starts at `offset` in `packed` lies. */
void *buffer_at(const buffer *self, size_t offset);

/* Copies `packed` into the buffer. */
void buffer_load(buffer *self);

/* Fails unless the buffer holds `packed`, with its gaps and surroundings untouched. Frees it. */
void buffer_check_and_close(buffer *self);

/* The byte at `index` of an endless series. */
static inline uint8_t noise_at(uint32_t key, size_t index)
{
    return (uint8_t) (((uint32_t) index + key) * 0x9e3779b1U >> 24);
}

void fill_with_noise(uint8_t *bytes, size_t count, uint32_t key);

#endif
