/* SHMCOLL_REPRODUCIBLE without shared memory: the host only moves bytes, and each rank folds them
 * in rank order with the engine's loops, so the bits are those that a team would have given. */
#include "mpi/comm.h"

#include <stdlib.h>
#include <string.h>

/* ROOM_BYTES is for the chunks of all ranks together. */
enum { ROOM_BYTES = 1 << 20, NOBODY = -1 };

typedef struct {
    const shmcoll_host *host;
    const shmcoll_collective *call;
    size_t element_bytes;
    size_t chunk_count; /* of elements */
    char *mine;
    char *all;
    bool failed; /* on this rank, which still makes every exchange */
} fold;

static void pack(fold *this, shmcoll_block from, size_t first, size_t count)
{
    if (from.layout)
        this->failed |=
            from.layout->pack(from.layout->context, from.buffer, first, count, this->mine) != 0;
    else
        memcpy(this->mine, (char *) from.buffer + first * this->element_bytes,
               count * this->element_bytes);
}

static void unpack(fold *this, const char *packed, size_t first, size_t count)
{
    const shmcoll_data *to = &this->call->out;
    if (to->layout)
        this->failed |=
            to->layout->unpack(to->layout->context, to->buffer, first, count, packed) != 0;
    else
        memcpy((char *) to->buffer + first * this->element_bytes, packed,
               count * this->element_bytes);
}

/* This rank's output is the fold of the blocks of ranks 0 to `last`, unless that is NOBODY. */
static void fold_block(fold *this, shmcoll_block block, int last)
{
    const size_t total = block.bytes / this->element_bytes;
    for (size_t first = 0; first < total; first += this->chunk_count) {
        const size_t count = MIN(total - first, this->chunk_count);
        const size_t bytes = count * this->element_bytes;
        pack(this, block, first, count);
        this->failed |=
            this->host->exchange(this->host->context, this->mine, this->all, bytes) != 0;

        char *so_far = this->all;
        for (int rank = 1; rank <= last; rank++, so_far += bytes)
            this->failed |= shmcoll_reduce_local(this->call->reduction, so_far, so_far + bytes,
                                                 count) != SHMCOLL_OK;
        if (last != NOBODY)
            unpack(this, so_far, first, count);
    }
}

static void fold_call(fold *this)
{
    const shmcoll_collective *call = this->call;
    const int rank = this->host->rank;
    const int last = this->host->size - 1;
    const shmcoll_operation_info *info = &shmcoll_operations[call->operation];
    if (info->in.per_rank)
        for (int taker = 0; taker <= last; taker++)
            fold_block(this, shmcoll_block_of(&call->in, taker), taker == rank ? last : NOBODY);
    else if (call->operation == SHMCOLL_SCAN || call->operation == SHMCOLL_EXSCAN)
        fold_block(this, shmcoll_block_of(&call->in, 0),
                   rank - (call->operation == SHMCOLL_EXSCAN));
    else
        fold_block(this, shmcoll_block_of(&call->in, 0),
                   !info->rooted || rank == call->root ? last : NOBODY);
}

int shmcoll_mpi_fold(const shmcoll_mpi_comm *comm, const shmcoll_collective *reduction,
                     size_t element_bytes)
{
    const size_t fitting = ROOM_BYTES / (size_t) comm->size / element_bytes;
    fold this = {&comm->host, reduction, element_bytes, .chunk_count = fitting ? fitting : 1};
    const size_t chunk_bytes = this.chunk_count * element_bytes;
    this.mine = malloc(chunk_bytes);
    this.all = chunk_bytes <= SIZE_MAX / (size_t) comm->size
                   ? malloc(chunk_bytes * (size_t) comm->size)
                   : NULL;
    const bool has_room = this.mine && this.all;
    if (has_room)
        fold_call(&this);
    free(this.mine);
    free(this.all);
    if (!has_room)
        return shmcoll_front_raise(comm->handle, MPI_ERR_NO_MEM, "no memory to fold a reduction");
    return this.failed
               ? shmcoll_front_raise(comm->handle, MPI_ERR_OTHER,
                                     "the host failed to move or to combine a reduction's data")
               : MPI_SUCCESS;
}
