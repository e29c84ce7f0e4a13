/* Our errors, raised as the host's own are. */
#include <stdio.h>

#include "preload/backend.h"

static bool aborts(MPI_Comm handle)
{
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    if (PMPI_Comm_get_errhandler(handle, &handler) != MPI_SUCCESS)
        return true;
    bool fatal = handler == MPI_ERRORS_ARE_FATAL;
    PMPI_Errhandler_free(&handler);
    return fatal;
}

int shmcoll_front_raise(MPI_Comm handle, int error_class, const char *message)
{
    /* MPI_Add_error_code is of no use: for a predefined class, MPICH makes a code that
     * MPI_Error_string turns into some unrelated message. */
    int code = error_class;
    if (shmcoll_next.Err_create_code)
        code = shmcoll_next.Err_create_code(MPI_SUCCESS, 0, "shmcoll", 0, error_class, "**other",
                                            "%s", message);

    /* A launcher that is told to abort may not wait for the host's message. */
    if (code == error_class || aborts(handle))
        fprintf(stderr, "shmcoll: %s\n", message);
    PMPI_Comm_call_errhandler(handle, code);
    return code;
}
