/* The collectives of a span: up through each node's team, across by the host, and down again.
 *
 * A step that fails does not end the call, because the other ranks would wait for ever. */
#include <stdlib.h>

#include "preload/span.h"

enum {
    /* Every team takes these, however little memory its node could spare. */
    MOST_ELEMENT_BYTES = 56,
    STACK_ROOM = 4096
};

typedef struct {
    const shmcoll_mpi_span *span;
    const shmcoll_mpi_message *message;
    shmcoll_span_seat mine;
    shmcoll_span_seat root;
    int count;
    shmcoll_status status; /* the team's first failure */
    int error;             /* the host's */
} call;

static bool leads(const call *this)
{
    return this->mine.local == SHMCOLL_SPAN_LEADER;
}

static void note(call *this, shmcoll_status status)
{
    if (this->status == SHMCOLL_OK)
        this->status = status;
}

/* ---- Steps inside the node ---- */

static void bcast_in_node(call *this, void *buffer, int root)
{
    const shmcoll_mpi_type *type = this->message->type;
    /* A root that has failed sends nothing, which the others see as an error. */
    bool spoilt = this->mine.local == root && (this->error || this->status);
    note(this, shmcoll_bcast(this->span->team, shmcoll_mpi_type_data(type, buffer),
                             spoilt ? 0 : this->message->bytes,
                             shmcoll_mpi_type_layout(type, this->count), root));
}

static void reduce_to_leader(call *this, void *out)
{
    const shmcoll_mpi_message *message = this->message;
    note(this, shmcoll_reduce(this->span->team, shmcoll_mpi_type_data(message->type, message->in),
                              shmcoll_mpi_type_data(message->type, out), (size_t) this->count,
                              &message->reduction->engine, message->reduction->layout,
                              SHMCOLL_SPAN_LEADER));
}

/* ---- The operations ---- */

static void barrier(call *this)
{
    note(this, shmcoll_barrier(this->span->team));
    if (leads(this))
        this->error = PMPI_Barrier(this->span->leaders);
    note(this, shmcoll_barrier(this->span->team));
}

static void bcast(call *this)
{
    void *buffer = this->message->out;
    if (this->mine.node == this->root.node)
        bcast_in_node(this, buffer, this->root.local);
    if (leads(this))
        this->error = PMPI_Bcast(buffer, this->count, this->message->type->handle, this->root.node,
                                 this->span->leaders);
    if (this->mine.node != this->root.node)
        bcast_in_node(this, buffer, SHMCOLL_SPAN_LEADER);
}

/* Two buffers, because MPICH 4.0 mishandles MPI_IN_PLACE at a root other than 0. */
static void reduce_through(call *this, void *partial, void *total)
{
    bool near_root = this->mine.node == this->root.node;
    if (near_root && this->mine.local == this->root.local)
        total = this->message->out;

    reduce_to_leader(this, partial);
    if (leads(this))
        this->error = PMPI_Reduce(partial, total, this->count, this->message->type->handle,
                                  this->message->op, this->root.node, this->span->leaders);
    if (near_root && this->root.local != SHMCOLL_SPAN_LEADER)
        bcast_in_node(this, total, SHMCOLL_SPAN_LEADER);
}

static void reduce(call *this)
{
    shmcoll_mpi_room room = shmcoll_mpi_room_for(&this->message->type->bounds, this->count);
    _Alignas(max_align_t) char stack[2 * STACK_ROOM];
    char *heap = NULL;
    if (room.bytes > STACK_ROOM && !(heap = malloc(2 * (size_t) room.bytes))) {
        this->error = MPI_ERR_NO_MEM;
        return;
    }
    void *partial = shmcoll_mpi_offset(heap ? heap : stack, room.origin);
    reduce_through(this, partial, shmcoll_mpi_offset(partial, room.bytes));
    free(heap);
}

static void allreduce(call *this)
{
    void *out = this->message->out;
    reduce_to_leader(this, out);
    if (leads(this)) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        this->error = PMPI_Allreduce(MPI_IN_PLACE, out, this->count, this->message->type->handle,
                                     this->message->op, this->span->leaders);
    bcast_in_node(this, out, SHMCOLL_SPAN_LEADER);
}

#define BIT(operation) (UINT32_C(1) << SHMCOLL_MPI_##operation)

static const struct {
    void (*run)(call *this);
    uint32_t needs; /* operations that must not be set to host */
} operations[] = {
    [SHMCOLL_MPI_BARRIER] = {barrier, BIT(BARRIER)},
    [SHMCOLL_MPI_BCAST] = {bcast, BIT(BCAST)},
    [SHMCOLL_MPI_REDUCE] = {reduce, BIT(REDUCE) | BIT(BCAST)},
    [SHMCOLL_MPI_ALLREDUCE] = {allreduce, BIT(ALLREDUCE) | BIT(REDUCE) | BIT(BCAST)},
};

/* ---- Choosing the path ---- */

static bool objects(const shmcoll_mpi_span *span, shmcoll_mpi_operation operation,
                    const shmcoll_mpi_message *message, shmcoll_mpi_reason *reason)
{
    const shmcoll_reduction *reduction = message->reduction ? &message->reduction->engine : NULL;
    if (span->most_bytes == 0)
        *reason = SHMCOLL_MPI_MULTI_NODE;
    else if (span->set_to_host & operations[operation].needs)
        *reason = SHMCOLL_MPI_SETTING;
    else if (message->bytes > span->most_bytes)
        *reason = SHMCOLL_MPI_TOO_LONG;
    else if (reduction && reduction->ordered && !span->consecutive)
        *reason = SHMCOLL_MPI_ORDER;
    else if (reduction && message->type->bounds.size > MOST_ELEMENT_BYTES)
        *reason = SHMCOLL_MPI_ELEMENT;
    else
        return false;
    return true;
}

int shmcoll_span_run(shmcoll_mpi_comm *comm, shmcoll_mpi_operation operation,
                     const shmcoll_mpi_message *message)
{
    const shmcoll_mpi_span *span = comm->span;
    shmcoll_mpi_reason reason;
    if (objects(span, operation, message, &reason))
        return shmcoll_mpi_comm_decline(comm, operation, reason);

    /* SHMCOLL_MULTI_NODE is at most 1 GiB, so the count fits. */
    call this = {span, message, span->seats[comm->rank], span->seats[message->root],
                 .count = (int) message->count};
    operations[operation].run(&this);
    if (this.error == MPI_SUCCESS && this.status != SHMCOLL_OK)
        return shmcoll_mpi_comm_fail(comm, operation, this.status);

    comm->counts.shm[operation]++;
    if (this.error != MPI_SUCCESS)
        PMPI_Comm_call_errhandler(comm->handle, this.error);
    return this.error;
}
