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

SHMCOLL_INLINE shmcoll_status shmcoll_team_went_straight(shmcoll_team *team,
                                                         shmcoll_operation operation, bool ended)
{
    if (SHMCOLL_RARELY(!ended))
        return shmcoll_watch_failure(team, operation);
    team->calls[operation][SHMCOLL_LINES_ALGORITHM]++;
    return SHMCOLL_OK;
}

#endif
