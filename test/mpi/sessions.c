/* MPI Sessions, alone and in every order with MPI_Init and MPI_Finalize. */
#include "harness.h"

#ifdef MPI_SESSION_NULL

enum { WARM_UP_CALLS = 4, SMALL = 3, LARGE = 50000 };

typedef struct {
    MPI_Session session;
    MPI_Comm comm;
} client;

/* Only the last report is compared with what was announced. */
static bool silent;

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void add_one_int(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void) count, (void) type;
    *(int *) inout += *(int *) in;
}

/* The host applies these, with no MPI_COMM_SELF to do it on. */
static void reduce_by_host(MPI_Comm comm)
{
    MPI_Op op;
    int value = 1;
    MPI_Op_create(add_one_int, true, &op);
    IN_SHM(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, op, comm));
    REQUIRE(value == size_of(comm), "the sum is %d", value);
    MPI_Op_free(&op);
#ifdef OPEN_MPI /* MPICH may have been built without Fortran */
    value = rank_in(comm) == 1;
    IN_SHM(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_LOGICAL, MPI_LOR, comm));
    REQUIRE(value == 1, "the result is %d", value);
#endif
}

static void use(MPI_Comm comm)
{
    reduce_by_host(comm);
    shmcoll_test_each_collective(comm, SMALL, "shm");
    shmcoll_test_each_collective(comm, LARGE, "shm");

    /* The host packs this, on a communicator that the library must still have. */
    MPI_Datatype alternate;
    MPI_Type_vector(2, 1, 2, MPI_INT, &alternate);
    MPI_Type_commit(&alternate);
    const int rank = rank_in(comm);
    int values[] = {rank + 1, rank + 2, rank + 3};
    IN_SHM(MPI_Bcast(values, 1, alternate, 0, comm));
    REQUIRE(values[0] == 1 && values[1] == rank + 2 && values[2] == 3, "wrong data");
    MPI_Type_free(&alternate);
}

static void warm_up_and_use(MPI_Comm comm)
{
    shmcoll_test_speak_as(silent ? -1 : rank_in(comm));
    for (int call = 0; call < WARM_UP_CALLS; call++)
        ON_PATH(shmcoll_test_built_in() ? "any" : "warm-up", MPI_Barrier(comm));
    use(comm);
}

static client open_client(const char *tag)
{
    client c;
    MPI_Group group;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &c.session);
    MPI_Group_from_session_pset(c.session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &c.comm);
    MPI_Group_free(&group);
    warm_up_and_use(c.comm);
    return c;
}

static void close_client(client *c)
{
    use(c->comm);
    MPI_Comm_free(&c->comm);
    MPI_Session_finalize(&c->session);
}

static void open_world(void)
{
    MPI_Init(NULL, NULL);
    shmcoll_test_speak_as(silent ? -1 : rank_in(MPI_COMM_WORLD));
    use(MPI_COMM_WORLD);
}

static void close_world(void)
{
    use(MPI_COMM_WORLD);
    MPI_Finalize();
}

/* In order=..., a capital opens and a small letter closes: W the world, A and B sessions. At a dot
 * nothing is open, and the announcements begin. */
static void in_order(void)
{
    client clients[2] = {0};
    const char *order = shmcoll_test_text("order");
    silent = strchr(order, '.') != NULL;
    for (const char *step = order; *step; step++) {
        if (*step == '.')
            silent = false;
        else if (*step == 'W')
            open_world();
        else if (*step == 'w')
            close_world();
        else if (*step == 'A' || *step == 'B')
            clients[*step - 'A'] = open_client(*step == 'A' ? "first" : "second");
        else
            close_client(&clients[*step == 'b']);
    }
}

#else

static void in_order(void)
{
    shmcoll_test_skip("this MPI has no sessions");
}

#endif

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {{"in-order", in_order, WITHOUT_INIT}};
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
