/* Our errors, raised as the host's own are. */
#include <pthread.h>

#include "mpi/front.h"

enum { CLASSES = 128 };

/* A code of this class that MPI_Error_string turns into the message. The host has few codes to
 * give, so there is one for each class, and it carries the latest message. */
static int code_for(int error_class, const char *message)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int codes[CLASSES];

    if (error_class >= CLASSES)
        return error_class;
    pthread_mutex_lock(&lock);
    int code = codes[error_class];
    if ((code == 0 && PMPI_Add_error_code(error_class, &code) != MPI_SUCCESS) ||
        PMPI_Add_error_string(code, message) != MPI_SUCCESS)
        code = error_class;
    else
        codes[error_class] = code;
    pthread_mutex_unlock(&lock);
    return code;
}

int shmcoll_front_raise(MPI_Comm handle, int error_class, const char *message)
{
    int code = code_for(error_class, message);
    PMPI_Comm_call_errhandler(handle, code);
    return code;
}
