/* One private communicator of this process alone, whose errors are returned and not raised. It
 * drives the host in shmcoll_front_progress(), and takes the questions that the host might refuse.
 */
#ifndef SHMCOLL_MPI_PRELOAD_ASIDE_H
#define SHMCOLL_MPI_PRELOAD_ASIDE_H

#include "mpi/preload/host.h"

/* It exists while it has holders. A program on MPI Sessions has no MPI_COMM_SELF and must free
 * what it derives from a session, so the first holder's intracommunicator gives birth to it.
 * Local. Returns an MPI error code. */
int shmcoll_aside_hold(MPI_Comm parent);
void shmcoll_aside_release(void);

/* Makes it anew from `parent`, to last until it is closed. Local. Returns an MPI error code. */
int shmcoll_aside_anchor(MPI_Comm parent);

/* Frees it whoever holds it, because the host is finalizing. */
void shmcoll_aside_close(void);

/* For holders. */
MPI_Comm shmcoll_aside(void);

/* A tag for a message on it, which no other thread is using. */
int shmcoll_aside_tag(void);

#endif
