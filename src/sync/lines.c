#include "sync/lines.h"

void shmcoll_lines_refresh(shmcoll_ring *ring)
{
    /* Far more than any rank can lag, as each ring between two ranks adds only its length. */
    const uint32_t long_ago = UINT32_C(1) << 27;
    const uint32_t now = (uint32_t) ring->position;

    for (uint32_t i = 0; i < SHMCOLL_LINES; i++) {
        shmcoll_word *stamp = &shmcoll_line_at(ring, ring->rank, i)->stamp;
        /* Relaxed: this rank is the only writer, and no reader accepts either value. */
        if (now - shmcoll_load_relaxed(stamp) > long_ago)
            shmcoll_store_relaxed(stamp, now - long_ago);
    }
}
