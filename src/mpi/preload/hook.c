#include "mpi/preload/hook.h"

#include "mpi/collectives.h"
#include "mpi/preload/host.h"

/* The number of holders, and in the lowest bit whether MPICH has our task. They share a word so
 * that a new holder and a task that is ending cannot miss each other. It orders nothing else. */
enum { HAS_TASK = 1, HOLDER = 2 };
static shmcoll_word state;

/* Returns whether the hook was held. Progress calls the host, which may call the hook again. */
static bool advance(void)
{
    static _Thread_local bool inside;
    if (!shmcoll_hook_held())
        return false;
    if (!inside) {
        inside = true;
        shmcoll_mpi_progress();
        inside = false;
    }
    return true;
}

/* ---- MPICH ---- */

/* As in MPICH 4.3 and later. The mpi.h that we are built with may be older than the host. */
enum { STREAM_NULL = 0x3c000000, ASYNC_NOPROGRESS = 0, ASYNC_DONE = 1 };

/* The task costs the host a lock in each round of progress, and MPI_Finalize waits for it to end.
 * It still lingers for a while, since starting it costs more and requests come in loops. */
static int poll_task(void *thing)
{
    enum { LINGERING_POLLS = 100 };
    static int idle_polls; /* the host polls a task from one thread at a time */

    (void) thing;
    idle_polls = advance() ? 0 : idle_polls + 1;
    if (idle_polls < LINGERING_POLLS)
        return ASYNC_NOPROGRESS;
    idle_polls = 0;
    return shmcoll_compare_and_swap(&state, HAS_TASK, 0) ? ASYNC_DONE : ASYNC_NOPROGRESS;
}

static int start_task(void)
{
    const int error = shmcoll_pmpi.Async_start(poll_task, NULL, STREAM_NULL);
    if (error != MPI_SUCCESS)
        shmcoll_fetch_add(&state, -HAS_TASK);
    return error;
}

/* ---- Open MPI ---- */

/* Returns the number of events, by which the host decides whether to yield the CPU. */
static int on_progress(void)
{
    advance();
    return 0;
}

/* ---- Either ---- */

int shmcoll_hook_hold(void)
{
    const uint32_t task = shmcoll_pmpi.Async_start ? HAS_TASK : 0;
    uint32_t before;
    do
        before = shmcoll_load_relaxed(&state);
    while (!shmcoll_compare_and_swap(&state, before, (before + HOLDER) | task));

    int error = MPI_SUCCESS;
    if (task && !(before & HAS_TASK))
        error = start_task();
    /* Open MPI ignores a callback that it has, and forgets them all when its last session ends. */
    else if (!task && before == 0 && shmcoll_pmpi.Progress_register(on_progress) != 0)
        error = MPI_ERR_NO_MEM;
    if (error != MPI_SUCCESS)
        shmcoll_hook_release();
    return error;
}

void shmcoll_hook_release(void)
{
    shmcoll_fetch_add(&state, -HOLDER);
}

bool shmcoll_hook_held(void)
{
    return shmcoll_load_relaxed(&state) >= HOLDER;
}
