/* The host's error handling: raises our errors as it does its own, and asks what it refuses. */
#include <pthread.h>
#include <stdio.h>

#include "mpi/preload/backend.h"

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
    /* Print it ourselves if the code lacks the message, or if the job will abort: the launcher may
     * then kill the process before the host's message gets out. */
    if (code == error_class || aborts(handle))
        fprintf(stderr, "shmcoll: %s\n", message);
    shmcoll_pmpi.Comm_call_errhandler(handle, code);
    return code;
}

MPI_Errhandler shmcoll_errors_return(MPI_Comm handle)
{
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    shmcoll_pmpi.Comm_get_errhandler(handle, &handler);
    shmcoll_pmpi.Comm_set_errhandler(handle, MPI_ERRORS_RETURN);
    return handler;
}

void shmcoll_errors_restore(MPI_Comm handle, MPI_Errhandler handler)
{
    shmcoll_pmpi.Comm_set_errhandler(handle, handler);
    shmcoll_pmpi.Errhandler_free(&handler);
}

/* Hosts differ in which aliased buffers they refuse, and MPICH can be told not to check. So this
 * makes the same kind of call on the private self communicator, and returns the host's result. */
static int call_aliased(shmcoll_operation operation, const int count)
{
    /* Every parameter that mpi/arguments.h names. */
    int both[2] = {0};
    void *buffer = both, *sendbuf = both, *recvbuf = both;
    const int root = 0, sendcount = count, recvcount = count;
    const int *sendcounts = &count, *recvcounts = &count, *sdispls = &root, *rdispls = &root;
    const MPI_Aint offset = 0, *soffsets = &offset, *roffsets = &offset;
    MPI_Datatype datatype = MPI_INT, sendtype = datatype, recvtype = datatype;
    const MPI_Datatype *sendtypes = &datatype, *recvtypes = &datatype;
    MPI_Op op = MPI_SUM;

#ifdef OPEN_MPI
    /* Its allreduce refuses what its reduce does, if there are several elements. But it raises that
     * error on MPI_COMM_WORLD, where the program would see it. */
    if (operation == SHMCOLL_ALLREDUCE && count > 1)
        operation = SHMCOLL_REDUCE;
#endif
    switch (operation) {
#define OPERATION(NAME, name, Name, in, out, lengths, work, LIST, basic) \
    case SHMCOLL_##NAME:                                                 \
        return shmcoll_pmpi.Name(SHMCOLL_MPI_ARGUMENTS(LIST) shmcoll_self_comm());
#include "coll/ops.def"
    }
    return MPI_ERR_INTERN;
}

bool shmcoll_front_allows_aliases(shmcoll_operation operation, bool several)
{
    enum { UNKNOWN, ALLOWED, REFUSED };
    static shmcoll_word answers[SHMCOLL_OPERATION_COUNT][2]; /* order nothing */
    /* One thread at a time may call collectives on a communicator. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    shmcoll_word *answer = &answers[operation][several];
    if (shmcoll_load_relaxed(answer) == UNKNOWN) {
        pthread_mutex_lock(&lock);
        const int error = call_aliased(operation, several ? 2 : 1);
        shmcoll_store_relaxed(answer, error == MPI_SUCCESS ? ALLOWED : REFUSED);
        pthread_mutex_unlock(&lock);
    }
    return shmcoll_load_relaxed(answer) == ALLOWED;
}
