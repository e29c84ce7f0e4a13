/* Giving a communicator its team, or its span, in the call at which all ranks agree to do so. */
#ifndef SHMCOLL_MPI_SETUP_H
#define SHMCOLL_MPI_SETUP_H

#include "mpi/comm.h"

/* Counts a valid call on a communicator with no team, and takes set-up as far as this form of call
 * may. Sets `team` to the one that serves the call, or to NULL with the communicator's `reason`
 * saying why. Returns an MPI error code, which has been raised. */
int shmcoll_mpi_setup_advance(shmcoll_mpi_comm *comm, shmcoll_mpi_form form, shmcoll_team **team);

/* Whether no further attempt will be made. The same on all ranks at the same call. */
static inline bool shmcoll_mpi_setup_over(const shmcoll_mpi_comm *comm)
{
    return comm->set_up_at == 0;
}

/* Waits until no request of the host is open for an attempt. */
void shmcoll_mpi_setup_await(shmcoll_mpi_comm *comm);

/* For MPI_Finalize: tells the peers that this rank will take part in no further collective. */
void shmcoll_mpi_leave_teams(shmcoll_mpi_comm *comm);

/* Waits for those requests, and frees the attempt. */
void shmcoll_mpi_setup_abandon(shmcoll_mpi_comm *comm);

/* Names the team after the communicator. `part` is put in front of that. */
void shmcoll_mpi_name_team(const shmcoll_mpi_comm *comm, shmcoll_team *team, const char *part);

/* Whether this process keeps its communicators from shared memory for fear of GPU buffers. */
bool shmcoll_mpi_fears_gpu(void);

#endif
