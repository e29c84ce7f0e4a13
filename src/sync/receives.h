/* The receives that a rank has posted in a batch. They come from a pool with one for each peer. */
#ifndef SHMCOLL_SYNC_RECEIVES_H
#define SHMCOLL_SYNC_RECEIVES_H

#include <stddef.h>
#include <stdint.h>

#include "base/compiler.h"

typedef struct shmcoll_receive {
    struct shmcoll_receive *next;
    int32_t peer;
    uint32_t offset; /* of the piece in the peer's span */
    size_t bytes;
} shmcoll_receive;

typedef struct {
    shmcoll_receive *pool, *spare, *posted;
} shmcoll_receives;

/* Goes in front of those posted so far. */
SHMCOLL_INLINE void shmcoll_receives_post(shmcoll_receives *receives, int32_t peer, uint32_t offset,
                                          size_t bytes)
{
    shmcoll_receive *receive = receives->spare;
    receives->spare = receive->next;
    *receive = (shmcoll_receive){receives->posted, peer, offset, bytes};
    receives->posted = receive;
}

/* `link` is the pointer to it in the posted list. */
SHMCOLL_INLINE void shmcoll_receives_retire(shmcoll_receives *receives, shmcoll_receive **link)
{
    shmcoll_receive *receive = *link;
    *link = receive->next;
    receive->next = receives->spare;
    receives->spare = receive;
}

#endif
