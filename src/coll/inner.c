#include "coll/inner.h"

#include "coll/call.h"

shmcoll_status shmcoll_team_run_own(shmcoll_team *team, const shmcoll_collective *collective)
{
    shmcoll_call call;
    shmcoll_status status;
    if ((status = shmcoll_call_init(&call, team, collective)) || (status = shmcoll_call_run(&call)))
        return status;
    shmcoll_call_uncount(&call);
    return SHMCOLL_OK;
}

int shmcoll_team_exchange(void *team, const void *mine, void *all, size_t bytes)
{
    const shmcoll_collective allgather = {SHMCOLL_ALLGATHER,
                                          .in = {.buffer = (void *) mine, .bytes = bytes},
                                          .out = {.buffer = all, .bytes = bytes}};
    return shmcoll_team_run_own(team, &allgather);
}

shmcoll_status shmcoll_team_copy(shmcoll_team *team, shmcoll_team **copy)
{
    const shmcoll_host host = {team->rank, team->size, team->cpus, .context = team,
                               .exchange = shmcoll_team_exchange};
    const shmcoll_status status = shmcoll_team_set_up(&host, team->terms.crowded, copy);
    if (status == SHMCOLL_OK) {
        (*copy)->progress = team->progress;
        (*copy)->context = team->context;
        (*copy)->accepts_shorter_bcasts = team->accepts_shorter_bcasts;
        shmcoll_team_rename(*copy, team->watch.name);
    }
    return status < 0 && team->watch.lost ? shmcoll_watch_failure(team, SHMCOLL_ALLGATHER) : status;
}
