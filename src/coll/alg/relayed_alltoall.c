/* Alltoall of short blocks in two steps, like a transpose by tiles. A tile holds all that one
 * clique sends to another. First the members of a clique share out the making of its tiles. Then
 * each rank reads its row in one tile of every clique. So it polls a clique and the number of
 * cliques, and lines cross the machine full. */
#include "coll/alg/algs.h"

static int32_t size_of(const shmcoll_slice_trees *trees, int32_t clique)
{
    return trees->starts[clique + 1] - trees->starts[clique];
}

/* Member `clique % slice_count` makes the tile for a clique. This is where a row of it starts in
 * that member's span, counted in pieces. */
static size_t row_at(const shmcoll_slice_trees *trees, int32_t clique, int32_t row)
{
    return (size_t) (clique / trees->slice_count * trees->largest + row) * (size_t) trees->largest;
}

size_t shmcoll_relayed_alltoall_slots(const shmcoll_team *team)
{
    const shmcoll_slice_trees *trees = team->peers.slice_trees;
    return MAX((size_t) team->size, row_at(trees, trees->clique_count - 1, trees->largest));
}

static bool makes_tiles(const shmcoll_slice_trees *trees)
{
    return trees->index < MIN(trees->slice_count, trees->clique_count);
}

/* Copies one member's pieces into its column of each of this rank's tiles. */
static void fill_column(const shmcoll_slice_trees *trees, char *tiles, int32_t column,
                        const char *pieces, size_t bytes)
{
    for (int32_t clique = trees->index; clique < trees->clique_count; clique += trees->slice_count)
        for (int32_t row = 0; row < size_of(trees, clique); row++)
            shmcoll_copy(tiles + (row_at(trees, clique, row) + (size_t) column) * bytes,
                         pieces + (size_t) (trees->starts[clique] + row) * bytes, bytes);
}

static bool make_tiles(shmcoll_call *call, size_t offset, size_t bytes)
{
    const shmcoll_team *team = call->team;
    const shmcoll_slice_trees *trees = team->peers.slice_trees;
    shmcoll_step *step = &call->step;

    step->bytes = (size_t) team->size * bytes;
    shmcoll_step_begin(step, NULL);
    if (!step->posted) {
        if (!shmcoll_step_claim(step))
            return false;
        for (int32_t at = 0; at < team->size; at++)
            shmcoll_piece_copy(&call->packer,
                               shmcoll_piece_of(&call->args.in, trees->order[at], offset, bytes),
                               shmcoll_step_cell(step) + (size_t) at * bytes);
        shmcoll_step_publish(step, trees->clique);
    }
    for (; makes_tiles(trees) && step->peers_read < trees->clique.count; step->peers_read++) {
        const int32_t column = (trees->index + step->peers_read) % trees->clique.count;
        const char *pieces = column == trees->index
                                 ? shmcoll_step_cell(step)
                                 : shmcoll_step_read(step, trees->clique.rank[column]);
        if (!pieces)
            return false;
        fill_column(trees, team->scratch.sink, column, pieces, bytes);
    }
    call->chunk_start = step->span.start;
    return shmcoll_step_end(step);
}

static bool read_rows(shmcoll_call *call, size_t offset, size_t bytes)
{
    const shmcoll_team *team = call->team;
    const shmcoll_slice_trees *trees = team->peers.slice_trees;
    shmcoll_step *step = &call->step;

    step->bytes = row_at(trees, trees->clique_count - 1, trees->largest) * bytes;
    shmcoll_step_begin(step, NULL);
    if (makes_tiles(trees) &&
        !shmcoll_step_post(step, team->scratch.sink,
                           &(shmcoll_ranks){team->peers.ascending, team->size}))
        return false;
    for (; step->peers_read < trees->clique_count; step->peers_read++) {
        const int32_t clique = (trees->own_clique + step->peers_read) % trees->clique_count;
        const int32_t *senders = &trees->order[trees->starts[clique]];
        const int32_t maker = senders[trees->own_clique % trees->slice_count];
        const char *tiles =
            maker == team->rank ? team->scratch.sink : shmcoll_step_read(step, maker);
        if (!tiles)
            return false;
        const char *row = tiles + row_at(trees, trees->own_clique, trees->index) * bytes;
        for (int32_t column = 0; column < size_of(trees, clique); column++)
            shmcoll_piece_write(&call->unpacker,
                                shmcoll_piece_of(&call->args.out, senders[column], offset, bytes),
                                row + (size_t) column * bytes);
    }
    /* Every rank has written the first step, and so has drained all before it. */
    step->channel->cells.drained_by_all = call->chunk_start;
    return shmcoll_step_end(step);
}

bool shmcoll_relayed_alltoall(shmcoll_call *call, size_t offset, size_t bytes)
{
    enum { MAKE_TILES, READ_ROWS };
    if (call->phase == MAKE_TILES && !make_tiles(call, offset, bytes))
        return false;
    call->phase = READ_ROWS;
    if (!read_rows(call, offset, bytes))
        return false;
    call->phase = MAKE_TILES;
    return true;
}
