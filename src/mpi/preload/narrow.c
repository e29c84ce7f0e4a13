#include "mpi/preload/narrow.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

enum { MOST_ARRAYS = 4 };

/* The int arrays of one call. */
typedef struct copies {
    int *arrays[MOST_ARRAYS];
    int count;
    int error_class;
    const MPI_Request *request; /* where a nonblocking call will put its handle */
} copies;

/* ---- The lengths that collectives.def names ---- */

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

static int peers_of(const void *sendbuf, MPI_Comm comm)
{
    return sendbuf == MPI_IN_PLACE ? 0 : peers(comm);
}

/* ---- Arguments ---- */

/* The host refuses a negative count, unless MPI has it ignore that argument on this rank. */
static int narrow_count(MPI_Count count)
{
    return count < 0 || count > INT_MAX ? -1 : (int) count;
}

static const int *narrow_array(copies *made, const void *values, size_t width, int length)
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

/* ---- The stand-ins ---- */

static int refuse(const copies *made, MPI_Comm comm)
{
    return shmcoll_front_raise(comm, made->error_class,
                               made->error_class == MPI_ERR_NO_MEM
                                   ? "no memory for a copy of the counts"
                                   : "a count or displacement needs MPI 4's _c functions");
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* A function of its own, because only when all arguments are narrowed is it known if they fit. */
#define HOOK(...)
#define LARGE(...)
#define COLLECTIVE(name, operation, parameters, arguments)                                         \
    __attribute__((unused)) static int call_##name(const copies *made, SPREAD parameters)          \
    {                                                                                              \
        return finish(made, made->error_class ? refuse(made, comm) : shmcoll_next.name arguments); \
    }
#include "mpi/preload/entries.def"

#define HOOK(...)
#define COUNT(count) narrow_count(count)
#define ARRAY(array, length) narrow_array(&made, array, sizeof *array, length)
#define REQUEST(place) (made.request = place, place)
#define LARGE(name, operation, parameters, arguments) \
    static int narrow_##name parameters               \
    {                                                 \
        copies made = {0};                            \
        return call_##name(&made, SPREAD arguments);  \
    }
#include "mpi/preload/entries.def"

/* NOLINTEND(bugprone-macro-parentheses) */

void shmcoll_narrow_fill_in(shmcoll_entry_points *host)
{
#define HOOK(...)
#define LARGE(name, ...) \
    if (!host->name##_c) \
        host->name##_c = narrow_##name;
#include "mpi/preload/entries.def"
}
