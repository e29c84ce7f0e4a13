/* A caller's blocks as runs of bytes, each read or written in order. */
#ifndef SHMCOLL_COLL_STREAM_H
#define SHMCOLL_COLL_STREAM_H

#include "kernel/copy.h"
#include "shmcoll.h"

typedef struct {
    shmcoll_data data; /* empty on a rank that has none; a stride of 0 means one block */
    /* Ranks with different layouts cut a block at the same bytes, so a chunk may end inside an
     * element. That element waits here, packed, for the next chunk. By rank. */
    char **split_elements;
    bool holds_elements;
    shmcoll_status status; /* SHMCOLL_ERR_CALLBACK or SHMCOLL_ERR_MEMORY once something failed */
} shmcoll_stream;

/* What one chunk covers of one rank's block. */
typedef struct {
    shmcoll_block block;
    int32_t rank;
    size_t offset, bytes;
} shmcoll_piece;

SHMCOLL_INLINE shmcoll_block shmcoll_stream_block(const shmcoll_stream *stream, int32_t rank)
{
    const shmcoll_data *data = &stream->data;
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

SHMCOLL_INLINE shmcoll_piece shmcoll_stream_piece(const shmcoll_stream *stream, int32_t rank,
                                                  size_t offset, size_t most_bytes)
{
    const shmcoll_block block = shmcoll_stream_block(stream, rank);
    const size_t left = block.bytes > offset ? block.bytes - offset : 0;
    return (shmcoll_piece){block, rank, offset, left < most_bytes ? left : most_bytes};
}

/* Finds room for a split element of that rank's block now, and not when it is first needed. */
bool shmcoll_stream_reserve(shmcoll_stream *stream, int32_t rank, size_t element_bytes);

/* Frees the room for split elements. */
void shmcoll_stream_close(shmcoll_stream *stream, int32_t size);

void shmcoll_stream_pack(shmcoll_stream *stream, shmcoll_piece piece, char *packed);

void shmcoll_stream_unpack(shmcoll_stream *stream, shmcoll_piece piece, const char *packed);

/* Copies as much of that rank's block as fits, through `room`. */
void shmcoll_stream_transfer(shmcoll_stream *from, shmcoll_stream *to, int32_t rank, char *room,
                             size_t room_bytes);

/* The piece's bytes: where they are, or packed into `room`. */
SHMCOLL_INLINE const char *shmcoll_stream_read(shmcoll_stream *stream, shmcoll_piece piece,
                                               char *room)
{
    if (piece.bytes == 0)
        return room;
    if (!piece.block.layout)
        return (const char *) piece.block.buffer + piece.offset;
    shmcoll_stream_pack(stream, piece, room);
    return room;
}

SHMCOLL_INLINE void shmcoll_stream_write(shmcoll_stream *stream, shmcoll_piece piece,
                                         const char *bytes)
{
    if (piece.block.layout)
        shmcoll_stream_unpack(stream, piece, bytes);
    else if (piece.bytes)
        shmcoll_copy((char *) piece.block.buffer + piece.offset, bytes, piece.bytes);
}

#endif
