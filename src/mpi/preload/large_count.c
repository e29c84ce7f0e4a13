/* The large-count shim: the _c collectives for a host that has none. A program that looks for them
 * at run time, as mpi4py does, finds ours on any host, so the calls that we decline need somewhere
 * to go. They go to the host's int forms. */
#include "mpi/preload/backend.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

enum { MOST_ARRAYS = 4 };

/* The int arrays of one call. */
typedef struct {
    int *arrays[MOST_ARRAYS];
    int count;
    int error_class;
    const MPI_Request *request; /* where a nonblocking call will put its handle */
} copies;

/* ---- The lengths of arrays, for the marks in mpi/arguments.h ---- */

static bool is_inter(MPI_Comm comm)
{
    int inter = 0;
    return comm != MPI_COMM_NULL && shmcoll_pmpi.Comm_test_inter(comm, &inter) == MPI_SUCCESS &&
           inter;
}

static int members(MPI_Comm comm)
{
    int size = 0;
    if (comm != MPI_COMM_NULL)
        shmcoll_pmpi.Comm_size(comm, &size);
    return size;
}

static int peers(MPI_Comm comm)
{
    int size = members(comm);
    if (is_inter(comm))
        shmcoll_pmpi.Comm_remote_size(comm, &size);
    return size;
}

static int peers_at(int root, MPI_Comm comm)
{
    int self = MPI_ROOT;
    if (comm != MPI_COMM_NULL && !is_inter(comm))
        shmcoll_pmpi.Comm_rank(comm, &self);
    return root == self ? peers(comm) : 0;
}

static int neighbors(MPI_Comm comm, bool sources)
{
    int source_count = 0, destination_count = 0;
    if (comm != MPI_COMM_NULL)
        shmcoll_front_neighbor_counts(comm, &source_count, &destination_count);
    return sources ? source_count : destination_count;
}

/* ---- Arguments ---- */

/* A count that does not fit becomes -1, which the host refuses unless this rank's is ignored. */
static int count_to_int(MPI_Count count)
{
    return count < 0 || count > INT_MAX ? -1 : (int) count;
}

static const int *array_to_int(copies *made, const void *values, size_t width, int length)
{
    if (!values || length == 0)
        return NULL;
    int *array = calloc((size_t) length, sizeof *array);
    made->arrays[made->count++] = array;
    if (!array)
        made->error_class = MPI_ERR_NO_MEM;
    for (int i = 0; array && i < length; i++) {
        MPI_Count value = width == sizeof(MPI_Count) ? ((const MPI_Count *) values)[i]
                                                     : ((const MPI_Aint *) values)[i];
        if (value < INT_MIN || value > INT_MAX)
            made->error_class = MPI_ERR_COUNT;
        array[i] = (int) value;
    }
    return array;
}

/* ---- How long the copies live ---- */

static void release(const copies *made)
{
    for (int i = 0; i < made->count; i++)
        free(made->arrays[i]);
}

/* The host may read a request's arrays until it ends, and nobody tells us when that is. But it has
 * surely ended when its handle comes back for another, and hosts reuse handles at once. */
static void keep_for(MPI_Request request, const copies *made)
{
    typedef struct kept {
        MPI_Request request;
        copies made;
        struct kept *next;
    } kept;
    static kept *all;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    kept **place = &all;
    while (*place && (*place)->request != request)
        place = &(*place)->next;
    if (!*place)
        *place = calloc(1, sizeof **place);
    if (*place) {
        release(&(*place)->made);
        (*place)->request = request;
        (*place)->made = *made;
    }
    pthread_mutex_unlock(&lock);
}

static int finish(const copies *made, int error)
{
    if (error == MPI_SUCCESS && made->request && made->count > 0)
        keep_for(*made->request, made);
    else
        release(made);
    return error;
}

/* ---- The shims ---- */

static int refuse(const copies *made, MPI_Comm comm)
{
    return shmcoll_front_raise(comm, made->error_class,
                               made->error_class == MPI_ERR_NO_MEM
                                   ? "no memory for a copy of the counts"
                                   : "a count or displacement needs MPI 4's _c functions");
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* A function of its own, so that all arguments are converted before `error_class` is tested. */
#define HOOK(...)
#define LARGE(...)
#define COLLECTIVE(name, parameters, arguments, ...)                                               \
    __attribute__((unused)) static int call_##name(const copies *made, SPREAD parameters)          \
    {                                                                                              \
        return finish(made, made->error_class ? refuse(made, comm) : shmcoll_next.name arguments); \
    }
#include "mpi/preload/entries.def"

#define HOOK(...)
#define ARGUMENT(type, name, mark) mark(name),
#define SAME(value) value
#define COUNT(count) count_to_int(count)
#define ARRAY(array, length) array_to_int(&made, array, sizeof *array, length)
#define PER_MEMBER(array) ARRAY(array, members(comm))
#define PER_PEER(array) ARRAY(array, peers(comm))
#define AT_ROOT(array) ARRAY(array, peers_at(root, comm))
#define UNLESS_IN_PLACE(array) ARRAY(array, sendbuf == MPI_IN_PLACE ? 0 : peers(comm))
#define PER_SOURCE(array) ARRAY(array, neighbors(comm, true))
#define PER_DESTINATION(array) ARRAY(array, neighbors(comm, false))
#define REQUEST (made.request = request, request)
#define LARGE(name, parameters, arguments, ...)      \
    static int shim_##name parameters                \
    {                                                \
        copies made = {0};                           \
        return call_##name(&made, SPREAD arguments); \
    }
#include "mpi/preload/entries.def"

/* NOLINTEND(bugprone-macro-parentheses) */

void shmcoll_large_count_fill_in(shmcoll_entry_points *host)
{
#define HOOK(...)
#define LARGE(name, ...) \
    if (!host->name##_c) \
        host->name##_c = shim_##name;
#include "mpi/preload/entries.def"
}
