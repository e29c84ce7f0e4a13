/* Allgather of short blocks in a large team. They are collected up the crown, exchanged in its
 * circle and released together, so no rank polls every peer and each block crosses into a package
 * once. */
#ifndef SHMCOLL_COLL_RELAYED_H
#define SHMCOLL_COLL_RELAYED_H

#include "coll/select.h"

bool shmcoll_relayed_allgather(shmcoll_call *call);

#endif
