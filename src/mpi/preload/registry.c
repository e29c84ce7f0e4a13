/* From a communicator's handle to its state: a hash table that is read without a lock.
 *
 * A record never leaves its bucket and is never freed: when its communicator goes, the key is
 * cleared, and a later one in that bucket takes it over. So a reader can walk a chain whatever
 * other threads do. If it finds its own key the record stays put, because no thread may free a
 * communicator while another calls a collective on it.
 *
 * The host reuses a handle at once. The delete callback of the communicator's lineage clears the
 * key before then, by whatever route it is freed. */
#include "mpi/preload/backend.h"

#include <pthread.h>
#include <stdlib.h>

enum { BUCKET_BITS = 10 };

typedef struct shmcoll_record {
    /* The handle, or NULL while the record is spare. Written under `lock`, read by all threads. */
    shmcoll_pointer key;
    struct shmcoll_record *next; /* fixed before the record is published */
    bool retains_self;
    shmcoll_lineage *lineage;
    /* Its thread writes this on every call, so it is not in the cache line that others read. */
    _Alignas(SHMCOLL_LINE_BYTES) shmcoll_mpi_comm comm;
} record;

static shmcoll_pointer buckets[1 << BUCKET_BITS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for writers; never held in the host */

/* The communicators that this thread is in the middle of freeing, innermost first. The user's
 * delete callbacks may call collectives on them, and a state made at that point might never
 * be discarded. So each has a state on the stack, which leaves its calls to the host. */
typedef struct being_freed {
    struct being_freed *outer;
    MPI_Comm handle;
    bool has_state; /* most have no such call, and need not fill one in */
    shmcoll_mpi_comm comm;
} being_freed;

static _Thread_local being_freed *innermost;

static shmcoll_pointer *bucket_of(MPI_Comm handle)
{
    return &buckets[shmcoll_mpi_hash(SHMCOLL_MPI_KEY(handle), BUCKET_BITS)];
}

/* Both loads pair with the release stores in insert(). */
static record *search(const shmcoll_pointer *bucket, const void *key)
{
    record *at = shmcoll_pointer_load_acquire(bucket);
    while (at && shmcoll_pointer_load_acquire(&at->key) != key)
        at = at->next;
    return at;
}

static record *record_of(MPI_Comm handle)
{
    return SHMCOLL_MPI_KEY(handle) ? search(bucket_of(handle), SHMCOLL_MPI_KEY(handle)) : NULL;
}

static inline bool is_revoked(MPI_Comm handle)
{
    int revoked = 0;
#ifdef OPEN_MPI
    if (shmcoll_pmpi.Comm_is_revoked)
        shmcoll_pmpi.Comm_is_revoked(handle, &revoked);
#else
    (void) handle;
#endif
    return revoked;
}

/* Even without fault tolerance, Open MPI lets a rank revoke a communicator for itself. Its state is
 * then hidden, so that the host can refuse its calls. */
shmcoll_mpi_comm *shmcoll_front_comm_find(MPI_Comm handle)
{
    record *found = record_of(handle);
    return found && !is_revoked(handle) ? &found->comm : NULL;
}

static record *insert(const shmcoll_mpi_comm *comm, shmcoll_lineage *lineage)
{
    shmcoll_pointer *bucket = bucket_of(comm->handle);
    pthread_mutex_lock(&lock);
    record *spare = search(bucket, NULL);
    if (!spare) {
        spare = aligned_alloc(_Alignof(record), sizeof *spare);
        if (spare) {
            *spare = (record){.next = shmcoll_pointer_load_acquire(bucket)};
            shmcoll_pointer_store_release(bucket, spare); /* pairs with search() */
        }
    }
    if (spare) {
        spare->comm = *comm;
        spare->lineage = lineage;
        lineage->record = spare;
        spare->retains_self = !comm->bypassed;
        shmcoll_pointer_store_release(&spare->key,
                                      SHMCOLL_MPI_KEY(comm->handle)); /* pairs with search() */
    }
    pthread_mutex_unlock(&lock);
    return spare;
}

void shmcoll_registry_discard(record *gone)
{
    shmcoll_mpi_comm_retire(&gone->comm);
    gone->lineage->record = NULL;
    if (gone->retains_self)
        shmcoll_self_release();
    pthread_mutex_lock(&lock);
    shmcoll_pointer_store_release(&gone->key, NULL); /* pairs with search() */
    pthread_mutex_unlock(&lock);
}

/* If it succeeds and the state is not bypassed, the caller has to call shmcoll_self_release(). */
static int make_state(MPI_Comm handle, shmcoll_mpi_comm *comm, shmcoll_lineage **lineage)
{
    static pthread_once_t types_once = PTHREAD_ONCE_INIT;

    int inter = 0;
    int rank = 0;
    int size = 0;
    int error = shmcoll_pmpi.Comm_test_inter(handle, &inter);
    if (error != MPI_SUCCESS)
        return error;
    shmcoll_pmpi.Comm_rank(handle, &rank);
    shmcoll_pmpi.Comm_size(handle, &size);
    shmcoll_mpi_identity identity;
    if ((error = shmcoll_lineage_find(handle, size, lineage, &identity)) != MPI_SUCCESS)
        return error;
    const bool gpu = shmcoll_mpi_node_has_gpu(shmcoll_world_node(), identity.members, size);
    if (!shmcoll_world_node()->has_pool)
        identity.members = NULL;
    shmcoll_mpi_comm_init(comm, handle, rank, size, shmcoll_world_warm_up(), identity);
    comm->multi_node_functions = &shmcoll_multi_node_functions;

    /* Another job's processes may not have the preload, and there is no safe way to ask them. */
    shmcoll_mpi_reason reason = inter ? SHMCOLL_MPI_INTERCOMM
                                : gpu ? SHMCOLL_MPI_GPU
                                      : SHMCOLL_MPI_OTHER_JOB;
    if (inter || gpu || !((*lineage)->members || shmcoll_world_contains(handle)) ||
        shmcoll_host_needs_all_calls(&reason)) {
        shmcoll_mpi_comm_bypass(comm, reason);
        if (shmcoll_mpi_timing)
            pthread_once(&types_once, shmcoll_mpi_types_init);
        return MPI_SUCCESS;
    }
    error = shmcoll_self_retain(handle);
    if (error == MPI_SUCCESS)
        pthread_once(&types_once, shmcoll_mpi_types_init);
    return error;
}

static bool can_have_state(MPI_Comm handle, shmcoll_mpi_reason *reason)
{
    int initialized = 0;
    int finalized = 0;
    int of_threads = 0;
    shmcoll_pmpi.Initialized(&initialized);
    shmcoll_pmpi.Finalized(&finalized);
    /* The call is for a library's stub, or for the host to refuse. */
    if ((!initialized || finalized) && !shmcoll_session_is_open())
        *reason = SHMCOLL_MPI_REASON_COUNT;
    else if (is_revoked(handle))
        *reason = SHMCOLL_MPI_FAULT_TOLERANCE;
    /* A thread communicator's threads call at once with one handle, so it can have no state. */
    else if (shmcoll_pmpi.Comm_test_threadcomm &&
             shmcoll_pmpi.Comm_test_threadcomm(handle, &of_threads) == MPI_SUCCESS && of_threads)
        *reason = SHMCOLL_MPI_THREADS;
    else
        return true;
    return false;
}

int shmcoll_front_comm_add(MPI_Comm handle, shmcoll_mpi_comm **comm, shmcoll_mpi_reason *reason)
{
    for (being_freed *at = innermost; at; at = at->outer) {
        if (at->handle != handle)
            continue;
        if (!at->has_state) {
            at->comm = (shmcoll_mpi_comm){.handle = handle};
            shmcoll_mpi_comm_bypass(&at->comm, SHMCOLL_MPI_WARM_UP);
        }
        at->has_state = true;
        *comm = &at->comm;
        return MPI_SUCCESS;
    }

    if (!can_have_state(handle, reason))
        return SHMCOLL_MPI_USE_HOST;

    shmcoll_mpi_comm state;
    shmcoll_lineage *lineage = NULL;
    const int error = make_state(handle, &state, &lineage);
    if (error != MPI_SUCCESS)
        return error;
    record *added = insert(&state, lineage);
    if (!added) {
        /* Going to the host would leave this rank's count of calls behind the others'. */
        if (!state.bypassed)
            shmcoll_self_release();
        return shmcoll_front_raise(handle, MPI_ERR_NO_MEM,
                                   "no memory for the state of a communicator");
    }
    *comm = &added->comm;
    return MPI_SUCCESS;
}

static int free_comm(MPI_Comm *handle, int (*host_free)(MPI_Comm *))
{
    if (!handle || *handle == MPI_COMM_WORLD || *handle == MPI_COMM_SELF)
        return host_free(handle);

    /* Ranks may have set their attributes in different orders. Discarding the state first makes all
     * of them use the host for collectives in the user's delete callbacks. */
    record *found = record_of(*handle);
    if (found)
        shmcoll_registry_discard(found);

    being_freed this;
    this.outer = innermost;
    this.handle = *handle;
    this.has_state = false;
    innermost = &this;
    const int error = host_free(handle);
    innermost = this.outer;
    if (this.has_state)
        shmcoll_mpi_comm_retire(&this.comm);
    return error;
}

int shmcoll_on_Comm_free(const shmcoll_entry_points *next, MPI_Comm *comm)
{
    return free_comm(comm, next->Comm_free);
}

int shmcoll_on_Comm_disconnect(const shmcoll_entry_points *next, MPI_Comm *comm)
{
    return free_comm(comm, next->Comm_disconnect);
}

void shmcoll_registry_visit(void (*visit)(shmcoll_mpi_comm *comm))
{
    for (size_t i = 0; i < sizeof buckets / sizeof buckets[0]; i++)
        for (record *at = shmcoll_pointer_load_acquire(&buckets[i]); at; at = at->next)
            if (shmcoll_pointer_load_acquire(&at->key)) /* pairs with insert() */
                visit(&at->comm);
}

static void forget(shmcoll_mpi_comm *comm)
{
    shmcoll_registry_discard(record_of(comm->handle));
}

void shmcoll_registry_forget_all(void)
{
    shmcoll_registry_visit(forget);
    shmcoll_lineage_forget_keyvals();
}
