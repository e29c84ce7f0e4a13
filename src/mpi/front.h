/* What a front end does for this folder. The preload answers with MPI calls; inside MPICH, where
 * those are not allowed under the global lock, the answers come from its internals. Nothing else
 * here calls the host. A function that returns an int returns MPI_SUCCESS or an MPI error code. */
#ifndef SHMCOLL_MPI_FRONT_H
#define SHMCOLL_MPI_FRONT_H

#include <mpi.h>
#include <sys/uio.h>

#include "mpi/report.h"
#include "util/atomic.h"
#include "util/common.h"

/* ---- Handles ---- */

/* Open MPI's predefined handles are addresses in its library, which the preload is not linked to.
 * Each use looks its own up once. */
#ifdef OPEN_MPI
void *shmcoll_front_find_object(shmcoll_pointer *known, const char *name) __attribute__((cold));

#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global)                                     \
    __extension__({                                                              \
        static shmcoll_pointer known_;                                           \
        void *object_ = shmcoll_pointer_load_acquire(&known_);                   \
        (type)(object_ ? object_ : shmcoll_front_find_object(&known_, #global)); \
    })
#endif

/* A handle is an int in one ABI and a pointer in another. Tables store it in this form. */
#define SHMCOLL_MPI_KEY(handle) ((const void *) (uintptr_t) (handle))

/* A slot in a table of 2^bits, from both the low and the high bits of the key. */
static inline uint32_t shmcoll_mpi_hash(const void *key, unsigned bits)
{
    return ((uint32_t) (uintptr_t) key * UINT32_C(0x9e3779b1)) >> (32 - bits);
}

/* ---- Communicators ---- */

typedef struct shmcoll_mpi_comm shmcoll_mpi_comm;

/* NULL if the communicator has no state yet. This one is on the path of every call. */
shmcoll_mpi_comm *shmcoll_front_comm_find(MPI_Comm handle);

/* Gives a communicator its state, without communication. An error has been raised already. Returns
 * SHMCOLL_MPI_USE_HOST if it can have none, and `reason` then says why, or is REASON_COUNT if the
 * call is not for this host at all. */
int shmcoll_front_comm_add(MPI_Comm handle, shmcoll_mpi_comm **comm, shmcoll_mpi_reason *reason);

/* Fills in the communicator's `host` and `name`. Local. The host's exchange is a blocking
 * collective: Open MPI may match a nonblocking one with a step of the program's MPI_Comm_idup. */
void shmcoll_front_comm_host(shmcoll_mpi_comm *comm);

/* For one without an identity: SHMCOLL_OK if its ranks are on one node. May be collective. */
shmcoll_status shmcoll_front_comm_locate(const shmcoll_mpi_comm *comm);

/* The communicator's kind of topology, such as MPI_CART, or MPI_UNDEFINED with counts of 0. */
int shmcoll_front_neighbor_counts(MPI_Comm handle, int *source_count, int *destination_count);

/* Lists them in the order of the neighbourhood collectives' blocks. `room` is as long as both. */
void shmcoll_front_neighbors(MPI_Comm handle, int *sources, int *destinations, int *room);

/* One round of the host's progress engine, while some communicator has a state. The parameter lets
 * it be a shmcoll_host's `progress`. */
void shmcoll_front_progress(void *unused);

/* Whether the host allows a bcast to be shorter than a receiver's buffer. */
bool shmcoll_front_accepts_shorter_bcasts(void);

/* Whether the host accepts pointers to a GPU's memory. Ranks may answer differently. */
bool shmcoll_front_uses_gpu(void);

/* Calls the communicator's error handler, and returns the code that it was given. */
int shmcoll_front_raise(MPI_Comm handle, int error_class, const char *message);

/* ---- Requests ---- */

typedef struct shmcoll_front_request shmcoll_front_request;

/* Whether the operation's nonblocking form can be served, and if not, why. All ranks agree. */
bool shmcoll_front_takes_requests(shmcoll_operation operation, shmcoll_mpi_reason *reason);

/* Until the request is completed, the host's progress engine calls shmcoll_mpi_progress(). An error
 * has been raised already, and leaves `token` unchanged. */
int shmcoll_front_request_create(MPI_Comm handle, MPI_Request *request,
                                 shmcoll_front_request **token);

/* The same for a call that has already succeeded. */
int shmcoll_front_request_create_complete(MPI_Comm handle, MPI_Request *request);

/* Any thread may call this. `error_class` is what waiting for the request will give. */
void shmcoll_front_request_complete(shmcoll_front_request *token, int error_class);

/* ---- Datatypes ---- */

/* Whether the handle names a committed type. Raises no error. */
bool shmcoll_front_type_usable(MPI_Datatype type);

typedef struct {
    MPI_Count size;
    MPI_Count lb;
    MPI_Count extent;
    MPI_Count true_lb;
    MPI_Count true_extent;
} shmcoll_mpi_bounds;

shmcoll_mpi_bounds shmcoll_front_type_bounds(MPI_Datatype type);

int shmcoll_front_type_combiner(MPI_Datatype type);

void shmcoll_front_type_name(MPI_Datatype type, char name[MPI_MAX_OBJECT_NAME]);

/* The arguments that a derived type was made from. */
typedef struct {
    /* The integers, then the addresses, then the large counts of MPI_Type_get_contents_c. Except
     * for subarrays and darrays, that is the order of the constructor's arguments. */
    MPI_Count *numbers;
    MPI_Datatype *types;
    MPI_Count type_count;
    bool large; /* it has large counts */
} shmcoll_mpi_contents;

/* MPI_Type_get_contents. Unless this returns false, the caller releases the contents. */
bool shmcoll_front_contents_get(MPI_Datatype type, shmcoll_mpi_contents *contents);
void shmcoll_front_contents_release(shmcoll_mpi_contents *contents);

/* For a type with no contents to read: the runs of one element, with offsets for addresses. To be
 * freed with free(); NULL if out of memory. */
struct iovec *shmcoll_front_type_runs(MPI_Datatype type, size_t *count);

/* A word that is stored with a committed type; 0 at first. Any thread may set it, once. When the
 * type is freed, the word goes to shmcoll_mpi_type_forget(). */
uintptr_t shmcoll_front_type_cache_get(MPI_Datatype type);
bool shmcoll_front_type_cache_set(MPI_Datatype type, uintptr_t cached);

/* ---- Operations ---- */

int shmcoll_front_op_commutes(MPI_Op op, bool *commutes);

/* Whether the host accepts one buffer for input and output in place of MPI_IN_PLACE, for a
 * count of one or of several. */
bool shmcoll_front_allows_aliases(shmcoll_operation operation, bool several);

int shmcoll_front_reduce_local(const void *in, void *inout, int count, MPI_Datatype type,
                               MPI_Op op);

#endif
