#include "preload/hook.h"

#include "base/atomic.h"
#include "mpi/collectives.h"

static shmcoll_word holders;

/* Returns whether the hook was held. Progress calls the host, which may call the hook again. */
__attribute__((unused)) static bool advance(void)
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

/* Each kind of host has a `host_hook`, its name, and attach(), which gets the number of holders
 * before this one. */
#if defined(MPICH_NUMVERSION)

/* As in MPICH 4.3 and later. The mpi.h that we are built with may be older than the host. */
enum { STREAM_NULL = 0x3c000000, ASYNC_NOPROGRESS = 0, ASYNC_DONE = 1 };
static int (*host_hook)(int (*poll)(void *thing), void *state, int stream);
static const char *const hook_name = "PMPIX_Async_start";

/* 1 while the host has our task. Whoever sets it gives the host one, or keeps the one it has. */
static shmcoll_word attached;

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

    /* A full barrier, like the addition in shmcoll_hook_hold(): either a new holder sees that the
     * task is gone, or we see the holder. */
    shmcoll_compare_and_swap(&attached, 1, 0);
    bool kept = shmcoll_hook_held() && shmcoll_compare_and_swap(&attached, 0, 1);
    return kept ? ASYNC_NOPROGRESS : ASYNC_DONE;
}

static int attach(uint32_t earlier_holders)
{
    (void) earlier_holders;
    if (shmcoll_load_relaxed(&attached) || !shmcoll_compare_and_swap(&attached, 0, 1))
        return MPI_SUCCESS;
    int error = host_hook(poll_task, NULL, STREAM_NULL);
    if (error != MPI_SUCCESS)
        shmcoll_compare_and_swap(&attached, 1, 0);
    return error;
}

#elif defined(OPEN_MPI)

static int (*host_hook)(int (*callback)(void));
static const char *const hook_name = "opal_progress_register";

/* Returns the number of events, by which the host decides whether to yield the CPU. */
static int on_progress(void)
{
    advance();
    return 0;
}

/* The host ignores a callback that it has, and forgets them all when its last session ends. */
static int attach(uint32_t earlier_holders)
{
    return earlier_holders > 0 || host_hook(on_progress) == 0 ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}

#else

static void *host_hook;
static const char *const hook_name = NULL;

static int attach(uint32_t earlier_holders)
{
    (void) earlier_holders;
    return MPI_ERR_UNSUPPORTED_OPERATION;
}

#endif

void shmcoll_hook_bind(shmcoll_host_lookup *lookup)
{
    host_hook = hook_name ? (__typeof__(host_hook)) lookup(hook_name) : NULL;
}

bool shmcoll_hook_exists(void)
{
    return host_hook != NULL;
}

int shmcoll_hook_hold(void)
{
    int error = attach(shmcoll_fetch_add(&holders, 1));
    if (error != MPI_SUCCESS)
        shmcoll_hook_release();
    return error;
}

void shmcoll_hook_release(void)
{
    shmcoll_fetch_add(&holders, -1);
}

bool shmcoll_hook_held(void)
{
    return shmcoll_load_relaxed(&holders) > 0; /* orders nothing */
}
