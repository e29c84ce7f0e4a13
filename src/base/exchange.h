/* A series of exchanges through the host. A rank that skipped one would leave its peers waiting, so
 * the room for the answers is found once, before the first, and on the stack if it fits. */
#ifndef SHMCOLL_BASE_EXCHANGE_H
#define SHMCOLL_BASE_EXCHANGE_H

#include "shmcoll.h"

typedef struct {
    const shmcoll_host *host;
    void *all; /* what each rank gave to the last exchange, in rank order */
    uint64_t nearby[1024];
} shmcoll_exchanges;

/* Checks `host` and finds room for `most_bytes` from each rank. Holds nothing if it fails. */
shmcoll_status shmcoll_exchanges_begin(shmcoll_exchanges *exchange, const shmcoll_host *host,
                                       size_t most_bytes);

/* Collective. Fails with SHMCOLL_ERR_CALLBACK. */
shmcoll_status shmcoll_exchanges_run(shmcoll_exchanges *exchange, const void *mine, size_t bytes);

void shmcoll_exchanges_end(shmcoll_exchanges *exchange);

/* FNV-1a, for ranks to compare in place of the data. Never 0, so that 0 can stand for none. */
uint64_t shmcoll_digest(const void *data, size_t bytes);

#endif
