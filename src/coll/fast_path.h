/* The fast path runs a short blocking collective without a shmcoll_call's stages. It uses the rings
 * exactly as the `lines` algorithm does, so each rank may take it or not. */
#ifndef SHMCOLL_COLL_FAST_PATH_H
#define SHMCOLL_COLL_FAST_PATH_H

#include "coll/request.h"

SHMCOLL_INLINE bool shmcoll_fast_path_applies(const shmcoll_team *team, shmcoll_operation operation,
                                              int root, size_t bytes)
{
    return team && (uint32_t) root < team->fast_path_roots && shmcoll_progress_idle(team) &&
           bytes < team->selection[operation].one_span_below;
}

/* Waits for the first line from `writer`, without advancing the ring. False if that line does not
 * begin a message of `bytes` in this call, or if a peer is lost. The general path handles both. */
SHMCOLL_INLINE bool shmcoll_fast_path_length_matches(shmcoll_team *team, int32_t writer,
                                                     size_t bytes)
{
    shmcoll_channel *channel = &team->channel;
    shmcoll_wait wait = {0};
    const shmcoll_line *first;
    while (!(first = shmcoll_lines_peek(&channel->lines, &channel->signature, writer, bytes)))
        if (!shmcoll_team_wait(team, &wait))
            return false;
    return first->header == (channel->signature.expected | bytes);
}

/* Counts the call and gives its result. `ended` is false if a peer was lost. */
SHMCOLL_INLINE shmcoll_status shmcoll_fast_path_finish(shmcoll_team *team,
                                                       shmcoll_operation operation, bool ended)
{
    if (SHMCOLL_RARELY(!ended))
        return shmcoll_watchdog_failure(team, operation);
    team->selection[operation].calls[SHMCOLL_ALG_LINES]++;
    shmcoll_signature_count(&team->channel.signature);
    if (SHMCOLL_RARELY(shmcoll_signature_poisoned(&team->channel.signature)))
        return shmcoll_mismatch_failure(team, operation, &team->channel.signature);
    return SHMCOLL_OK;
}

#endif
