/* The way in and out of the paths that serve a short blocking collective without a call's stages.
 */
#ifndef SHMCOLL_COLL_STRAIGHT_H
#define SHMCOLL_COLL_STRAIGHT_H

#include "coll/progress.h"

SHMCOLL_INLINE bool shmcoll_team_goes_straight(const shmcoll_team *team,
                                               shmcoll_operation operation, int root, size_t bytes)
{
    return team && (unsigned) root < (unsigned) team->size && shmcoll_progress_idle(team) &&
           bytes < team->straight_below[operation];
}

SHMCOLL_INLINE void shmcoll_team_sign(shmcoll_team *team, shmcoll_operation operation, int root,
                                      size_t bytes)
{
    shmcoll_signature_begin(&team->channel.signature, operation, (uint32_t) root,
                            shmcoll_shape_tells_lengths(&shmcoll_shapes[operation]) ? 0 : bytes);
}

/* Waits for the first line from `writer`, and takes nothing. False if that begins anything but
 * `bytes` of this call, or if a peer is lost. The general path then deals with it. */
SHMCOLL_INLINE bool shmcoll_team_hears_length(shmcoll_team *team, int32_t writer, size_t bytes)
{
    shmcoll_channel *channel = &team->channel;
    shmcoll_wait wait = {0};
    const shmcoll_line *first;
    while (!(first = shmcoll_lines_peek(&channel->lines, &channel->signature, writer, bytes)))
        if (!shmcoll_team_wait(team, &wait))
            return false;
    return first->note == (channel->signature.expected | bytes);
}

SHMCOLL_INLINE shmcoll_status shmcoll_team_went_straight(shmcoll_team *team,
                                                         shmcoll_operation operation, bool ended)
{
    if (SHMCOLL_RARELY(!ended))
        return shmcoll_watch_failure(team, operation);
    team->calls[operation][SHMCOLL_LINES_ALGORITHM]++;
    shmcoll_signature_count(&team->channel.signature);
    if (SHMCOLL_RARELY(shmcoll_signature_spoilt(&team->channel.signature)))
        return shmcoll_mismatch_failure(team, operation, &team->channel.signature);
    return SHMCOLL_OK;
}

#endif
