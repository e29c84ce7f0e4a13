/* Reads and writes a caller's blocks piece by piece, in order, packing those that have a layout. */
#ifndef SHMCOLL_COLL_PACK_H
#define SHMCOLL_COLL_PACK_H

#include "kernel/copy.h"
#include "shmcoll.h"
#include "util/common.h"

/* The state of packing a call's input, or of unpacking its output. */
typedef struct {
    /* Ranks with different layouts cut a block at the same bytes, so a chunk may end inside an
     * element. That element waits here, packed, for the next chunk. By rank. */
    char **split_elements;
    bool holds_elements;
    shmcoll_status status; /* SHMCOLL_ERR_CALLBACK or SHMCOLL_ERR_MEMORY once something failed */
} shmcoll_packer;

/* What one chunk covers of one rank's block. */
typedef struct {
    shmcoll_block block;
    int32_t rank;
    size_t offset, bytes;
} shmcoll_piece;

/* Here a stride of 0 means that there is only one block, whatever the rank. */
SHMCOLL_INLINE shmcoll_block shmcoll_block_of(const shmcoll_data *data, int32_t rank)
{
    if (data->each)
        return data->each[rank];
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an empty block may be NULL. */
    void *buffer = (void *) ((uintptr_t) data->buffer + (uintptr_t) (rank * data->stride));
    return (shmcoll_block){buffer, data->bytes, data->layout};
}

/* Two layouts can reach different memory from one buffer, as with MPI_BOTTOM. */
SHMCOLL_INLINE bool shmcoll_same_memory(shmcoll_block a, shmcoll_block b)
{
    return a.buffer == b.buffer && a.layout == b.layout;
}

SHMCOLL_INLINE shmcoll_piece shmcoll_piece_in(shmcoll_block block, int32_t rank, size_t offset,
                                              size_t most_bytes)
{
    const size_t left = block.bytes > offset ? block.bytes - offset : 0;
    return (shmcoll_piece){block, rank, offset, MIN(left, most_bytes)};
}

SHMCOLL_INLINE shmcoll_piece shmcoll_piece_of(const shmcoll_data *data, int32_t rank, size_t offset,
                                              size_t most_bytes)
{
    return shmcoll_piece_in(shmcoll_block_of(data, rank), rank, offset, most_bytes);
}

/* Finds room for a split element of that rank's block now, and not when it is first needed. */
bool shmcoll_packer_reserve(shmcoll_packer *packer, int32_t rank, size_t element_bytes);

void shmcoll_packer_free(shmcoll_packer *packer, int32_t size);

/* After a block, if the next one with that rank may have longer elements. */
void shmcoll_packer_forget(shmcoll_packer *packer, int32_t rank);

void shmcoll_piece_pack(shmcoll_packer *packer, shmcoll_piece piece, char *packed);

void shmcoll_piece_unpack(shmcoll_packer *packer, shmcoll_piece piece, const char *packed);

/* The piece's bytes: where they are, or packed into `room`. */
SHMCOLL_INLINE const char *shmcoll_piece_read(shmcoll_packer *packer, shmcoll_piece piece,
                                              char *room)
{
    if (piece.bytes == 0)
        return room;
    if (!piece.block.layout)
        return (const char *) piece.block.buffer + piece.offset;
    shmcoll_piece_pack(packer, piece, room);
    return room;
}

SHMCOLL_INLINE void shmcoll_piece_copy(shmcoll_packer *packer, shmcoll_piece piece, char *to)
{
    const char *bytes = shmcoll_piece_read(packer, piece, to);
    if (bytes != to)
        shmcoll_copy(to, bytes, piece.bytes);
}

SHMCOLL_INLINE void shmcoll_piece_write(shmcoll_packer *packer, shmcoll_piece piece,
                                        const char *bytes)
{
    if (piece.block.layout)
        shmcoll_piece_unpack(packer, piece, bytes);
    else if (piece.bytes)
        shmcoll_copy((char *) piece.block.buffer + piece.offset, bytes, piece.bytes);
}

#endif
