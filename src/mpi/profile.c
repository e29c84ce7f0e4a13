/* Times each call, and adds it to its thread's table by function and size. */
#include "mpi/profile.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct {
    uint64_t calls, waiting, moving, host; /* in ticks */
} sums;

/* Never freed. When its thread exits, the next new thread goes on adding to it. */
typedef struct shmcoll_mpi_profile {
    struct shmcoll_mpi_profile *next;
    bool taken; /* under `lock` */
    bool running;
    sums rows[SHMCOLL_MPI_TIMED_COUNT][SHMCOLL_MPI_SIZE_CLASSES];
} profile;

bool shmcoll_mpi_timing;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards `profiles` and the key */
static profile *profiles;
static _Thread_local profile *own;

/* Written while MPI starts. */
static pthread_key_t owner_key;
static uint64_t start_ticks, start_ns;

/* ---- The run ---- */

static void give_back(void *table)
{
    own = NULL;
    pthread_mutex_lock(&lock);
    ((profile *) table)->taken = false;
    pthread_mutex_unlock(&lock);
}

void shmcoll_mpi_profile_start(void)
{
    const bool wanted = shmcoll_mpi_common_settings()->times;
    if (wanted == shmcoll_mpi_timing)
        return;
    if (wanted)
        pthread_key_create(&owner_key, give_back);
    else
        pthread_key_delete(owner_key);
    start_ns = shmcoll_now_ns();
    start_ticks = shmcoll_mpi_ticks();
    shmcoll_mpi_timing = wanted;
}

double shmcoll_mpi_profile_stop(double (*totals)[SHMCOLL_MPI_MEASURE_COUNT])
{
    const double run = (double) (shmcoll_now_ns() - start_ns) / 1e9;
    const double tick = run / (double) (shmcoll_mpi_ticks() - start_ticks + 1);
    pthread_mutex_lock(&lock);
    shmcoll_mpi_timing = false;
    /* The library may be unloaded before a thread exits. */
    pthread_key_delete(owner_key);
    for (profile *table = profiles; table; table = table->next) {
        for (int row = 0; row < SHMCOLL_MPI_ROW_COUNT; row++) {
            sums *from =
                &table->rows[row / SHMCOLL_MPI_SIZE_CLASSES][row % SHMCOLL_MPI_SIZE_CLASSES];
            totals[row][SHMCOLL_MPI_CALLS] += (double) from->calls;
            totals[row][SHMCOLL_MPI_SECONDS] +=
                tick * (double) (from->waiting + from->moving + from->host);
            totals[row][SHMCOLL_MPI_WAITING] += tick * (double) from->waiting;
            totals[row][SHMCOLL_MPI_MOVING] += tick * (double) from->moving;
            totals[row][SHMCOLL_MPI_IN_HOST] += tick * (double) from->host;
            *from = (sums){0};
        }
    }
    pthread_mutex_unlock(&lock);
    return run;
}

/* NULL if out of memory. */
__attribute__((cold)) static profile *take_profile(void)
{
    pthread_mutex_lock(&lock);
    profile *table = profiles;
    while (table && table->taken)
        table = table->next;
    if (!table && (table = calloc(1, sizeof *table))) {
        table->next = profiles;
        profiles = table;
    }
    if (table)
        table->taken = true;
    /* A session's thread may get here after MPI_Finalize has deleted the key. */
    if (shmcoll_mpi_timing)
        pthread_setspecific(owner_key, table);
    pthread_mutex_unlock(&lock);
    return own = table;
}

/* ---- A call's size. The arguments have not been checked yet ---- */

static uint64_t bytes_of(const shmcoll_mpi_comm *comm, MPI_Datatype handle, MPI_Count count)
{
    if (count <= 0)
        return 0;
    const shmcoll_mpi_type *type = *shmcoll_mpi_type_slot(handle);
    shmcoll_mpi_type room;
    bool lacking = false;
    /* Describing a type is the faster way, but only a team has a use for the description. */
    if (!type && comm->team)
        type = shmcoll_mpi_type_describe(handle, &room, &lacking);
    const MPI_Count size = type ? type->bounds.size
                           : shmcoll_front_type_usable(handle)
                               ? shmcoll_front_type_bounds(handle).size
                               : 0;
    return (uint64_t) count * (uint64_t) size;
}

static uint64_t longest_block(const shmcoll_mpi_comm *comm, const shmcoll_mpi_side *side,
                              int blocks)
{
    const shmcoll_mpi_arrays *arrays = side->arrays;
    if (!arrays)
        return bytes_of(comm, side->type, side->count);
    uint64_t bytes = 0;
    MPI_Count most = 0;
    for (int i = 0; arrays->counts.values && i < blocks; i++) {
        const MPI_Count count = shmcoll_mpi_array_at(arrays->counts, i);
        if (arrays->types)
            bytes = MAX(bytes, bytes_of(comm, arrays->types[i], count));
        else
            most = MAX(most, count);
    }
    return arrays->types ? bytes : bytes_of(comm, side->type, most);
}

/* By the longest block that this rank sends or receives. Reads only what MPI has this rank give. */
static unsigned size_class_of(shmcoll_mpi_comm *comm, const shmcoll_mpi_args *args)
{
    const shmcoll_operation_info *info = &shmcoll_operations[args->operation];
    int sources = comm->size, destinations = comm->size;
    if (comm->size == 0 || (comm->bypassed && comm->reason == SHMCOLL_MPI_INTERCOMM))
        return SHMCOLL_MPI_ANY_SIZE;
    if (info->lengths == SHMCOLL_NEIGHBORS) {
        if (!comm->topology && !(comm->topology = shmcoll_mpi_topology_read(comm->handle)))
            return SHMCOLL_MPI_ANY_SIZE;
        sources = comm->topology->sources.count;
        destinations = comm->topology->destinations.count;
    }

    /* The root of a scatter has its blocks in the input, as the other ranks of a gather do. */
    const bool is_root = comm->rank == args->root;
    const bool only_sends = info->in.per_rank ? info->in.who == SHMCOLL_ROOT && is_root
                                              : info->out.per_rank && info->rooted && !is_root;
    const bool both_differ =
        args->in.arrays && !info->rooted && !shmcoll_mpi_in_place(args->in.buffer);
    const uint64_t sent =
        only_sends || both_differ ? longest_block(comm, &args->in, destinations) : 0;
    const uint64_t received = only_sends ? 0 : longest_block(comm, &args->out, sources);

    unsigned size_class = 0;
    while (size_class < SHMCOLL_MPI_LONGEST &&
           MAX(sent, received) > shmcoll_mpi_size_class_end(size_class))
        size_class++;
    return size_class;
}

/* ---- A call ---- */

bool shmcoll_mpi_timer_is_running(void)
{
    return own && own->running;
}

bool shmcoll_mpi_timer_start(shmcoll_mpi_timer *timer, shmcoll_mpi_function function,
                             const shmcoll_mpi_args *args, shmcoll_mpi_comm *comm)
{
    profile *table = own;
    if ((!table && !(table = take_profile())) || table->running)
        return false;
    table->running = true;
    timer->profile = table;
    timer->comm = comm;
    timer->function = function;
    timer->size_class = comm ? size_class_of(comm, args) : SHMCOLL_MPI_ANY_SIZE;
    timer->calls_in_shm = comm ? comm->counts.shm[function] : 0;
    timer->start = shmcoll_mpi_ticks();
    if (comm && comm->team && function < SHMCOLL_MPI_NONBLOCKING)
        shmcoll_team_arrive(comm->team, timer->start);
    return true;
}

void shmcoll_mpi_timer_stop(const shmcoll_mpi_timer *timer)
{
    const uint64_t now = shmcoll_mpi_ticks(), start = timer->start, end = MAX(now, start);
    const shmcoll_mpi_comm *comm = timer->comm;
    shmcoll_team *team = comm ? comm->team : NULL;
    const uint64_t last =
        team && timer->function < SHMCOLL_MPI_NONBLOCKING ? shmcoll_team_last_arrival(team) : 0;
    sums *row = &timer->profile->rows[timer->function][timer->size_class];
    row->calls++;
    if (team && comm->counts.shm[timer->function] > timer->calls_in_shm) {
        const uint64_t all_here = MIN(MAX(last, start), end);
        row->waiting += all_here - start;
        row->moving += end - all_here;
    } else {
        row->host += end - start;
    }
    timer->profile->running = false;
}
