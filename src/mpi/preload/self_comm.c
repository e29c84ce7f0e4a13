/* The private self communicator: one of this process alone, whose errors are returned and not
 * raised. It drives the host's progress, and takes the calls that the host might refuse.
 *
 * A program on MPI Sessions has no MPI_COMM_SELF, and must free whatever it derives from a session.
 * So it may be made from one of the user's communicators, and then lasts while referenced. */
#include "mpi/preload/backend.h"

#include <pthread.h>
#include <sched.h>

enum { NEVER_SENT_TAG = 0, LEAST_TAG_BOUND = 32767 };

static struct {
    /* Guards the next three, and changes to the handles, which nobody is then using. */
    pthread_mutex_t lock;
    long references;
    bool kept_open;
    bool open;
    MPI_Comm comm;
    /* Testing a receive that nothing matches makes progress on every host. A probe does not: on
     * one's own communicator it may do nothing, and on the user's it stops at a waiting message. */
    MPI_Request receive;
    /* 1 while a thread tests that receive, which MPI lets only one do at a time. */
    shmcoll_word testing;
} self = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int derive_from(MPI_Comm parent)
{
    /* MPICH 4.0 crashes in MPI_Comm_create_group unless MPI_Init has been called. */
    int size = 0;
    shmcoll_pmpi.Comm_size(parent, &size);
    if (size == 1)
        return shmcoll_pmpi.Comm_split(parent, 0, 0, &self.comm);

    int rank = 0;
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group group = MPI_GROUP_NULL;
    shmcoll_pmpi.Comm_rank(parent, &rank);
    int error = shmcoll_pmpi.Comm_group(parent, &all);
    if (error != MPI_SUCCESS)
        return error;
    error = shmcoll_pmpi.Group_incl(all, 1, &rank, &group);
    shmcoll_pmpi.Group_free(&all);
    if (error != MPI_SUCCESS)
        return error;
    error = shmcoll_pmpi.Comm_create_group(parent, group, LEAST_TAG_BOUND, &self.comm);
    shmcoll_pmpi.Group_free(&group);
    return error;
}

static int open_from(MPI_Comm parent)
{
    int error = derive_from(parent);
    if (error != MPI_SUCCESS)
        return error;

    error = shmcoll_pmpi.Irecv(NULL, 0, MPI_BYTE, 0, NEVER_SENT_TAG, self.comm, &self.receive);
    self.open = error == MPI_SUCCESS;
    if (self.open)
        shmcoll_pmpi.Comm_set_errhandler(self.comm, MPI_ERRORS_RETURN);
    else
        shmcoll_pmpi.Comm_free(&self.comm);
    return error;
}

static void close_if_open(void)
{
    if (!self.open)
        return;
    self.open = false;
    shmcoll_pmpi.Cancel(&self.receive);
    shmcoll_pmpi.Wait(&self.receive, MPI_STATUS_IGNORE);
    shmcoll_pmpi.Comm_free(&self.comm);
}

int shmcoll_self_retain(MPI_Comm parent)
{
    pthread_mutex_lock(&self.lock);
    int error = self.open ? MPI_SUCCESS : open_from(parent);
    if (error == MPI_SUCCESS)
        self.references++;
    pthread_mutex_unlock(&self.lock);
    return error;
}

void shmcoll_self_release(void)
{
    pthread_mutex_lock(&self.lock);
    SHMCOLL_ASSERT(self.references > 0);
    if (--self.references == 0 && !self.kept_open)
        close_if_open();
    pthread_mutex_unlock(&self.lock);
}

int shmcoll_self_open(MPI_Comm parent)
{
    pthread_mutex_lock(&self.lock);
    while (!shmcoll_compare_and_swap(&self.testing, 0, 1))
        sched_yield();
    close_if_open();
    int error = open_from(parent);
    self.kept_open = error == MPI_SUCCESS;
    shmcoll_store_release(&self.testing, 0); /* pairs with the next thread's compare-and-swap */
    pthread_mutex_unlock(&self.lock);
    return error;
}

void shmcoll_self_close(void)
{
    pthread_mutex_lock(&self.lock);
    close_if_open();
    self.kept_open = false;
    pthread_mutex_unlock(&self.lock);
}

MPI_Comm shmcoll_self_comm(void)
{
    return self.comm;
}

void shmcoll_front_progress(void *unused)
{
    (void) unused;
    /* If another thread is making progress already, that is enough. */
    if (!shmcoll_compare_and_swap(&self.testing, 0, 1))
        return;
    int done = 0;
    if (self.open)
        shmcoll_pmpi.Test(&self.receive, &done, MPI_STATUS_IGNORE);
    shmcoll_store_release(&self.testing, 0); /* pairs with the next thread's compare-and-swap */
}
