#include "kernel/copy.h"

#include <stdint.h>

#include "base/clock.h"

#ifdef __SSE2__

#include <emmintrin.h>

void shmcoll_copy_streaming(void *to, const void *from, size_t bytes)
{
    char *out = to;
    const char *in = from;
    const size_t to_boundary = -(uintptr_t) out % SHMCOLL_LINE_BYTES;
    size_t done = to_boundary < bytes ? to_boundary : bytes;

    shmcoll_copy_short(out, in, done);
    for (; bytes - done >= SHMCOLL_LINE_BYTES; done += SHMCOLL_LINE_BYTES) {
        const __m128i *source = (const __m128i *) (in + done);
        __m128i *line = (__m128i *) (out + done);
        const __m128i a = _mm_loadu_si128(source), b = _mm_loadu_si128(source + 1);
        const __m128i c = _mm_loadu_si128(source + 2), d = _mm_loadu_si128(source + 3);
        _mm_stream_si128(line, a);
        _mm_stream_si128(line + 1, b);
        _mm_stream_si128(line + 2, c);
        _mm_stream_si128(line + 3, d);
    }
    shmcoll_copy_short(out + done, in + done, bytes - done);
    _mm_sfence();
}

bool shmcoll_streaming_is_faster(void *memory, size_t bytes)
{
    enum { MOST_BYTES = 4096 };
    const size_t half = bytes / 2 < MOST_BYTES ? bytes / 2 : MOST_BYTES;
    const size_t vectors = half / SHMCOLL_LINE_BYTES * (SHMCOLL_LINE_BYTES / sizeof(__m128i));
    __m128i *streamed = memory;
    volatile __m128i *cached = streamed + vectors;

    _mm_mfence();
    const uint64_t start = shmcoll_now_ns();
    for (size_t i = 0; i < vectors; i++)
        _mm_stream_si128(streamed + i, _mm_setzero_si128());
    _mm_mfence();
    const uint64_t middle = shmcoll_now_ns();
    for (size_t i = 0; i < vectors; i++)
        cached[i] = _mm_setzero_si128();
    _mm_mfence();
    /* A narrow win is not enough, since streamed data also costs the reader a trip to memory. */
    return 3 * (middle - start) < 2 * (shmcoll_now_ns() - middle);
}

#else

void shmcoll_copy_streaming(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

bool shmcoll_streaming_is_faster(void *memory, size_t bytes)
{
    (void) memory;
    (void) bytes;
    return false;
}

#endif
