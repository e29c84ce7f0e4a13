/* The entry points: try shared memory, else pass the call on under the name that it came by.
 *
 * A call that came as MPI_X goes to a profiler that is preloaded after us, if there is one. That
 * hands it back as PMPI_X, and then it must go straight to the host. */
#include "mpi/preload/backend.h"

shmcoll_entry_points shmcoll_next;
static shmcoll_entry_points next_pmpi, profiler;

/* The profiler's function that this thread has called, until that calls us back as PMPI_X. */
static _Thread_local const void *passed_to;

/* NOLINTBEGIN(bugprone-macro-parentheses) */

#define HOOK(name, parameters, arguments)           \
    static int to_profiler_##name parameters        \
    {                                               \
        const void *outer = passed_to;              \
        passed_to = &profiler.name;                 \
        const int result = profiler.name arguments; \
        passed_to = outer;                          \
        return result;                              \
    }
#include "mpi/preload/entries.def"

const char *shmcoll_backend_attach(void *mpi, shmcoll_host_lookup *next)
{
    const char *obstacle = shmcoll_host_attach(mpi);
    if (obstacle)
        return obstacle;

#define HOOK(name, ...)                                       \
    shmcoll_next.name = next_pmpi.name = next("PMPI_" #name); \
    if (next("MPI_" #name) != dlsym(mpi, "MPI_" #name)) {     \
        profiler.name = next("MPI_" #name);                   \
        shmcoll_next.name = to_profiler_##name;               \
    }
#include "mpi/preload/entries.def" /* NOLINT(readability-duplicate-include) */
    shmcoll_large_count_fill_in(&shmcoll_next);
    shmcoll_large_count_fill_in(&next_pmpi);
    return NULL;
}

int shmcoll_on_Alloc_mem(const shmcoll_entry_points *next, MPI_Aint bytes, MPI_Info info,
                         void *pointer)
{
    void *memory = shmcoll_world_is_joined() && pointer && info == MPI_INFO_NULL
                       ? shmcoll_mpi_memory_alloc(bytes)
                       : NULL;
    if (!memory)
        return next->Alloc_mem(bytes, info, pointer);
    memcpy(pointer, &memory, sizeof memory);
    return MPI_SUCCESS;
}

int shmcoll_on_Free_mem(const shmcoll_entry_points *next, void *memory)
{
    return shmcoll_mpi_memory_free(memory) ? MPI_SUCCESS : next->Free_mem(memory);
}

/* Makes the communicator's state, which the timer needs first. If that fails, sets `error`. */
static bool start_timer(shmcoll_mpi_timer *timer, shmcoll_mpi_form form,
                        const shmcoll_mpi_args *args, MPI_Comm handle, int *error)
{
    shmcoll_mpi_comm *comm = shmcoll_front_comm_find(handle);
    if (!comm && handle != MPI_COMM_NULL) {
        shmcoll_mpi_reason reason;
        const int result = shmcoll_front_comm_add(handle, &comm, &reason);
        *error = result == SHMCOLL_MPI_USE_HOST ? MPI_SUCCESS : result;
    }
    return shmcoll_mpi_timer_start(timer, form + args->operation, args, comm);
}

/* `body` is a statement that returns, in which `next` is the table for the call's name. */
#define BOTH_NAMES(name, parameters, arguments, body)                                 \
    SHMCOLL_EXPORT int shmcoll_MPI_##name parameters, shmcoll_PMPI_##name parameters; \
    int shmcoll_MPI_##name parameters                                                 \
    {                                                                                 \
        const shmcoll_entry_points *next = &shmcoll_next;                             \
        body;                                                                         \
    }                                                                                 \
    int shmcoll_PMPI_##name parameters                                                \
    {                                                                                 \
        const shmcoll_entry_points *next = &next_pmpi;                                \
        if (profiler.name && passed_to == &profiler.name) {                           \
            passed_to = NULL;                                                         \
            return next->name arguments;                                              \
        }                                                                             \
        body;                                                                         \
    }

#define BARE_HOOK(name) BOTH_NAMES(name, (void), (), return shmcoll_on_##name(next))
#define HOOK(name, parameters, arguments) \
    BOTH_NAMES(name, parameters, arguments, return shmcoll_on_##name(next, SPREAD arguments))

#define TIMED(name, parameters, arguments, function, call)                                      \
    BOTH_NAMES(name, parameters, arguments, shmcoll_mpi_timer timer;                            \
               const bool timed =                                                               \
                   shmcoll_mpi_timing && shmcoll_mpi_timer_start(&timer, function, NULL, NULL); \
               const int result = call; if (timed) shmcoll_mpi_timer_stop(&timer); return result)
#define TIMED_HOOK(name, parameters, arguments)                     \
    TIMED(name, parameters, arguments, SHMCOLL_MPI_UNSERVED_##name, \
          shmcoll_on_##name(next, SPREAD arguments))
/* A program that looks for a function at run time finds ours, even if the host has none. */
#define UNSERVED(name, parameters, arguments, function) \
    TIMED(name, parameters, arguments, function,        \
          next->name ? next->name arguments : MPI_ERR_UNSUPPORTED_OPERATION)

#define SERVE_BLOCKING(args) shmcoll_mpi_blocking(args, comm)
#define SERVE_NONBLOCKING(args) shmcoll_mpi_start(args, comm, request)

/* The timed call is a function of its own, so that the usual one pays only for a branch. */
#define COLLECTIVE(name, parameters, arguments, form, args)                                     \
    SHMCOLL_INLINE int serve_##name(SPREAD parameters, const shmcoll_entry_points *next)        \
    {                                                                                           \
        const int result = SERVE_##form(args);                                                  \
        return result != SHMCOLL_MPI_USE_HOST ? result : next->name arguments;                  \
    }                                                                                           \
    __attribute__((noinline)) static int timed_##name(SPREAD parameters,                        \
                                                      const shmcoll_entry_points *next)         \
    {                                                                                           \
        shmcoll_mpi_timer timer;                                                                \
        int result = MPI_SUCCESS;                                                               \
        const bool timed = start_timer(&timer, SHMCOLL_MPI_##form, args, comm, &result);        \
        if (result == MPI_SUCCESS)                                                              \
            result = serve_##name(SPREAD arguments, next);                                      \
        if (timed)                                                                              \
            shmcoll_mpi_timer_stop(&timer);                                                     \
        return result;                                                                          \
    }                                                                                           \
    BOTH_NAMES(name, parameters, arguments,                                                     \
               return SHMCOLL_RARELY(shmcoll_mpi_timing) ? timed_##name(SPREAD arguments, next) \
                                                         : serve_##name(SPREAD arguments, next))
#include "mpi/preload/entries.def" /* NOLINT(readability-duplicate-include) */

/* NOLINTEND(bugprone-macro-parentheses) */
