/* A team without a host: a rendezvous stands in for one during set-up. */
#include "sys/rendezvous.h"
#include "team/team.h"
#include "util/common.h"
#include "util/error.h"

static uint64_t deadline_after(double seconds)
{
    const double for_ever = 1e9;
    return seconds < for_ever ? shmcoll_now_ns() + (uint64_t) (seconds * 1e9) : UINT64_MAX;
}

static shmcoll_status check_arguments(const char *name, int rank, int size, double seconds)
{
    if (!name || !shmcoll_label_valid(name))
        return SHMCOLL_REFUSE("a team's name must be 1 to %d letters, digits, dots, hyphens or "
                              "underscores",
                              SHMCOLL_LABEL_MOST_BYTES);
    if (rank < 0 || rank >= size)
        return SHMCOLL_REFUSE("rank %d is not in a team of %d", rank, size);
    if (!(seconds > 0))
        return SHMCOLL_REFUSE("the time limit must be above 0, not %g", seconds);
    return SHMCOLL_OK;
}

shmcoll_status shmcoll_team_join(const char *name, int rank, int size, double seconds,
                                 shmcoll_team **team)
{
    if (!team)
        return SHMCOLL_REFUSE("the place for the new team is NULL");
    *team = NULL;
    shmcoll_status status = check_arguments(name, rank, size, seconds);
    if (status != SHMCOLL_OK)
        return status;

    shmcoll_rendezvous rendezvous;
    bool crowded;
    if (!(status =
              shmcoll_rendezvous_enter(&rendezvous, name, rank, size, deadline_after(seconds))) &&
        !(status = shmcoll_node_survey(&rendezvous.host, &crowded)) &&
        !(status = shmcoll_team_set_up(&rendezvous.host, crowded, team))) {
        (*team)->context = NULL;
        shmcoll_team_rename(*team, name);
    }
    return shmcoll_rendezvous_leave(&rendezvous, status);
}
