/* A caller's buffer as a run of bytes, read or written in order. */
#ifndef SHMCOLL_COLL_STREAM_H
#define SHMCOLL_COLL_STREAM_H

#include "shmcoll.h"

typedef struct {
    bool present; /* this rank has such a buffer in this call */
    void *buffer;
    const shmcoll_layout *layout;
    /* Ranks with different layouts cut a bcast at the same bytes, so a chunk may end inside an
     * element. That element waits here, packed, for the next chunk. */
    char *split_element;
    bool failed; /* a callback returned an error */
} shmcoll_stream;

void shmcoll_stream_pack(shmcoll_stream *stream, size_t offset, size_t bytes, char *packed);

void shmcoll_stream_unpack(shmcoll_stream *stream, size_t offset, size_t bytes, const char *packed);

#endif
