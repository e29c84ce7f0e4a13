/* A channel: the ring of lines and the ring of cells through which a team's calls pass in order. */
#ifndef SHMCOLL_TRANSPORT_CHANNEL_H
#define SHMCOLL_TRANSPORT_CHANNEL_H

#include "transport/cells.h"
#include "transport/lines.h"

/* A piece that a batch expects from a peer; see batch.h. */
typedef struct shmcoll_receive {
    struct shmcoll_receive *next;
    int32_t peer;
    uint32_t offset; /* of the piece in the peer's span */
    size_t bytes;
} shmcoll_receive;

/* `pool` has one receive for each rank. Each of them is in one of the two lists. */
typedef struct {
    shmcoll_receive *pool, *spare, *posted;
} shmcoll_receives;

/* Goes in front of those posted so far. */
SHMCOLL_INLINE void shmcoll_receives_post(shmcoll_receives *receives, int32_t peer, uint32_t offset,
                                          size_t bytes)
{
    shmcoll_receive *receive = receives->spare;
    SHMCOLL_ASSERT(receive); /* a batch expects at most one piece from each rank */
    receives->spare = receive->next;
    *receive = (shmcoll_receive){receives->posted, peer, offset, bytes};
    receives->posted = receive;
}

/* `link` is the pointer to it in the posted list. */
SHMCOLL_INLINE void shmcoll_receives_retire(shmcoll_receives *receives, shmcoll_receive **link)
{
    shmcoll_receive *receive = *link;
    *link = receive->next;
    receive->next = receives->spare;
    receives->spare = receive;
}

enum {
    /* They make the slab three pages long. */
    SHMCOLL_SMALL_CELLS_BYTES = 8192 - sizeof(shmcoll_ring_head) - sizeof(shmcoll_cells_head),
    SHMCOLL_SMALL_SPAN_BYTES = SHMCOLL_SMALL_CELLS_BYTES / SHMCOLL_RING_SPANS
};

/* What each rank contributes to a channel. */
typedef struct {
    shmcoll_line first_bank[SHMCOLL_BANK_LINES];
    shmcoll_ring_head lines_head;
    shmcoll_cells_head cells_head;
    /* Used until the team gets bulk cells; see team/bulk.c. */
    char small_cells[SHMCOLL_SMALL_CELLS_BYTES];
    shmcoll_line second_bank[SHMCOLL_BANK_LINES];
} shmcoll_channel_slab;

_Static_assert(offsetof(shmcoll_channel_slab, second_bank) ==
                   SHMCOLL_BANK_DISTANCE * sizeof(shmcoll_line),
               "shmcoll_line_at finds the second bank");

/* Which of the two rings a step uses. */
typedef enum { SHMCOLL_IN_LINES, SHMCOLL_IN_CELLS } shmcoll_carrier;

typedef struct {
    shmcoll_signature signature;
    shmcoll_ring lines, cells;
    bool streams; /* whether the current call writes its cells with streaming stores */
    shmcoll_receives receives;
    /* Private room in which a message of several lines is put together. Aligned for any element. */
    _Alignas(SHMCOLL_LINE_BYTES) char joined_lines[SHMCOLL_LINES_MOST_BYTES];
} shmcoll_channel;

/* `slabs` are zeroed. False if out of memory. */
bool shmcoll_channel_init(shmcoll_channel *channel, int32_t rank, int32_t size,
                          shmcoll_strided slabs);

/* Also accepts a zeroed channel. */
void shmcoll_channel_destroy(shmcoll_channel *channel);

/* The lines that both rings have passed. Equal on all ranks at the same step. */
static inline uint64_t shmcoll_channel_position(const shmcoll_channel *channel)
{
    return channel->lines.position + channel->cells.position;
}

/* The longest span. */
static inline size_t shmcoll_channel_most_bytes(const shmcoll_channel *channel,
                                                shmcoll_carrier carrier)
{
    return carrier == SHMCOLL_IN_LINES
               ? SHMCOLL_LINES_MOST_BYTES
               : (size_t) (channel->cells.capacity / SHMCOLL_RING_SPANS) * SHMCOLL_LINE_BYTES;
}

#endif
