/* Gives communicators their identities, so that their ranks can meet in the pool.
 *
 * All ranks call the constructors on a communicator in the same order. So the parent's identity and
 * the number of the call name the child, at no cost in messages. An attribute carries the identity,
 * and its copy callback covers every form of MPI_Comm_dup, however that is called. A communicator
 * without the attribute is set up by an exchange. */
#include "mpi/preload/backend.h"

#include <stdlib.h>

/* Shared by a communicator, its duplicates and their states. */
struct shmcoll_members {
    shmcoll_word references;
    shmcoll_pointer node_ranks; /* NULL until some thread has looked them up */
};

typedef struct {
    uint64_t identity;
    uint64_t children; /* constructor calls so far */
    shmcoll_members *members;
} lineage;

/* Written while MPI starts and ends. The roots are static, because Open MPI does not delete the
 * attributes of MPI_COMM_WORLD. */
static int keyval = MPI_KEYVAL_INVALID;
static struct {
    lineage lineage;
    shmcoll_members members;
} world, self;

/* ---- Members ---- */

/* Stands for the node ranks of a communicator that spans nodes. */
static int on_several_nodes;

static shmcoll_members *retain(shmcoll_members *members)
{
    shmcoll_fetch_add(&members->references, 1);
    return members;
}

void shmcoll_members_release(shmcoll_members *members)
{
    /* Pairs with the other threads' subtractions: the last one sees all that they did before. */
    if (!members || shmcoll_fetch_add(&members->references, -1) != 1)
        return;
    int *ranks = shmcoll_pointer_load_acquire(&members->node_ranks);
    if (ranks != &on_several_nodes)
        free(ranks);
    free(members);
}

/* NULL if out of memory. */
static const int *node_ranks_of(shmcoll_members *members, MPI_Comm handle, int size)
{
    /* The loads pair with the swap, by which the first of several threads publishes its list. */
    int *ranks = shmcoll_pointer_load_acquire(&members->node_ranks);
    if (ranks || !(ranks = malloc((size_t) size * sizeof *ranks)))
        return ranks;
    int *found = shmcoll_world_node_ranks(handle, ranks) ? ranks : &on_several_nodes;
    if (!shmcoll_pointer_compare_and_swap(&members->node_ranks, NULL, found) || found != ranks)
        free(ranks);
    return shmcoll_pointer_load_acquire(&members->node_ranks);
}

/* ---- The attribute ---- */

static uint64_t next_child(lineage *parent)
{
    return shmcoll_mix(parent->identity, ++parent->children);
}

static int on_copy(MPI_Comm handle, int key, void *extra, void *value, void *copy, int *kept)
{
    (void) handle, (void) key, (void) extra;
    lineage *parent = value, *child = malloc(sizeof *child);
    const uint64_t identity = next_child(parent);
    if (!child)
        return MPI_ERR_NO_MEM;
    *child = (lineage){identity, 0, retain(parent->members)};
    *(lineage **) copy = child;
    *kept = 1;
    return MPI_SUCCESS;
}

static int on_delete(MPI_Comm handle, int key, void *value, void *extra)
{
    (void) handle, (void) key, (void) extra;
    lineage *gone = value;
    if (gone != &world.lineage && gone != &self.lineage) {
        shmcoll_members_release(gone->members);
        free(gone);
    }
    return MPI_SUCCESS;
}

static lineage *lineage_of(MPI_Comm handle)
{
    lineage *found = NULL;
    int has = 0;
    if (keyval != MPI_KEYVAL_INVALID)
        shmcoll_pmpi.Comm_get_attr(handle, keyval, (void *) &found, &has);
    return has ? found : NULL;
}

int shmcoll_lineage_begin(void)
{
    world.lineage = (lineage){1, 0, retain(&world.members)};
    self.lineage = (lineage){2, 0, retain(&self.members)};
    int error = shmcoll_pmpi.Comm_create_keyval(on_copy, on_delete, &keyval, NULL);
    if (error == MPI_SUCCESS)
        error = shmcoll_pmpi.Comm_set_attr(MPI_COMM_WORLD, keyval, &world.lineage);
    if (error == MPI_SUCCESS)
        error = shmcoll_pmpi.Comm_set_attr(MPI_COMM_SELF, keyval, &self.lineage);
    return error;
}

void shmcoll_lineage_end(void)
{
    if (keyval != MPI_KEYVAL_INVALID)
        shmcoll_pmpi.Comm_free_keyval(&keyval);
}

int shmcoll_lineage_identify(MPI_Comm handle, int size, shmcoll_mpi_identity *identity,
                             shmcoll_members **members)
{
    const lineage *own = lineage_of(handle);
    *identity = (shmcoll_mpi_identity){0};
    *members = NULL;
    if (!own)
        return MPI_SUCCESS;
    const int *ranks = node_ranks_of(own->members, handle, size);
    if (!ranks)
        return shmcoll_front_raise(handle, MPI_ERR_NO_MEM,
                                   "no memory to list a communicator's ranks");
    *identity = (shmcoll_mpi_identity){own->identity, ranks == &on_several_nodes ? NULL : ranks};
    *members = retain(own->members);
    return MPI_SUCCESS;
}

/* ---- Constructors ---- */

static int give_identity(MPI_Comm handle, uint64_t identity)
{
    lineage *child = malloc(sizeof *child);
    shmcoll_members *members = calloc(1, sizeof *members);
    int error = child && members ? MPI_SUCCESS
                                 : shmcoll_front_raise(handle, MPI_ERR_NO_MEM,
                                                       "no memory for a communicator's identity");
    if (child && members) {
        *child = (lineage){identity, 0, retain(members)};
        if ((error = shmcoll_pmpi.Comm_set_attr(handle, keyval, child)) == MPI_SUCCESS)
            return error;
    }
    free(child);
    free(members);
    return error;
}

/* After a constructor that all of the parent's ranks have called. Children with different members
 * get one identity, which the pool allows. */
static int descend(int error, MPI_Comm parent, const MPI_Comm *made)
{
    lineage *above = error == MPI_SUCCESS ? lineage_of(parent) : NULL;
    if (!above)
        return error;
    const uint64_t identity = next_child(above);
    return *made == MPI_COMM_NULL ? error : give_identity(*made, identity);
}

/* After one that has no such parent. The ranks have just waited for each other, and the program
 * does not have the communicator yet, so a bcast on it can meet no other call. */
static int found(MPI_Comm made)
{
    static shmcoll_word founded; /* by this process; orders nothing */
    shmcoll_mpi_reason reason;
    if (made == MPI_COMM_NULL || keyval == MPI_KEYVAL_INVALID || !shmcoll_world_contains(made) ||
        shmcoll_host_needs_all_calls(&reason))
        return MPI_SUCCESS;
    int rank = 0;
    shmcoll_pmpi.Comm_rank(MPI_COMM_WORLD, &rank);
    uint64_t identity = shmcoll_mix(~(uint64_t) rank, shmcoll_fetch_add(&founded, 1));
    const int error = shmcoll_pmpi.Bcast(&identity, 1, MPI_UINT64_T, 0, made);
    return error == MPI_SUCCESS ? give_identity(made, identity) : error;
}

#define HOOK(...)
#define CONSTRUCTOR(name, parameters, arguments)                               \
    int shmcoll_on_##name(const shmcoll_entry_points *next, SPREAD parameters) \
    {                                                                          \
        return descend(next->name arguments, comm, made); /* NOLINT */         \
    }
#include "mpi/preload/entries.def"

int shmcoll_on_Comm_create_group(const shmcoll_entry_points *next, MPI_Comm comm, MPI_Group group,
                                 int tag, MPI_Comm *made)
{
    const int error = next->Comm_create_group(comm, group, tag, made);
    return error == MPI_SUCCESS && lineage_of(comm) ? found(*made) : error;
}

int shmcoll_on_Intercomm_merge(const shmcoll_entry_points *next, MPI_Comm comm, int high,
                               MPI_Comm *made)
{
    const int error = next->Intercomm_merge(comm, high, made);
    return error == MPI_SUCCESS ? found(*made) : error;
}
