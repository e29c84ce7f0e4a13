#include "mpi/preload/session.h"

#include "mpi/preload/aside.h"
#include "mpi/preload/world.h"

static bool is_open;

bool shmcoll_session_is_open(void)
{
    return is_open;
}

#ifdef MPI_SESSION_NULL

static MPI_Session session;
static MPI_Group everyone;

static bool anchor_aside(void)
{
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Comm self = MPI_COMM_NULL;
    if (shmcoll_pmpi.Group_from_session_pset(session, "mpi://SELF", &group) != MPI_SUCCESS)
        return false;
    int error = shmcoll_pmpi.Comm_create_from_group(group, "shmcoll", MPI_INFO_NULL,
                                                    MPI_ERRORS_RETURN, &self);
    shmcoll_pmpi.Group_free(&group);
    if (error != MPI_SUCCESS)
        return false;
    error = shmcoll_aside_anchor(self);
    shmcoll_pmpi.Comm_free(&self);
    return error == MPI_SUCCESS;
}

void shmcoll_session_open(int *rank)
{
    if (is_open ||
        shmcoll_pmpi.Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session) != MPI_SUCCESS)
        return;
    if (shmcoll_pmpi.Group_from_session_pset(session, "mpi://WORLD", &everyone) != MPI_SUCCESS) {
        shmcoll_pmpi.Session_finalize(&session);
        return;
    }
    is_open = true;
    shmcoll_pmpi.Group_rank(everyone, rank);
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
    shmcoll_pmpi.Group_free(&everyone);
    shmcoll_pmpi.Session_finalize(&session);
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
