/* A thread that advances requests which the program has left alone.
 *
 * The host's progress hook is not enough. MPICH does not run it in the waits of one-sided
 * synchronisation, nor any host while it waits for its launcher or for a file lock; and a host's
 * own short message is on its way once it is started, even if the program then waits outside MPI.
 *
 * The thread moves data and never calls the host, so it needs no thread level. Completions are left
 * to the hook. It starts with the first request that does not end at once. */
#include "mpi/collectives.h"

#include <pthread.h>
#include <signal.h>

enum {
    BUSY_SLEEP_NS = 100000,    /* after the thread itself has moved data */
    WATCH_SLEEP_NS = 2000000,  /* while the program is active; about the kernel's own tick */
    MOST_SLEEP_NS = 1000000000 /* sleeps grow by an eighth, so each is short beside their sum */
};

shmcoll_word shmcoll_mpi_progress_thread_state;

static struct {
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t wake;
    pthread_t id;
    bool exists, stopping;
} thread = {.lock = PTHREAD_MUTEX_INITIALIZER};

static uint64_t next_sleep_ns(uint64_t sleep_ns)
{
    shmcoll_word *state = &shmcoll_mpi_progress_thread_state;
    if (shmcoll_compare_and_swap(state, SHMCOLL_MPI_THREAD_ACTIVE, SHMCOLL_MPI_THREAD_WATCHING))
        return WATCH_SLEEP_NS;
    return shmcoll_advance() ? BUSY_SLEEP_NS : MIN(sleep_ns + sleep_ns / 8, MOST_SLEEP_NS);
}

/* False when it is time to stop. */
static bool sleep_for(uint64_t ns)
{
    shmcoll_word *state = &shmcoll_mpi_progress_thread_state;
    pthread_mutex_lock(&thread.lock);
    /* A long sleep must be cut short by the next request. */
    if (ns > WATCH_SLEEP_NS)
        shmcoll_compare_and_swap(state, SHMCOLL_MPI_THREAD_WATCHING, SHMCOLL_MPI_THREAD_ASLEEP);
    if (shmcoll_load_relaxed(state) == SHMCOLL_MPI_THREAD_ACTIVE)
        ns = MIN(ns, WATCH_SLEEP_NS);
    const uint64_t until = shmcoll_now_ns() + ns;
    const struct timespec deadline = {(time_t) (until / 1000000000), (long) (until % 1000000000)};
    if (!thread.stopping)
        pthread_cond_timedwait(&thread.wake, &thread.lock, &deadline);
    const bool goes_on = !thread.stopping;
    pthread_mutex_unlock(&thread.lock);
    return goes_on;
}

static void *run(void *unused)
{
    for (uint64_t sleep_ns = WATCH_SLEEP_NS; sleep_for(sleep_ns);)
        sleep_ns = next_sleep_ns(sleep_ns);
    return unused;
}

/* If no thread can be created, only the host's progress hook advances requests. */
static void create(void)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&thread.wake, &attributes);
    pthread_condattr_destroy(&attributes);

    /* The program's signals are for the program's threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    thread.exists = pthread_create(&thread.id, NULL, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void shmcoll_mpi_progress_thread_wake(void)
{
    shmcoll_word *state = &shmcoll_mpi_progress_thread_state;
    if (shmcoll_compare_and_swap(state, SHMCOLL_MPI_THREAD_WATCHING, SHMCOLL_MPI_THREAD_ACTIVE))
        return;
    pthread_mutex_lock(&thread.lock);
    const uint32_t before = shmcoll_load_relaxed(state);
    shmcoll_store_relaxed(state, SHMCOLL_MPI_THREAD_ACTIVE);
    if (before == SHMCOLL_MPI_THREAD_ABSENT)
        create();
    else
        pthread_cond_signal(&thread.wake);
    pthread_mutex_unlock(&thread.lock);
}

void shmcoll_mpi_progress_thread_stop(void)
{
    if (!thread.exists)
        return;
    pthread_mutex_lock(&thread.lock);
    thread.stopping = true;
    pthread_cond_signal(&thread.wake);
    pthread_mutex_unlock(&thread.lock);
    pthread_join(thread.id, NULL);
    pthread_cond_destroy(&thread.wake);
    thread.exists = thread.stopping = false;
    shmcoll_store_relaxed(&shmcoll_mpi_progress_thread_state, SHMCOLL_MPI_THREAD_ABSENT);
}
