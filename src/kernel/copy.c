/* Streaming stores. */
#include "kernel/copy.h"

#include <stdint.h>

#include "util/common.h"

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

#else

void shmcoll_copy_streaming(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

#endif
