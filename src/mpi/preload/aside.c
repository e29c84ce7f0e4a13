#include "mpi/preload/aside.h"

#include <pthread.h>
#include <sched.h>

#include "util/atomic.h"

enum { NEVER_SENT_TAG = 0, LEAST_TAG_BOUND = 32767 };

static struct {
    /* Guards the next three, and changes to the handles, which happen only while nobody uses them.
     */
    pthread_mutex_t lock;
    long holders;
    bool anchored;
    bool open;
    MPI_Comm comm;
    /* Testing a receive that nothing matches makes progress on every host. A probe does not: on
     * one's own communicator it may do nothing, and on the user's it stops at a waiting message. */
    MPI_Request receive;
    /* 1 while a thread tests that receive, which MPI lets only one do at a time. */
    shmcoll_word testing;
    shmcoll_word tags;
} aside = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int derive_from(MPI_Comm parent)
{
    /* MPICH 4.0 crashes in MPI_Comm_create_group unless MPI_Init has been called. */
    int size = 0;
    shmcoll_pmpi.Comm_size(parent, &size);
    if (size == 1)
        return shmcoll_pmpi.Comm_split(parent, 0, 0, &aside.comm);

    int rank = 0;
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group self = MPI_GROUP_NULL;
    shmcoll_pmpi.Comm_rank(parent, &rank);
    int error = shmcoll_pmpi.Comm_group(parent, &all);
    if (error != MPI_SUCCESS)
        return error;
    error = shmcoll_pmpi.Group_incl(all, 1, &rank, &self);
    shmcoll_pmpi.Group_free(&all);
    if (error != MPI_SUCCESS)
        return error;
    error = shmcoll_pmpi.Comm_create_group(parent, self, LEAST_TAG_BOUND, &aside.comm);
    shmcoll_pmpi.Group_free(&self);
    return error;
}

static int open_from(MPI_Comm parent)
{
    int error = derive_from(parent);
    if (error != MPI_SUCCESS)
        return error;

    error = shmcoll_pmpi.Irecv(NULL, 0, MPI_BYTE, 0, NEVER_SENT_TAG, aside.comm, &aside.receive);
    aside.open = error == MPI_SUCCESS;
    if (aside.open)
        shmcoll_pmpi.Comm_set_errhandler(aside.comm, MPI_ERRORS_RETURN);
    else
        shmcoll_pmpi.Comm_free(&aside.comm);
    return error;
}

static void close_if_open(void)
{
    if (!aside.open)
        return;
    aside.open = false;
    shmcoll_pmpi.Cancel(&aside.receive);
    shmcoll_pmpi.Wait(&aside.receive, MPI_STATUS_IGNORE);
    shmcoll_pmpi.Comm_free(&aside.comm);
}

int shmcoll_aside_hold(MPI_Comm parent)
{
    pthread_mutex_lock(&aside.lock);
    int error = aside.open ? MPI_SUCCESS : open_from(parent);
    if (error == MPI_SUCCESS)
        aside.holders++;
    pthread_mutex_unlock(&aside.lock);
    return error;
}

void shmcoll_aside_release(void)
{
    pthread_mutex_lock(&aside.lock);
    if (--aside.holders == 0 && !aside.anchored)
        close_if_open();
    pthread_mutex_unlock(&aside.lock);
}

int shmcoll_aside_anchor(MPI_Comm parent)
{
    pthread_mutex_lock(&aside.lock);
    while (!shmcoll_compare_and_swap(&aside.testing, 0, 1))
        sched_yield();
    close_if_open();
    int error = open_from(parent);
    aside.anchored = error == MPI_SUCCESS;
    shmcoll_store_release(&aside.testing, 0); /* pairs with the next thread's compare-and-swap */
    pthread_mutex_unlock(&aside.lock);
    return error;
}

void shmcoll_aside_close(void)
{
    pthread_mutex_lock(&aside.lock);
    close_if_open();
    aside.anchored = false;
    pthread_mutex_unlock(&aside.lock);
}

MPI_Comm shmcoll_aside(void)
{
    return aside.comm;
}

int shmcoll_aside_tag(void)
{
    return NEVER_SENT_TAG + 1 + (int) (shmcoll_fetch_add(&aside.tags, 1) % LEAST_TAG_BOUND);
}

void shmcoll_front_progress(void)
{
    /* If another thread is at it, that serves us too. */
    if (!shmcoll_compare_and_swap(&aside.testing, 0, 1))
        return;
    int done = 0;
    if (aside.open)
        shmcoll_pmpi.Test(&aside.receive, &done, MPI_STATUS_IGNORE);
    shmcoll_store_release(&aside.testing, 0); /* pairs with the next thread's compare-and-swap */
}
