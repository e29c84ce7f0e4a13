#ifndef SHMCOLL_MPI_CH4_PROGRESS_H
#define SHMCOLL_MPI_CH4_PROGRESS_H

#include "mpi/ch4/versions.h"

/* Registers our progress hook, unless that is done. Returns an MPI error code. */
int MPIDI_SHMCOLL_progress_start(void);
void MPIDI_SHMCOLL_progress_stop(void);

static inline MPIR_Request *request_of(MPI_Request handle)
{
    MPIR_Request *request = NULL;
    MPIR_Request_get_ptr(handle, request);
    return request;
}

#endif
