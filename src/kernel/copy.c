/* Streaming stores, and the measurement that says when to use them. */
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

static uint64_t time_load(const shmcoll_word *word)
{
    const uint64_t start = shmcoll_now_ns();
    _mm_lfence();
    (void) shmcoll_load_relaxed(word);
    _mm_lfence();
    return shmcoll_now_ns() - start;
}

/* A streaming store would not do to evict the line: Zen 5 leaves it in the cache. */
static uint64_t time_load_from_memory(const void *line)
{
    _mm_clflush(line);
    _mm_mfence();
    return time_load(line);
}

bool shmcoll_streaming_is_faster(const void *own_line, const shmcoll_word *peers_word)
{
    /* Another line of the peer's page, so that its load does not also miss the TLB. */
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    shmcoll_prefetch_for_read((const void *) ((uintptr_t) peers_word ^ 2048));
    /* Twice, since memory is now and then busy refreshing. */
    const uint64_t first = time_load_from_memory(own_line),
                   second = time_load_from_memory(own_line);
    return 4 * time_load(peers_word) > 3 * (first < second ? first : second);
}

#else

void shmcoll_copy_streaming(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

bool shmcoll_streaming_is_faster(const void *own_line, const shmcoll_word *peers_word)
{
    (void) own_line;
    (void) peers_word;
    return false;
}

#endif
