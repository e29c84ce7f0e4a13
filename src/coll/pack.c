/* Packs and unpacks pieces through a layout's functions, which handle only whole elements. */
#include "coll/pack.h"

#include <stdlib.h>

bool shmcoll_packer_reserve(shmcoll_packer *packer, int32_t rank, size_t element_bytes)
{
    char **element = &packer->split_elements[rank];
    /* After one failure an element could be half filled, so there is no second try. */
    if (!*element && packer->status != SHMCOLL_ERR_MEMORY)
        *element = malloc(element_bytes);
    if (*element)
        packer->holds_elements = true;
    else
        packer->status = SHMCOLL_ERR_MEMORY;
    return *element != NULL;
}

void shmcoll_packer_forget(shmcoll_packer *packer, int32_t rank)
{
    if (!packer->holds_elements)
        return;
    free(packer->split_elements[rank]);
    packer->split_elements[rank] = NULL;
}

void shmcoll_packer_free(shmcoll_packer *packer, int32_t size)
{
    for (int32_t rank = 0; rank < size; rank++)
        shmcoll_packer_forget(packer, rank);
    packer->holds_elements = false;
}

/* A stretch of a piece that is either whole elements or part of one. */
typedef struct {
    size_t first; /* element */
    size_t whole; /* elements; 0 for a part */
    size_t skip;  /* bytes of the element that earlier chunks had */
    size_t bytes;
} stretch;

static stretch next_stretch(const shmcoll_piece *piece, size_t done)
{
    const size_t element_bytes = piece->block.layout->element_bytes;
    const size_t offset = piece->offset + done, left = piece->bytes - done;
    const size_t first = offset / element_bytes, skip = offset % element_bytes;
    const size_t whole = skip ? 0 : left / element_bytes;
    const size_t part = MIN(element_bytes - skip, left);
    return (stretch){first, whole, skip, whole ? whole * element_bytes : part};
}

static void record_result(shmcoll_packer *packer, int error)
{
    if (error && packer->status == SHMCOLL_OK)
        packer->status = SHMCOLL_ERR_CALLBACK;
}

void shmcoll_piece_pack(shmcoll_packer *packer, shmcoll_piece piece, char *packed)
{
    const shmcoll_layout *layout = piece.block.layout;
    stretch next;
    for (size_t done = 0; done < piece.bytes; done += next.bytes) {
        next = next_stretch(&piece, done);
        if (next.whole) {
            record_result(packer, layout->pack(layout->context, piece.block.buffer, next.first,
                                               next.whole, packed + done));
        } else if (shmcoll_packer_reserve(packer, piece.rank, layout->element_bytes)) {
            char *element = packer->split_elements[piece.rank];
            if (next.skip == 0)
                record_result(packer, layout->pack(layout->context, piece.block.buffer, next.first,
                                                   1, element));
            memcpy(packed + done, element + next.skip, next.bytes);
        }
    }
}

void shmcoll_piece_unpack(shmcoll_packer *packer, shmcoll_piece piece, const char *packed)
{
    const shmcoll_layout *layout = piece.block.layout;
    stretch next;
    for (size_t done = 0; done < piece.bytes; done += next.bytes) {
        next = next_stretch(&piece, done);
        if (next.whole) {
            record_result(packer, layout->unpack(layout->context, piece.block.buffer, next.first,
                                                 next.whole, packed + done));
        } else if (shmcoll_packer_reserve(packer, piece.rank, layout->element_bytes)) {
            char *element = packer->split_elements[piece.rank];
            /* A short block may end inside an element, the rest of which keeps its value. */
            const size_t left = piece.block.bytes - next.first * layout->element_bytes;
            if (next.skip == 0 && left < layout->element_bytes)
                record_result(packer, layout->pack(layout->context, piece.block.buffer, next.first,
                                                   1, element));
            memcpy(element + next.skip, packed + done, next.bytes);
            if (next.skip + next.bytes == MIN(left, layout->element_bytes))
                record_result(packer, layout->unpack(layout->context, piece.block.buffer,
                                                     next.first, 1, element));
        }
    }
}
