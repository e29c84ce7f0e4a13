/* Hosts differ in which aliased buffers they refuse, and MPICH can be told not to look. So the host
 * is asked, with the same kind of call on a communicator of this process alone. */
#include <pthread.h>

#include "mpi/preload/aside.h"

static int call_aliased(shmcoll_operation operation, int count)
{
    const shmcoll_host_functions *host = &shmcoll_pmpi;
    const int zero = 0;
    int both[2] = {0};
    MPI_Datatype type = MPI_INT;
    MPI_Comm self = shmcoll_aside();

#ifdef OPEN_MPI
    /* Its allreduce refuses what its reduce does, if there are several elements. But it raises that
     * error on MPI_COMM_WORLD, where the program would see it. */
    if (operation == SHMCOLL_ALLREDUCE && count > 1)
        operation = SHMCOLL_REDUCE;
#endif
    switch (operation) {
    case SHMCOLL_REDUCE:
        return host->Reduce(both, both, count, type, MPI_SUM, 0, self);
    case SHMCOLL_ALLREDUCE:
        return host->Allreduce(both, both, count, type, MPI_SUM, self);
    case SHMCOLL_ALLGATHER:
        return host->Allgather(both, count, type, both, count, type, self);
    case SHMCOLL_ALLGATHERV:
        return host->Allgatherv(both, count, type, both, &count, &zero, type, self);
    case SHMCOLL_GATHER:
        return host->Gather(both, count, type, both, count, type, 0, self);
    case SHMCOLL_GATHERV:
        return host->Gatherv(both, count, type, both, &count, &zero, type, 0, self);
    case SHMCOLL_SCATTER:
        return host->Scatter(both, count, type, both, count, type, 0, self);
    case SHMCOLL_SCATTERV:
        return host->Scatterv(both, &count, &zero, type, both, count, type, 0, self);
    case SHMCOLL_ALLTOALL:
        return host->Alltoall(both, count, type, both, count, type, self);
    case SHMCOLL_ALLTOALLV:
        return host->Alltoallv(both, &count, &zero, type, both, &count, &zero, type, self);
    case SHMCOLL_ALLTOALLW:
        return host->Alltoallw(both, &count, &zero, &type, both, &count, &zero, &type, self);
    case SHMCOLL_REDUCE_SCATTER:
        return host->Reduce_scatter(both, both, &count, type, MPI_SUM, self);
    case SHMCOLL_REDUCE_SCATTER_BLOCK:
        return host->Reduce_scatter_block(both, both, count, type, MPI_SUM, self);
    case SHMCOLL_SCAN:
        return host->Scan(both, both, count, type, MPI_SUM, self);
    default:
        return host->Exscan(both, both, count, type, MPI_SUM, self);
    }
}

bool shmcoll_front_allows_aliases(shmcoll_operation operation, bool several)
{
    enum { UNKNOWN, ALLOWED, REFUSED };
    static shmcoll_word answers[SHMCOLL_EXSCAN + 1][2]; /* order nothing */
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
