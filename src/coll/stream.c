#include "coll/stream.h"

#include <string.h>

/* A stretch of a chunk that is either whole elements or part of one. */
typedef struct {
    size_t first; /* element */
    size_t whole; /* elements; 0 for a part */
    size_t skip;  /* bytes of the element that earlier chunks had */
    size_t bytes;
} piece;

static piece next_piece(size_t element_bytes, size_t offset, size_t bytes)
{
    const size_t first = offset / element_bytes, skip = offset % element_bytes;
    const size_t whole = skip ? 0 : bytes / element_bytes;
    const size_t part = element_bytes - skip < bytes ? element_bytes - skip : bytes;
    return (piece){first, whole, skip, whole ? whole * element_bytes : part};
}

void shmcoll_stream_pack(shmcoll_stream *stream, size_t offset, size_t bytes, char *packed)
{
    const shmcoll_layout *layout = stream->layout;
    for (size_t done = 0; done < bytes;) {
        const piece next = next_piece(layout->element_bytes, offset + done, bytes - done);
        if (next.skip == 0 &&
            layout->pack(layout->context, stream->buffer, next.first, next.whole ? next.whole : 1,
                         next.whole ? packed + done : stream->split_element))
            stream->failed = true;
        if (!next.whole)
            memcpy(packed + done, stream->split_element + next.skip, next.bytes);
        done += next.bytes;
    }
}

void shmcoll_stream_unpack(shmcoll_stream *stream, size_t offset, size_t bytes, const char *packed)
{
    const shmcoll_layout *layout = stream->layout;
    for (size_t done = 0; done < bytes;) {
        const piece next = next_piece(layout->element_bytes, offset + done, bytes - done);
        if (!next.whole)
            memcpy(stream->split_element + next.skip, packed + done, next.bytes);
        if (next.skip + next.bytes >= layout->element_bytes &&
            layout->unpack(layout->context, stream->buffer, next.first, next.whole ? next.whole : 1,
                           next.whole ? packed + done : stream->split_element))
            stream->failed = true;
        done += next.bytes;
    }
}
