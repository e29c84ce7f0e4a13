/* A session of our own, which stands in for MPI_COMM_WORLD and MPI_COMM_SELF while the program has
 * only sessions. Nothing of ours may derive from one of those: the program can end it at any time.
 * The caller serializes these functions. */
#ifndef SHMCOLL_MPI_PRELOAD_SESSION_H
#define SHMCOLL_MPI_PRELOAD_SESSION_H

#include <stdbool.h>

/* Local. Anchors the aside in it, and sets `rank` to this process's in the job. Does nothing if it
 * is open already, or if the host refuses. */
void shmcoll_session_open(int *rank);

bool shmcoll_session_is_open(void);

/* The aside must have been closed or anchored elsewhere. */
void shmcoll_session_close(void);

#endif
