#include "preload/session.h"

#include "preload/aside.h"
#include "preload/backend.h"
#include "preload/world.h"

static bool is_open;

bool shmcoll_session_is_open(void)
{
    return is_open;
}

#ifdef MPI_SESSION_NULL

/* The back end also runs on hosts of the same ABI that have no sessions. */
#pragma weak PMPI_Group_from_session_pset
#pragma weak PMPI_Comm_create_from_group

static MPI_Session session;
static MPI_Group everyone;

static bool anchor_aside(void)
{
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Comm self = MPI_COMM_NULL;
    if (PMPI_Group_from_session_pset(session, "mpi://SELF", &group) != MPI_SUCCESS)
        return false;
    int error =
        PMPI_Comm_create_from_group(group, "shmcoll", MPI_INFO_NULL, MPI_ERRORS_RETURN, &self);
    PMPI_Group_free(&group);
    if (error != MPI_SUCCESS)
        return false;
    error = shmcoll_aside_anchor(self);
    PMPI_Comm_free(&self);
    return error == MPI_SUCCESS;
}

void shmcoll_session_open(int *rank)
{
    if (is_open ||
        shmcoll_next.Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session) != MPI_SUCCESS)
        return;
    if (PMPI_Group_from_session_pset(session, "mpi://WORLD", &everyone) != MPI_SUCCESS) {
        shmcoll_next.Session_finalize(&session);
        return;
    }
    is_open = true;
    PMPI_Group_rank(everyone, rank);
    shmcoll_world_name(&everyone);
    if (!anchor_aside())
        shmcoll_session_close();
}

void shmcoll_session_close(void)
{
    if (!is_open)
        return;
    is_open = false;
    shmcoll_world_name(NULL);
    PMPI_Group_free(&everyone);
    shmcoll_next.Session_finalize(&session);
}

#else

void shmcoll_session_open(int *rank)
{
    (void) rank;
}

void shmcoll_session_close(void)
{
}

#endif
