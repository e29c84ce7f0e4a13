#include "base/exchange.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

shmcoll_status shmcoll_exchanges_begin(shmcoll_exchanges *exchange, const shmcoll_host *host,
                                       size_t most_bytes)
{
    exchange->host = host;
    exchange->all = NULL;
    if (!host)
        return shmcoll_fail(SHMCOLL_ERR_ARGUMENT, "the host is NULL");
    if (host->rank < 0 || host->rank >= host->size)
        return shmcoll_fail(SHMCOLL_ERR_ARGUMENT, "there is no rank %d among %d ranks", host->rank,
                            host->size);
    if (host->size > 1 && !host->exchange)
        return shmcoll_fail(SHMCOLL_ERR_ARGUMENT, "the host has no exchange function");

    const size_t ranks = (size_t) host->size;
    const bool fits = most_bytes <= sizeof exchange->nearby / ranks;
    exchange->all = fits ? exchange->nearby : calloc(ranks, most_bytes);
    if (!exchange->all)
        return shmcoll_fail(SHMCOLL_ERR_MEMORY, "no memory for an exchange among %zu ranks", ranks);
    return SHMCOLL_OK;
}

shmcoll_status shmcoll_exchanges_run(shmcoll_exchanges *exchange, const void *mine, size_t bytes)
{
    const shmcoll_host *host = exchange->host;
    if (host->size == 1) {
        memcpy(exchange->all, mine, bytes);
        return SHMCOLL_OK;
    }
    const int result = host->exchange(host->context, mine, exchange->all, bytes);
    if (result != 0)
        return shmcoll_fail(SHMCOLL_ERR_CALLBACK, "the host's exchange returned %d", result);
    return SHMCOLL_OK;
}

void shmcoll_exchanges_end(shmcoll_exchanges *exchange)
{
    if (exchange->all != exchange->nearby)
        free(exchange->all);
}

uint64_t shmcoll_digest(const void *data, size_t bytes)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < bytes; i++)
        hash = (hash ^ ((const unsigned char *) data)[i]) * UINT64_C(0x100000001b3);
    return hash ? hash : 1;
}
