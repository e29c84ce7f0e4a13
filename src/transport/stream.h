/* Streams: messages whose lengths only their senders know.
 *
 * All ranks take one span of cells, the window, whatever they send. A sender's window has a head
 * for each of its messages, and the rest is a circular buffer through which the messages pass in
 * order. So each pair of ranks goes at its own pace, and the rings' positions stay equal on all
 * ranks.
 *
 * A receiver acknowledges in the message's head, and only if the sender needs the room again. That
 * is the one store that a rank makes in another's ring. The window as a whole is reused like any
 * span, when its readers have drained it. */
#ifndef SHMCOLL_TRANSPORT_STREAM_H
#define SHMCOLL_TRANSPORT_STREAM_H

#include "transport/cells.h"

typedef struct {
    uint64_t bytes;
    uint64_t start;   /* of the message, counting all that passes through the buffer */
    uint64_t address; /* in the sender's memory, if it offers that for the receiver to copy; or 0 */
    uint32_t ready;   /* bytes that were in the buffer when the window was published */
    uint32_t capacity; /* of the buffer, which need not reach the window's end */
    uint8_t acked;     /* whether the sender wants acknowledgements */
    uint8_t has_arena;
} shmcoll_envelope;

/* The sender fills it in before it publishes the window. */
typedef struct {
    _Alignas(SHMCOLL_LINE_BYTES) shmcoll_envelope envelope;
    /* The sender raises it. A receiver that sees n may read the message's first n bytes. */
    shmcoll_word written;
    /* The receiver raises it, to SHMCOLL_STREAM_BEGUN plus the bytes that it will read no more. */
    _Alignas(SHMCOLL_LINE_BYTES) shmcoll_word taken;
} shmcoll_stream_head;

/* The two answers to an offer, as values of `taken`. */
enum { SHMCOLL_STREAM_BEGUN = 1, SHMCOLL_STREAM_COPIED = 2 };

/* One end's private view. */
typedef struct {
    shmcoll_envelope envelope;
    shmcoll_stream_head *head;
    char *buffer;
    uint64_t done; /* bytes written, or taken */
    uint64_t seen; /* the last value read from the other end's counter */
} shmcoll_stream;

/* Finds message `index` of the `count` in a rank's window. */
SHMCOLL_INLINE void shmcoll_stream_locate(shmcoll_stream *stream, const shmcoll_ring *cells,
                                          int32_t sender, const shmcoll_span *window, int32_t index,
                                          int32_t count)
{
    shmcoll_stream_head *heads = shmcoll_ring_at(cells, sender, window->offset);
    SHMCOLL_ASSERT(index < count && (char *) &heads[count] <= (char *) heads + window->bytes / 2);
    stream->head = &heads[index];
    stream->buffer = (char *) &heads[count];
    stream->done = stream->seen = 0;
}

/* Where the message goes on in the buffer. Cuts `bytes` to what is left of the message, and to what
 * lies before the buffer's end. */
SHMCOLL_INLINE char *shmcoll_stream_next(const shmcoll_stream *stream, size_t *bytes)
{
    const uint64_t position = stream->envelope.start + stream->done;
    const size_t offset =
        (size_t) (position < stream->envelope.capacity ? position
                                                       : position % stream->envelope.capacity);
    *bytes = (size_t) MIN(MIN(*bytes, stream->envelope.capacity - offset),
                          stream->envelope.bytes - stream->done);
    return stream->buffer + offset;
}

/* ---- The sender ---- */

SHMCOLL_INLINE void shmcoll_stream_announce(shmcoll_stream *stream)
{
    stream->envelope.ready = (uint32_t) stream->done;
    memcpy(&stream->head->envelope, &stream->envelope, sizeof stream->envelope);
    if (stream->done < stream->envelope.bytes)
        shmcoll_flag_clear(&stream->head->written);
    if (stream->envelope.acked)
        shmcoll_flag_clear(&stream->head->taken);
}

SHMCOLL_INLINE void shmcoll_stream_publish(const shmcoll_stream *stream)
{
    /* Pairs with the acquire in shmcoll_counter_reached. */
    shmcoll_flag_raise(&stream->head->written, (uint32_t) stream->done);
}

/* Whether the receiver has answered, and has taken that many bytes. */
SHMCOLL_INLINE bool shmcoll_stream_is_taken(shmcoll_stream *stream, uint64_t bytes)
{
    return shmcoll_counter_reached(&stream->head->taken, &stream->seen, stream->done,
                                   SHMCOLL_STREAM_BEGUN + bytes);
}

/* A rank that has no room for a message never looks at it, so its sender would wait for ever. A
 * rank therefore says when it will read no more of the current window: by draining it or, while it
 * still has to send, by closing it. It opens again before it drains. */
SHMCOLL_INLINE void shmcoll_window_set_closed(shmcoll_ring *cells, bool closed)
{
    /* Pairs with the acquire in shmcoll_window_is_left. */
    shmcoll_store_release(&shmcoll_ring_head_of(cells, cells->rank)->drained.closed, closed);
}

SHMCOLL_INLINE bool shmcoll_window_is_left(shmcoll_ring *cells, int32_t reader)
{
    const shmcoll_counter *theirs = &shmcoll_ring_head_of(cells, reader)->drained;
    uint64_t *seen = &cells->seen[reader].drained;
    if (shmcoll_counter_reached(&theirs->low_bits, seen, cells->position, cells->position))
        return true;
    /* If it has drained what this rank has, it has closed no earlier window. */
    const shmcoll_counter *own = &shmcoll_ring_head_of(cells, cells->rank)->drained;
    return (uint32_t) *seen == shmcoll_load_relaxed(&own->low_bits) &&
           shmcoll_load_acquire(&theirs->closed);
}

/* ---- The receiver ---- */

SHMCOLL_INLINE void shmcoll_stream_open(shmcoll_stream *stream)
{
    memcpy(&stream->envelope, &stream->head->envelope, sizeof stream->envelope);
    stream->seen = stream->envelope.ready;
}

/* The bytes that it may read now. */
SHMCOLL_INLINE size_t shmcoll_stream_available(shmcoll_stream *stream)
{
    /* Until the sender first raises the counter, it is below `ready`. */
    uint64_t seen = stream->seen;
    if (shmcoll_counter_reached(&stream->head->written, &seen, stream->done, stream->done + 1))
        stream->seen = seen;
    return (size_t) (stream->seen - stream->done);
}

SHMCOLL_INLINE void shmcoll_stream_acknowledge(const shmcoll_stream *stream, uint64_t value)
{
    /* Pairs with the acquire in shmcoll_counter_reached. */
    if (stream->envelope.acked)
        shmcoll_flag_raise(&stream->head->taken, (uint32_t) value);
}

#endif
