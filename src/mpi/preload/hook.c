/* Has the host's progress engine call shmcoll_mpi_progress(), so that our requests complete in
 * whatever MPI call the program waits. MPI has no standard way to ask for that. */
#include "mpi/preload/backend.h"

/* The number of references, and in the lowest bit whether MPICH has our task. They share a word so
 * that a new reference and a task that is ending cannot miss each other. It orders nothing. */
enum { HAS_TASK = 1, REFERENCE = 2 };
static shmcoll_word state;

/* Returns whether the hook is in use. Progress calls the host, which may call the hook again. */
static bool advance(void)
{
    static _Thread_local bool inside;
    if (!shmcoll_hook_in_use())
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

/* The task ends when it is idle: it costs the host a lock in each round of progress, and
 * MPI_Finalize waits for it. It lingers first, as a start costs more and requests repeat. */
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

int shmcoll_hook_retain(void)
{
    const uint32_t task = shmcoll_pmpi.Async_start ? HAS_TASK : 0;
    uint32_t before;
    do
        before = shmcoll_load_relaxed(&state);
    while (!shmcoll_compare_and_swap(&state, before, (before + REFERENCE) | task));

    int error = MPI_SUCCESS;
    if (task && !(before & HAS_TASK))
        error = start_task();
    /* Register every time: Open MPI forgets it when its last session ends, and ignores a repeat. */
    else if (!task && before == 0 && shmcoll_pmpi.Progress_register(on_progress) != 0)
        error = MPI_ERR_NO_MEM;
    if (error != MPI_SUCCESS)
        shmcoll_hook_release();
    return error;
}

void shmcoll_hook_release(void)
{
    shmcoll_fetch_add(&state, -REFERENCE);
}

bool shmcoll_hook_in_use(void)
{
    return shmcoll_load_relaxed(&state) >= REFERENCE;
}
