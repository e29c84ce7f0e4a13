/* The part of shmcoll_node_attach that a team without a job needs. */
#ifndef SHMCOLL_SHM_ATTACH_H
#define SHMCOLL_SHM_ATTACH_H

#include "shmcoll.h"

/* Collective. Finds out whether the host's ranks outnumber their CPUs, and keeps nothing. */
shmcoll_status shmcoll_node_survey(const shmcoll_host *host, bool *crowded);

#endif
