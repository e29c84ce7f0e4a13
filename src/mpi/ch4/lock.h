/* MPICH's global mutex, in the builds that have one. A blocking collective gives it up, so that the
 * process's other threads run while it waits, and takes it back for each call into MPICH. */
#ifndef SHMCOLL_MPI_CH4_LOCK_H
#define SHMCOLL_MPI_CH4_LOCK_H

#include "mpi/ch4/versions.h"

/* Whether this thread is inside a collective that has given the mutex up. */
extern _Thread_local bool MPIDI_SHMCOLL_unlocked;

static inline bool has_global_lock(void)
{
    return MPICH_THREAD_GRANULARITY == MPICH_THREAD_GRANULARITY__GLOBAL && MPIR_IS_THREADED;
}

static inline void leave_mpich(void)
{
    if (!has_global_lock())
        return;
    MPIDI_SHMCOLL_unlocked = true;
    MPID_THREAD_CS_EXIT(GLOBAL, MPIR_THREAD_GLOBAL_ALLFUNC_MUTEX);
}

/* Returns false if the thread holds the mutex already, or there is none. */
static inline bool enter_mpich(void)
{
    if (!has_global_lock() || !MPIDI_SHMCOLL_unlocked)
        return false;
    MPID_THREAD_CS_ENTER(GLOBAL, MPIR_THREAD_GLOBAL_ALLFUNC_MUTEX);
    MPIDI_SHMCOLL_unlocked = false;
    return true;
}

/* Runs a statement with the mutex held, whether or not the caller holds it. */
#define INSIDE_MPICH(statement)        \
    do {                               \
        bool entered_ = enter_mpich(); \
        statement;                     \
        if (entered_)                  \
            leave_mpich();             \
    } while (0)

#endif
