/* A team as the host of a further set-up, so that the real host is asked only once. */
#ifndef SHMCOLL_COLL_INNER_H
#define SHMCOLL_COLL_INNER_H

#include "shmcoll.h"

/* The `exchange` of a host whose context is a team. Runs even if allgather is left to the host. */
int shmcoll_team_exchange(void *team, const void *mine, void *all, size_t bytes);

/* Collective. The same ranks, with a channel of their own. Ends like shmcoll_team_create. */
shmcoll_status shmcoll_team_copy(shmcoll_team *team, shmcoll_team **copy);

#endif
