/* What the processes of MPI_COMM_WORLD agree on in MPI_Init, and what follows from it for other
 * communicators. Also the host's exchanges that set-up uses. */
#include "mpi/preload/backend.h"

#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

/* Written while MPI starts and ends. */
static struct {
    bool joined;
    int64_t warm_up;
    shmcoll_mpi_node on_node;
    MPI_Comm for_report; /* a copy of MPI_COMM_WORLD, while `merges_times` */
    bool merges_times;
    MPI_Group all;
    MPI_Group node;              /* those of them on this node */
    const MPI_Group *of_session; /* the same processes as `all`, or NULL */
} world;

/* A rank that runs without the library never joins the first exchange, so explain a long wait. */
enum { PATIENCE_SECONDS = 20 };

static void warn_of_long_wait(union sigval rank)
{
    static shmcoll_word warned; /* orders nothing */
    if (shmcoll_compare_and_swap(&warned, 0, 1))
        fprintf(stderr,
                "shmcoll: rank %d has waited %d s for the other ranks to set shmcoll up; most "
                "likely one of them runs without the library, so check that LD_PRELOAD reaches "
                "every rank and that every node has the back end\n",
                rank.sival_int, PATIENCE_SECONDS);
}

/* Not MPI_Wait, which might spin while the rank that it waits for has no CPU. */
static int await(MPI_Comm handle, MPI_Request *request)
{
    enum { TESTS_BEFORE_YIELDING = 1000 };
    const uint64_t overdue_ns = shmcoll_now_ns() + PATIENCE_SECONDS * UINT64_C(1000000000);
    union sigval rank = {0};
    shmcoll_pmpi.Comm_rank(handle, &rank.sival_int);
    for (int tests_left = shmcoll_node_query().crowded ? 0 : TESTS_BEFORE_YIELDING;;) {
        int done = 0;
        const int error = shmcoll_pmpi.Test(request, &done, MPI_STATUS_IGNORE);
        if (done || error != MPI_SUCCESS)
            return error;
        if (tests_left > 0) {
            tests_left--;
        } else {
            sched_yield();
            if (!world.joined && shmcoll_now_ns() > overdue_ns)
                warn_of_long_wait(rank);
        }
    }
}

static int exchange(void *context, const void *mine, void *all, size_t bytes)
{
    if (bytes > INT_MAX)
        return MPI_ERR_COUNT;
    MPI_Comm handle = *(const MPI_Comm *) context;
    MPI_Request request;
    const int error = shmcoll_pmpi.Iallgather(mine, (int) bytes, MPI_BYTE, all, (int) bytes,
                                              MPI_BYTE, handle, &request);
    return error == MPI_SUCCESS ? await(handle, &request) : error;
}

static int exchange_blocking(void *context, const void *mine, void *all, size_t bytes)
{
    if (bytes > INT_MAX)
        return MPI_ERR_COUNT;
    return shmcoll_pmpi.Allgather(mine, (int) bytes, MPI_BYTE, all, (int) bytes, MPI_BYTE,
                                  *(const MPI_Comm *) context);
}

shmcoll_host shmcoll_world_host(const MPI_Comm *handle)
{
    shmcoll_host host = {
        .context = (void *) handle, .exchange = exchange, .progress = shmcoll_front_progress};
    shmcoll_pmpi.Comm_rank(*handle, &host.rank);
    shmcoll_pmpi.Comm_size(*handle, &host.size);
    return host;
}

int shmcoll_world_split_by_node(MPI_Comm handle, MPI_Comm *node)
{
    return shmcoll_pmpi.Comm_split_type(handle, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, node);
}

static int join_node(void)
{
    MPI_Comm all = MPI_COMM_WORLD, node = MPI_COMM_NULL;
    int error = shmcoll_world_split_by_node(all, &node);
    if (error != MPI_SUCCESS)
        return error;
    const shmcoll_host host = shmcoll_world_host(&node);
    const shmcoll_status status = shmcoll_mpi_node_attach(&host, &world.on_node);
    error = status < 0 ? shmcoll_front_raise(all, MPI_ERR_OTHER, shmcoll_status_text(status))
                       : shmcoll_lineage_begin();

    shmcoll_pmpi.Comm_group(all, &world.all);
    shmcoll_pmpi.Comm_group(node, &world.node);
    shmcoll_pmpi.Comm_free(&node);
    world.warm_up = shmcoll_mpi_common_settings()->warm_up;
    world.joined = true;
    return error;
}

int shmcoll_world_join(void)
{
    MPI_Comm all = MPI_COMM_WORLD;
    const shmcoll_host host = shmcoll_world_host(&all);
    if (shmcoll_job_agree(&host) < 0)
        return shmcoll_front_raise(all, MPI_ERR_OTHER, shmcoll_last_error());

    /* After a death, the other ranks would wait for that one's times. */
    world.merges_times = shmcoll_mpi_common_settings()->times && !shmcoll_host_survives_deaths();
    int error =
        world.merges_times ? shmcoll_pmpi.Comm_split(all, 0, 0, &world.for_report) : MPI_SUCCESS;
    if (error == MPI_SUCCESS && shmcoll_mpi_common_settings()->enabled)
        error = join_node();
    shmcoll_mpi_profile_start();
    return error;
}

bool shmcoll_world_is_joined(void)
{
    return world.joined;
}

static int reduce_times(const double *in, double *out, int count, MPI_Op op)
{
    return shmcoll_pmpi.Reduce(in, out, count, MPI_DOUBLE, op, 0, world.for_report);
}

void shmcoll_world_leave(void)
{
    int ranks = 1;
    if (world.merges_times)
        shmcoll_pmpi.Comm_size(world.for_report, &ranks);
    shmcoll_mpi_profile_merge(world.merges_times ? reduce_times : NULL, ranks);
    if (world.merges_times)
        shmcoll_pmpi.Comm_free(&world.for_report);
    world.merges_times = false;
    if (!world.joined)
        return;
    world.joined = false;
    shmcoll_pmpi.Group_free(&world.all);
    shmcoll_pmpi.Group_free(&world.node);
}

void shmcoll_world_set_session_group(const MPI_Group *all)
{
    world.of_session = all;
}

/* No process is in two worlds or on two nodes. So when each rank asks this about its own world or
 * its own node, all get the same answer. `in_group`, unless NULL, gets the members' ranks there. */
static bool lies_within(MPI_Comm handle, MPI_Group group, int *in_group)
{
    enum { AT_ONCE = 256 };
    int size = 0;
    int room = 0;
    shmcoll_pmpi.Comm_size(handle, &size);
    shmcoll_pmpi.Group_size(group, &room);
    if (size > room)
        return false;

    MPI_Group members = MPI_GROUP_NULL;
    shmcoll_pmpi.Comm_group(handle, &members);
    bool within = true;
    for (int first = 0; within && first < size; first += AT_ONCE) {
        const int count = MIN(size - first, AT_ONCE);
        int ranks[AT_ONCE];
        int unwanted[AT_ONCE];
        int *translated = in_group ? in_group + first : unwanted;
        for (int i = 0; i < count; i++)
            ranks[i] = first + i;
        within = shmcoll_pmpi.Group_translate_ranks(members, count, ranks, group, translated) ==
                 MPI_SUCCESS;
        for (int i = 0; within && i < count; i++)
            within = translated[i] != MPI_UNDEFINED;
    }
    shmcoll_pmpi.Group_free(&members);
    return within;
}

/* Translating a rank takes constant time in MPICH, but is a search in Open MPI. There it is
 * skipped while no communicator has processes of several jobs. */
bool shmcoll_world_contains(MPI_Comm handle)
{
    const MPI_Group *all = world.of_session ? world.of_session : world.joined ? &world.all : NULL;
    return handle == MPI_COMM_WORLD || !all || !shmcoll_host_may_have_other_jobs() ||
           lies_within(handle, *all, NULL);
}

int64_t shmcoll_world_warm_up(void)
{
    return world.joined ? world.warm_up : SHMCOLL_DEFAULT_WARM_UP;
}

bool shmcoll_world_node_ranks(MPI_Comm handle, int *ranks)
{
    return lies_within(handle, world.node, ranks);
}

const shmcoll_mpi_node *shmcoll_world_node(void)
{
    return &world.on_node;
}

void shmcoll_front_comm_host(shmcoll_mpi_comm *comm)
{
    int length = 0;
    shmcoll_pmpi.Comm_get_name(comm->handle, comm->name, &length);
    comm->host = (shmcoll_host){comm->rank, comm->size, .context = &comm->handle,
                                .exchange = exchange_blocking, .progress = shmcoll_front_progress};
}

/* Collective only without MPI_Init, and this is then the first call that needs the other ranks. */
shmcoll_status shmcoll_front_comm_locate(const shmcoll_mpi_comm *comm)
{
    if (world.joined)
        return shmcoll_world_node_ranks(comm->handle, NULL) ? SHMCOLL_OK : SHMCOLL_DECLINED_APART;

    struct sigevent warning = {.sigev_notify = SIGEV_THREAD,
                               .sigev_notify_function = warn_of_long_wait,
                               .sigev_value.sival_int = comm->rank};
    timer_t timer;
    const bool timed = timer_create(CLOCK_MONOTONIC, &warning, &timer) == 0;
    if (timed)
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = PATIENCE_SECONDS}, NULL);
    MPI_Comm node = MPI_COMM_NULL;
    MPI_Errhandler handler = shmcoll_errors_return(comm->handle);
    const int error = shmcoll_world_split_by_node(comm->handle, &node);
    shmcoll_errors_restore(comm->handle, handler);
    if (timed)
        timer_delete(timer);
    if (error != MPI_SUCCESS)
        return SHMCOLL_DECLINED_SYSTEM;

    int neighbours = 0;
    shmcoll_pmpi.Comm_size(node, &neighbours);
    shmcoll_pmpi.Comm_free(&node);
    return neighbours == comm->size ? SHMCOLL_OK : SHMCOLL_DECLINED_APART;
}
