/* Packed copies of a request's blocks that have holes. Only the host can pack a derived type, and
 * the progress thread may not call it, so that is done when the request starts and when it ends. */
#include "mpi/plan.h"

#include <stdlib.h>

/* The input's blocks come first in both lists. The copies' bytes follow the lists. */
struct shmcoll_mpi_staging {
    size_t count, first_output;
    shmcoll_block *users;
    shmcoll_block staged[];
};

static size_t blocks_in(const shmcoll_mpi_plan *plan, const shmcoll_data *data)
{
    return data->each || data->stride ? (size_t) plan->size : 1;
}

static bool has_holes(shmcoll_block block)
{
    return block.layout && block.bytes;
}

/* False if the sum overflows. */
static bool add_packed_bytes(const shmcoll_mpi_plan *plan, const shmcoll_data *data, size_t *sum)
{
    for (size_t i = 0; (data->each || data->layout) && i < blocks_in(plan, data); i++) {
        const shmcoll_block block = shmcoll_block_of(data, (int) i);
        if (has_holes(block) && __builtin_add_overflow(*sum, block.bytes, sum))
            return false;
    }
    return true;
}

static void redirect(const shmcoll_mpi_plan *plan, shmcoll_data *data, shmcoll_mpi_staging *staging,
                     char **spare)
{
    const size_t count = blocks_in(plan, data);
    const shmcoll_block *first = &staging->staged[staging->count];
    for (size_t i = 0; i < count; i++, staging->count++) {
        const shmcoll_block user = shmcoll_block_of(data, (int) i);
        staging->users[staging->count] = user;
        staging->staged[staging->count] =
            (shmcoll_block){has_holes(user) ? *spare : user.buffer, user.bytes, NULL};
        *spare += has_holes(user) ? user.bytes : 0;
    }
    *data = data->each || data->stride ? (shmcoll_data){.each = first}
                                       : (shmcoll_data){.buffer = first->buffer, first->bytes};
}

/* At the root of a bcast, or of a scatter in place, `out` is input and may be read-only. */
static bool only_reads_out(const shmcoll_mpi_plan *plan)
{
    const shmcoll_collective *collective = &plan->collective;
    if (collective->root != plan->rank)
        return false;
    if (collective->operation != SHMCOLL_SCATTER && collective->operation != SHMCOLL_SCATTERV)
        return collective->operation == SHMCOLL_BCAST;
    return shmcoll_same_memory(shmcoll_block_of(&collective->in, plan->rank),
                               shmcoll_block_of(&collective->out, 0));
}

bool shmcoll_mpi_staging_create(shmcoll_mpi_plan *plan, shmcoll_mpi_staging **staging)
{
    shmcoll_collective *collective = &plan->collective;
    size_t bytes = 0;
    *staging = NULL;
    if (!add_packed_bytes(plan, &collective->in, &bytes) ||
        !add_packed_bytes(plan, &collective->out, &bytes))
        return false;
    if (bytes == 0)
        return true;

    const size_t count = blocks_in(plan, &collective->in) + blocks_in(plan, &collective->out);
    const size_t lists =
        roundup(sizeof **staging + 2 * count * sizeof(shmcoll_block), _Alignof(max_align_t));
    shmcoll_mpi_staging *made = bytes <= SIZE_MAX - lists ? malloc(lists + bytes) : NULL;
    if (!made)
        return false;
    char *spare = (char *) made + lists;
    *made = (shmcoll_mpi_staging){.users = made->staged + count};
    const bool sends_out = only_reads_out(plan);
    redirect(plan, &collective->in, made, &spare);
    made->first_output = sends_out ? count : made->count;
    redirect(plan, &collective->out, made, &spare);
    *staging = made;
    return true;
}

/* The output is packed too, because a peer's block may be shorter than the room for it. */
bool shmcoll_mpi_staging_copy(const shmcoll_mpi_staging *staging, shmcoll_mpi_direction direction)
{
    const bool packs = direction == SHMCOLL_MPI_PACK;
    for (size_t i = packs ? 0 : staging->first_output; i < staging->count; i++) {
        const shmcoll_block user = staging->users[i];
        if (!has_holes(user))
            continue;
        const shmcoll_layout *layout = user.layout;
        const size_t count = user.bytes / layout->element_bytes;
        void *packed = staging->staged[i].buffer;
        if (packs ? layout->pack(layout->context, user.buffer, 0, count, packed)
                  : layout->unpack(layout->context, user.buffer, 0, count, packed))
            return false;
    }
    return true;
}
