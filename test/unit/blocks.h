/* What a rank passes as `in` or `out`: some blocks, arranged in one of the ways that are allowed.
 */
#ifndef SHMCOLL_TEST_BLOCKS_H
#define SHMCOLL_TEST_BLOCKS_H

#include "buffers.h"

typedef enum {
    BLOCKS_DENSE,    /* in one buffer, in order and touching */
    BLOCKS_STRIDED,  /* equally long and equally far apart, perhaps backwards */
    BLOCKS_SHUFFLED, /* in one buffer, in any order, with room between them */
    BLOCKS_APART,    /* each in a buffer of its own */
    BLOCKS_ARRANGEMENTS
} arrangement;

typedef struct {
    int count;
    const size_t *bytes; /* of each block */
    arrangement arrangement;
    bool uneven;        /* describe each block, even if they happen to be equally long */
    size_t grain;       /* divides every length */
    bool fixed_grain;   /* it is a reduction's element, so layouts and alignment must follow it */
    bool partly_filled; /* so a layout's element must divide the grain */
    bool gaps;          /* whether there is a layout */
} blocks_plan;

typedef struct {
    shmcoll_data data; /* for the engine */
    shmcoll_block *each;
    uint8_t **packed; /* each block's part of a buffer's `packed` */
    buffer *buffers;
    int buffer_count;
} blocks;

void blocks_open(blocks *self, const blocks_plan *plan, uint32_t *dice);

void blocks_load(blocks *self);

/* Also accepts zeroed blocks. */
void blocks_check_and_close(blocks *self);

#endif
