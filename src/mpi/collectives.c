/* Every collective takes the same steps: enter, check its arguments, be admitted, run, leave.
 *
 * Invalid arguments go to the host, so that its error handler sees them as it would without us.
 * For valid ones the path depends only on the number of calls so far and on whether the message
 * is empty, which all ranks see alike. */
#include "mpi/collectives.h"

#include "mpi/reduction.h"
#include "mpi/report.h"

#define INLINE static inline __attribute__((always_inline))

typedef struct {
    shmcoll_mpi_comm *comm;
    shmcoll_mpi_operation operation;
    int result; /* for the caller, once a step has returned false */
} call;

/* ---- The steps ---- */

__attribute__((cold)) static int count_null_comm(shmcoll_mpi_operation operation)
{
    shmcoll_mpi_counts counts = {0};
    counts.host[operation][SHMCOLL_MPI_INVALID] = 1;
    shmcoll_mpi_report_add(&counts, NULL);
    return SHMCOLL_MPI_USE_HOST;
}

INLINE bool enter(call *this, shmcoll_mpi_operation operation, MPI_Comm handle)
{
    shmcoll_mpi_comm *comm = shmcoll_front_comm_find(handle);
    if (!comm) {
        shmcoll_mpi_comm *added = NULL;
        this->result = handle == MPI_COMM_NULL ? count_null_comm(operation)
                                               : shmcoll_front_comm_add(handle, &added);
        if (this->result != MPI_SUCCESS)
            return false;
        comm = added;
    }
    if (comm->bypassed) {
        this->result = shmcoll_mpi_comm_decline(comm, operation, comm->reason);
        return false;
    }
    this->comm = comm;
    this->operation = operation;
    return true;
}

INLINE int reject(const call *this)
{
    return shmcoll_mpi_comm_decline(this->comm, this->operation, SHMCOLL_MPI_INVALID);
}

INLINE bool admit(call *this, bool empty)
{
    if (this->comm->team)
        return true;
    this->result = shmcoll_mpi_comm_warm_up(this->comm, this->operation, empty);
    return this->result == SHMCOLL_MPI_USE_TEAM;
}

/* For a call that was not admitted. */
#define DIVERT(this, ...)                                           \
    ((this).result != SHMCOLL_MPI_USE_SPAN                          \
         ? (this).result                                            \
         : (this).comm->spanner->run((this).comm, (this).operation, \
                                     &(shmcoll_mpi_message){__VA_ARGS__}))

INLINE int leave(const call *this, shmcoll_status status, bool empty)
{
    if (status == SHMCOLL_OK) {
        this->comm->counts.shm[this->operation]++;
        return MPI_SUCCESS;
    }
    if (status > 0 && empty)
        return MPI_SUCCESS;
    return shmcoll_mpi_comm_fail(this->comm, this->operation, status);
}

/* ---- Arguments ---- */

INLINE bool valid_root(const call *this, int root)
{
    return root >= 0 && root < this->comm->size;
}

INLINE bool valid_message(const shmcoll_mpi_type *type, MPI_Count count, size_t *bytes)
{
    return type && count >= 0 && !__builtin_mul_overflow(count, type->bounds.size, bytes);
}

/* For a message that is not empty. MPI_BOTTOM is null too, but its types begin at an address. */
INLINE bool valid_buffer(const shmcoll_mpi_type *type, const void *buffer)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return buffer != MPI_IN_PLACE && shmcoll_mpi_type_data(type, buffer) != NULL;
}

/* Replaces MPI_IN_PLACE with the buffer that it stands for. */
INLINE bool valid_operands(const shmcoll_mpi_type *type, const void **in, const void *out,
                           bool receives)
{
    if (receives && !valid_buffer(type, out))
        return false;
    /* Only the root of a reduce can see this. If the host then took the call instead of refusing
     * it, the root would wait there for ranks that have gone to shared memory. */
    if (receives && *in == out && !shmcoll_front_allows_aliases())
        return false;
    if (receives && *in == MPI_IN_PLACE) /* NOLINT(performance-no-int-to-ptr) */
        *in = out;
    return valid_buffer(type, *in);
}

/* ---- The operations ---- */

int shmcoll_mpi_barrier(MPI_Comm handle)
{
    call this;
    if (!enter(&this, SHMCOLL_MPI_BARRIER, handle))
        return this.result;
    if (!admit(&this, false))
        return DIVERT(this, 0);
    return leave(&this, shmcoll_barrier(this.comm->team), false);
}

int shmcoll_mpi_bcast(void *buffer, MPI_Count count, MPI_Datatype datatype, int root,
                      MPI_Comm handle)
{
    call this;
    if (!enter(&this, SHMCOLL_MPI_BCAST, handle))
        return this.result;

    shmcoll_mpi_type room;
    const shmcoll_mpi_type *type = shmcoll_mpi_type_find(datatype, &room);
    size_t bytes = 0;
    if (!valid_message(type, count, &bytes) || !valid_root(&this, root) ||
        (bytes > 0 && !valid_buffer(type, buffer)))
        return reject(&this);
    if (!admit(&this, bytes == 0))
        return DIVERT(this, buffer, buffer, count, bytes, type, .root = root);

    /* An empty one runs too, so that a rank with the wrong size gets an error and not a hang. */
    shmcoll_status status = shmcoll_bcast(this.comm->team, shmcoll_mpi_type_data(type, buffer),
                                          bytes, shmcoll_mpi_type_layout(type, count), root);
    return leave(&this, status, bytes == 0);
}

/* Reduce, or allreduce, which ignores `root`. */
INLINE int reduce(shmcoll_mpi_operation operation, const void *in, void *out, MPI_Count count,
                  MPI_Datatype datatype, MPI_Op op, int root, MPI_Comm handle)
{
    call this;
    if (!enter(&this, operation, handle))
        return this.result;

    bool rooted = operation == SHMCOLL_MPI_REDUCE;
    bool receives = !rooted || root == this.comm->rank;
    shmcoll_mpi_type room;
    const shmcoll_mpi_type *type = shmcoll_mpi_type_find(datatype, &room);
    size_t bytes = 0;
    shmcoll_mpi_reduction how;
    if (!valid_message(type, count, &bytes) || (rooted && !valid_root(&this, root)) ||
        (bytes > 0 && !valid_operands(type, &in, out, receives)) ||
        !shmcoll_mpi_reduction_init(&how, op, type, count))
        return reject(&this);
    if (!admit(&this, bytes == 0))
        return DIVERT(this, in, out, count, bytes, type, op, &how, root);
    if (bytes == 0)
        return leave(&this, SHMCOLL_OK, true);

    shmcoll_team *team = this.comm->team;
    in = shmcoll_mpi_type_data(type, in);
    out = receives ? shmcoll_mpi_type_data(type, out) : NULL;
    shmcoll_status status =
        rooted ? shmcoll_reduce(team, in, out, (size_t) count, &how.engine, how.layout, root)
               : shmcoll_allreduce(team, in, out, (size_t) count, &how.engine, how.layout);
    return leave(&this, status, false);
}

int shmcoll_mpi_reduce(const void *in, void *out, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                       int root, MPI_Comm handle)
{
    return reduce(SHMCOLL_MPI_REDUCE, in, out, count, datatype, op, root, handle);
}

int shmcoll_mpi_allreduce(const void *in, void *out, MPI_Count count, MPI_Datatype datatype,
                          MPI_Op op, MPI_Comm handle)
{
    return reduce(SHMCOLL_MPI_ALLREDUCE, in, out, count, datatype, op, 0, handle);
}
