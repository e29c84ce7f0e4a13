#include "sync/cells.h"

enum {
    /* Below this the fence after streaming costs more than the stores can save. */
    STREAMING_LEAST_BYTES = 2048,
    /* A probe takes about a microsecond; a settled choice is questioned this rarely. */
    CELLS_PER_PROBE = 64,
    /* So that one disturbed probe does not turn the choice. */
    MOST_VOTES = 3
};

static bool should_stream(shmcoll_cell_writer *writer, char *cell, size_t bytes)
{
    if (bytes < STREAMING_LEAST_BYTES || writer->setting == SHMCOLL_STREAMING_OFF)
        return false;
    if (writer->setting == SHMCOLL_STREAMING_ON)
        return true;
    if (--writer->cells_until_probe <= 0) {
        const size_t skip = -(uintptr_t) cell % SHMCOLL_LINE_BYTES;
        const int32_t votes =
            writer->votes + (shmcoll_streaming_is_faster(cell + skip, bytes - skip) ? 1 : -1);
        const bool settled = votes > MOST_VOTES || votes < -MOST_VOTES;
        if (!settled)
            writer->votes = votes;
        writer->cells_until_probe = settled ? CELLS_PER_PROBE : CELLS_PER_PROBE / 16;
    }
    return writer->votes > 0;
}

void shmcoll_cells_write(shmcoll_cell_writer *writer, char *cell, const void *data, size_t bytes)
{
    if (should_stream(writer, cell, bytes))
        shmcoll_copy_streaming(cell, data, bytes);
    else
        shmcoll_copy(cell, data, bytes);
}
