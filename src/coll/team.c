#include "coll/team.h"

#include <stdlib.h>

void shmcoll_team_free(shmcoll_team *team)
{
    if (!team)
        return;
    shmcoll_region_leave(&team->bulk.region);
    shmcoll_region_leave(&team->region);
    shmcoll_channel_destroy(&team->channel);
    shmcoll_routes_destroy(&team->routes);
    free(team->scratch.source);
    free(team);
}

bool shmcoll_team_tally(const shmcoll_team *team, size_t index, shmcoll_tally *tally)
{
    if (!team || !tally || index >= SHMCOLL_ALGORITHM_COUNT)
        return false;
    const shmcoll_algorithm *algorithm = &shmcoll_algorithms[index];
    *tally = (shmcoll_tally){shmcoll_operation_name(algorithm->operation), algorithm->name,
                             team->calls[index]};
    return true;
}
