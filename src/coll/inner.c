#include "coll/inner.h"

#include "coll/call.h"

int shmcoll_team_exchange(void *team, const void *mine, void *all, size_t bytes)
{
    shmcoll_team *self = team;
    const shmcoll_collective allgather = {SHMCOLL_ALLGATHER, .in = {(void *) mine, bytes},
                                          .out = {all, bytes}};
    shmcoll_call call;
    if (shmcoll_call_init(&call, self, &allgather) || shmcoll_call_run(&call))
        return -1;
    /* The tallies are of the user's calls. */
    self->calls[SHMCOLL_ALLGATHER][call.algorithm - shmcoll_algorithms[SHMCOLL_ALLGATHER]]--;
    return 0;
}

shmcoll_status shmcoll_team_copy(shmcoll_team *team, shmcoll_team **copy)
{
    const shmcoll_host host = {team->rank, team->size, .context = team,
                               .exchange = shmcoll_team_exchange};
    const shmcoll_status status = shmcoll_team_create(&host, copy);
    if (status == SHMCOLL_OK) {
        (*copy)->progress = team->progress;
        (*copy)->context = team->context;
    }
    return status;
}
