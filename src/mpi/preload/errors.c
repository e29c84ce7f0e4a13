/* Our errors, raised as the host's own are. */
#include <pthread.h>
#include <stdio.h>

#include "mpi/preload/host.h"

static bool aborts(MPI_Comm handle)
{
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    if (shmcoll_pmpi.Comm_get_errhandler(handle, &handler) != MPI_SUCCESS)
        return true;
    bool fatal = handler == MPI_ERRORS_ARE_FATAL;
    shmcoll_pmpi.Errhandler_free(&handler);
    return fatal;
}

#ifdef OPEN_MPI
/* A code is never freed, so each class has one, which carries its latest message. */
static int code_with_message(int error_class, const char *message)
{
    static int codes[MPI_ERR_LASTCODE + 1];
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (error_class < 0 || error_class > MPI_ERR_LASTCODE)
        return error_class;

    char text[MPI_MAX_ERROR_STRING];
    snprintf(text, sizeof text, "shmcoll: %s", message);
    pthread_mutex_lock(&lock);
    int *code = &codes[error_class];
    bool made = (*code != 0 || shmcoll_pmpi.Add_error_code(error_class, code) == MPI_SUCCESS) &&
                shmcoll_pmpi.Add_error_string(*code, text) == MPI_SUCCESS;
    int result = made ? *code : error_class;
    pthread_mutex_unlock(&lock);
    return result;
}
#else
/* MPI_Add_error_code is of no use: for a predefined class, MPICH makes a code that
 * MPI_Error_string turns into some unrelated message. */
static int code_with_message(int error_class, const char *message)
{
    if (!shmcoll_pmpi.Err_create_code)
        return error_class;
    return shmcoll_pmpi.Err_create_code(MPI_SUCCESS, 0, "shmcoll", 0, error_class, "**other", "%s",
                                        message);
}
#endif

int shmcoll_front_raise(MPI_Comm handle, int error_class, const char *message)
{
    int code = code_with_message(error_class, message);
    /* A launcher that is told to abort may not wait for the host's message. */
    if (code == error_class || aborts(handle))
        fprintf(stderr, "shmcoll: %s\n", message);
    shmcoll_pmpi.Comm_call_errhandler(handle, code);
    return code;
}
