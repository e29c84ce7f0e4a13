/* Allgathers and agreement through the host's exchange callback. */
#include "team/agree.h"

#include <stdlib.h>
#include <string.h>

#include "util/error.h"

shmcoll_status shmcoll_host_check(const shmcoll_host *host)
{
    if (!host)
        return SHMCOLL_REFUSE("the host is NULL");
    if (host->rank < 0 || host->rank >= host->size)
        return SHMCOLL_REFUSE("there is no rank %d among %d ranks", host->rank, host->size);
    return SHMCOLL_OK;
}

shmcoll_status shmcoll_exchanges_begin(shmcoll_exchanges *exchanges, const shmcoll_host *host)
{
    const shmcoll_status status = shmcoll_host_check(host);
    if (status != SHMCOLL_OK)
        return status;
    if (host->size > 1 && !host->exchange)
        return SHMCOLL_REFUSE("the host has no exchange function");

    const size_t ranks = (size_t) host->size;
    const bool fits = ranks <= sizeof exchanges->on_stack / SHMCOLL_EXCHANGE_BYTES;
    exchanges->host = host;
    exchanges->all = fits ? exchanges->on_stack : calloc(ranks, SHMCOLL_EXCHANGE_BYTES);
    if (!exchanges->all)
        return shmcoll_fail(SHMCOLL_ERR_MEMORY, "no memory for an exchange among %zu ranks", ranks);
    return SHMCOLL_OK;
}

void shmcoll_exchanges_end(shmcoll_exchanges *exchanges)
{
    if (exchanges->all != exchanges->on_stack)
        free(exchanges->all);
}

shmcoll_status shmcoll_exchanges_run(shmcoll_exchanges *exchanges, const void *mine, size_t bytes)
{
    const shmcoll_host *host = exchanges->host;
    SHMCOLL_ASSERT(bytes <= SHMCOLL_EXCHANGE_BYTES);
    if (host->size == 1) {
        memcpy(exchanges->all, mine, bytes);
        return SHMCOLL_OK;
    }
    const int result = host->exchange(host->context, mine, exchanges->all, bytes);
    if (result != 0)
        return shmcoll_fail(SHMCOLL_ERR_CALLBACK, "the host's exchange returned %d", result);
    return SHMCOLL_OK;
}

static shmcoll_status allreduce_by_exchange(void *context, shmcoll_vote *vote)
{
    shmcoll_exchanges *exchanges = context;
    const shmcoll_status status = shmcoll_exchanges_run(exchanges, vote, sizeof *vote);
    if (status == SHMCOLL_OK)
        shmcoll_votes_merge(vote, exchanges->all, exchanges->host->size);
    return status;
}

shmcoll_status shmcoll_exchanges_agree(shmcoll_exchanges *exchanges, shmcoll_status mine,
                                       shmcoll_vote *vote)
{
    return shmcoll_agree(exchanges->host->rank, mine, vote, allreduce_by_exchange, exchanges);
}
