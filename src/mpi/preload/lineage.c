/* Gives communicators their identities, so that their ranks can meet in the pool.
 *
 * All ranks call the constructors on a communicator in the same order. So the parent's identity and
 * the number of the call name the child, at no cost in messages. An attribute carries the identity.
 * A communicator whose making was not seen has none, and is set up by an exchange. */
#include "mpi/preload/backend.h"

#include <pthread.h>
#include <stdlib.h>

/* Shared by a communicator and its duplicates. */
typedef struct shmcoll_members {
    shmcoll_word references;
    shmcoll_pointer node_ranks; /* NULL until some thread has looked them up */
} shmcoll_members;

/* The host frees keyvals with its last session, so they are made anew for the next. */
static pthread_mutex_t keyval_lock = PTHREAD_MUTEX_INITIALIZER;
static int keyval = MPI_KEYVAL_INVALID;

/* Static, because Open MPI does not delete the attributes of MPI_COMM_WORLD. */
static struct {
    shmcoll_lineage lineage;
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

static void release(shmcoll_members *members)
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

static uint64_t next_child(shmcoll_lineage *parent)
{
    return shmcoll_mix(parent->identity, ++parent->children);
}

/* The communicator that this thread is duplicating, until its attribute has been copied. */
static _Thread_local const MPI_Comm *original;

/* The result of MPI_Comm_idup can get its attribute only here. Any other copy is refused: Open MPI
 * also makes one in MPI_Comm_create_group, for other members and on some ranks only. */
static int on_copy(MPI_Comm handle, int key, void *extra, void *value, void *copy, int *kept)
{
    (void) key, (void) extra;
    shmcoll_lineage *parent = value;
    *kept = parent->members && original && *original == handle;
    if (!*kept)
        return MPI_SUCCESS;
    original = NULL;
    const uint64_t identity = next_child(parent);
    shmcoll_lineage *child = malloc(sizeof *child);
    if (!child)
        return MPI_ERR_NO_MEM;
    *child = (shmcoll_lineage){identity, .members = retain(parent->members)};
    *(shmcoll_lineage **) copy = child;
    return MPI_SUCCESS;
}

static int on_delete(MPI_Comm handle, int key, void *value, void *extra)
{
    (void) handle, (void) key, (void) extra;
    shmcoll_lineage *gone = value;
    /* The teams of these two outlast the callbacks of MPI_Finalize. */
    if (gone == &world.lineage || gone == &self.lineage)
        return MPI_SUCCESS;
    if (gone->record)
        shmcoll_registry_discard(gone->record);
    release(gone->members);
    free(gone);
    return MPI_SUCCESS;
}

static void create_keyvals(void)
{
    pthread_mutex_lock(&keyval_lock);
    if (keyval == MPI_KEYVAL_INVALID) {
        shmcoll_pmpi.Comm_create_keyval(on_copy, on_delete, &keyval, NULL);
        shmcoll_types_create_keyval();
    }
    pthread_mutex_unlock(&keyval_lock);
}

void shmcoll_lineage_forget_keyvals(void)
{
    keyval = MPI_KEYVAL_INVALID;
}

static shmcoll_lineage *lineage_of(MPI_Comm handle)
{
    shmcoll_lineage *found = NULL;
    int has = 0;
    shmcoll_pmpi.Comm_get_attr(handle, keyval, (void *) &found, &has);
    return has ? found : NULL;
}

/* NULL unless the communicator has an identity. */
static shmcoll_lineage *identified(MPI_Comm handle)
{
    shmcoll_lineage *found = shmcoll_world_is_joined() ? lineage_of(handle) : NULL;
    return found && found->members ? found : NULL;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the host keeps the attribute. */
/* `identity` is NULL for a communicator whose making was not seen. `attached` may be NULL. */
static int attach(MPI_Comm handle, const uint64_t *identity, shmcoll_lineage **attached)
{
    shmcoll_lineage *made = calloc(1, sizeof *made);
    shmcoll_members *members = identity ? calloc(1, sizeof *members) : NULL;
    int error = MPI_ERR_NO_MEM;
    if (made && (members || !identity)) {
        if (identity)
            *made = (shmcoll_lineage){*identity, .members = retain(members)};
        error = shmcoll_pmpi.Comm_set_attr(handle, keyval, made);
    } else {
        error = shmcoll_front_raise(handle, error, "no memory for the state of a communicator");
    }
    if (error != MPI_SUCCESS) {
        free(made);
        free(members);
    } else if (attached) {
        *attached = made;
    }
    return error;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

int shmcoll_lineage_begin(void)
{
    create_keyvals();
    world.lineage = (shmcoll_lineage){1, .members = retain(&world.members)};
    self.lineage = (shmcoll_lineage){2, .members = retain(&self.members)};
    const int error = shmcoll_pmpi.Comm_set_attr(MPI_COMM_WORLD, keyval, &world.lineage);
    return error == MPI_SUCCESS ? shmcoll_pmpi.Comm_set_attr(MPI_COMM_SELF, keyval, &self.lineage)
                                : error;
}

int shmcoll_lineage_find(MPI_Comm handle, int size, shmcoll_lineage **lineage,
                         shmcoll_mpi_identity *identity)
{
    create_keyvals();
    *identity = (shmcoll_mpi_identity){0};
    *lineage = handle == MPI_COMM_WORLD  ? &world.lineage
               : handle == MPI_COMM_SELF ? &self.lineage
                                         : lineage_of(handle);
    if (!*lineage)
        return attach(handle, NULL, lineage);
    if (!(*lineage)->members || !shmcoll_world_is_joined())
        return MPI_SUCCESS;
    const int *ranks = node_ranks_of((*lineage)->members, handle, size);
    if (!ranks)
        return shmcoll_front_raise(handle, MPI_ERR_NO_MEM,
                                   "no memory to list a communicator's ranks");
    if (ranks != &on_several_nodes)
        *identity = (shmcoll_mpi_identity){(*lineage)->identity, ranks};
    return MPI_SUCCESS;
}

/* ---- Constructors ---- */

/* After a constructor that all of the parent's ranks have called. Children with different members
 * get one identity, which the pool allows. */
static int descend(int error, MPI_Comm parent, const MPI_Comm *made)
{
    shmcoll_lineage *above = error == MPI_SUCCESS ? identified(parent) : NULL;
    if (!above)
        return error;
    const uint64_t identity = next_child(above);
    return *made == MPI_COMM_NULL ? error : attach(*made, &identity, NULL);
}

/* After one that has no such parent. The ranks have just waited for each other, and the program
 * does not have the communicator yet, so a bcast on it can meet no other call. */
static int found(MPI_Comm made)
{
    static shmcoll_word founded; /* by this process; orders nothing */
    shmcoll_mpi_reason reason;
    if (made == MPI_COMM_NULL || !shmcoll_world_is_joined() || !shmcoll_world_contains(made) ||
        shmcoll_host_needs_all_calls(&reason))
        return MPI_SUCCESS;
    int rank = 0;
    shmcoll_pmpi.Comm_rank(MPI_COMM_WORLD, &rank);
    uint64_t identity = shmcoll_mix(~(uint64_t) rank, shmcoll_fetch_add(&founded, 1));
    const int error = shmcoll_pmpi.Bcast(&identity, 1, MPI_UINT64_T, 0, made);
    return error == MPI_SUCCESS ? attach(made, &identity, NULL) : error;
}

#define HOOK(...)
#define CONSTRUCTOR(name, parameters, arguments)                               \
    int shmcoll_on_##name(const shmcoll_entry_points *next, SPREAD parameters) \
    {                                                                          \
        return descend(next->name arguments, comm, made); /* NOLINT */         \
    }
/* A program that looks for a function at run time finds ours, even if the host has none. */
#define DUPLICATOR(name, parameters, arguments)                                             \
    int shmcoll_on_##name(const shmcoll_entry_points *next, SPREAD parameters)              \
    {                                                                                       \
        const MPI_Comm *outer = original;                                                   \
        original = &comm;                                                                   \
        const int error =                                                                   \
            next->name ? next->name arguments : MPI_ERR_UNSUPPORTED_OPERATION; /* NOLINT */ \
        original = outer;                                                                   \
        return error;                                                                       \
    }
#include "mpi/preload/entries.def"

int shmcoll_on_Comm_create_group(const shmcoll_entry_points *next, MPI_Comm comm, MPI_Group group,
                                 int tag, MPI_Comm *made)
{
    const int error = next->Comm_create_group(comm, group, tag, made);
    return error == MPI_SUCCESS && identified(comm) ? found(*made) : error;
}

int shmcoll_on_Intercomm_merge(const shmcoll_entry_points *next, MPI_Comm comm, int high,
                               MPI_Comm *made)
{
    const int error = next->Intercomm_merge(comm, high, made);
    return error == MPI_SUCCESS ? found(*made) : error;
}
