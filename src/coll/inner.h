/* A team as the host of a further set-up, so that the real host is asked only once. */
#ifndef SHMCOLL_COLL_INNER_H
#define SHMCOLL_COLL_INNER_H

#include "shmcoll.h"

/* Runs a collective of the engine's own, even if its operation is left to the host. */
shmcoll_status shmcoll_team_run_own(shmcoll_team *team, const shmcoll_collective *collective);

/* The `exchange` of a host whose context is a team. */
int shmcoll_team_exchange(void *team, const void *mine, void *all, size_t bytes);

/* Collective. The same ranks, with a channel of their own. Ends like shmcoll_team_create. */
shmcoll_status shmcoll_team_copy(shmcoll_team *team, shmcoll_team **copy);

#endif
