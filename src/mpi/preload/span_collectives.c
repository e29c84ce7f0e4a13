/* The collectives of a span: up through each node's team, across by the host, and down again.
 *
 * A step that fails does not end the call, because the other ranks would wait for ever. */
#include <stdlib.h>
#include <sys/param.h>

#include "mpi/preload/span.h"

/* Every team takes these, however little memory its node could spare. */
enum { MOST_ELEMENT_BYTES = 56 };

typedef struct {
    shmcoll_mpi_span *span;
    const shmcoll_mpi_call *call;
    const shmcoll_mpi_plan *plan;
    void *out; /* the user's */
    shmcoll_span_seat mine;
    shmcoll_span_seat root;
    int count;
    shmcoll_status status; /* the team's first failure */
    int error;             /* the host's */
} run;

static bool leads(const run *this)
{
    return this->mine.local == SHMCOLL_SPAN_LEADER;
}

static size_t packed_bytes(const run *this)
{
    return this->plan->type ? (size_t) (this->call->out.count * this->plan->type->bounds.size) : 0;
}

static void note(run *this, shmcoll_status status)
{
    if (this->status == SHMCOLL_OK)
        this->status = status;
}

/* ---- Steps inside the node ---- */

static void bcast_in_node(run *this, void *buffer, int root)
{
    const shmcoll_mpi_type *type = this->plan->type;
    /* A root that has failed sends nothing, which the others see as an error. */
    bool poisoned = this->mine.local == root && (this->error || this->status);
    note(this, shmcoll_bcast(this->span->team, shmcoll_mpi_type_data(type, buffer),
                             poisoned ? 0 : packed_bytes(this),
                             shmcoll_mpi_type_layout(type, this->count), root));
}

static void reduce_to_leader(run *this, void *out)
{
    const shmcoll_collective *engine = &this->plan->engine;
    note(this, shmcoll_reduce(this->span->team, engine->in.buffer,
                              shmcoll_mpi_type_data(this->plan->type, out), (size_t) this->count,
                              engine->reduction, engine->in.layout, SHMCOLL_SPAN_LEADER));
}

/* ---- The operations ---- */

static void barrier(run *this)
{
    note(this, shmcoll_barrier(this->span->team));
    if (leads(this))
        this->error = shmcoll_pmpi.Barrier(this->span->leaders);
    note(this, shmcoll_barrier(this->span->team));
}

static void bcast(run *this)
{
    void *buffer = this->out;
    if (this->mine.node == this->root.node)
        bcast_in_node(this, buffer, this->root.local);
    if (leads(this))
        this->error = shmcoll_pmpi.Bcast(buffer, this->count, this->plan->type->handle,
                                         this->root.node, this->span->leaders);
    if (this->mine.node != this->root.node)
        bcast_in_node(this, buffer, SHMCOLL_SPAN_LEADER);
}

/* Two buffers, because MPICH 4.0 mishandles MPI_IN_PLACE at a root other than 0. */
static void reduce_through(run *this, void *partial, void *total)
{
    bool near_root = this->mine.node == this->root.node;
    if (near_root && this->mine.local == this->root.local)
        total = this->out;

    reduce_to_leader(this, partial);
    if (leads(this))
        this->error = shmcoll_pmpi.Reduce(partial, total, this->count, this->plan->type->handle,
                                          this->call->op, this->root.node, this->span->leaders);
    if (near_root && this->root.local != SHMCOLL_SPAN_LEADER)
        bcast_in_node(this, total, SHMCOLL_SPAN_LEADER);
}

static bool true_on_all(run *this, bool mine)
{
    static const shmcoll_reduction least = {.op = SHMCOLL_MIN, .type = SHMCOLL_INT32};
    shmcoll_team *team = this->span->team;
    int32_t all = mine;
    note(this, shmcoll_reduce(team, &all, &all, 1, &least, NULL, SHMCOLL_SPAN_LEADER));
    if (leads(this)) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        this->error = shmcoll_pmpi.Allreduce(MPI_IN_PLACE, &all, 1, MPI_INT32_T, MPI_MIN,
                                             this->span->leaders);
    note(this, shmcoll_bcast(team, &all, sizeof all, NULL, SHMCOLL_SPAN_LEADER));
    return all;
}

/* A rank without memory cannot take part, so all must learn of it. They need not ask while the
 * scratch is known to suffice: a predefined type has less padding than data, but a user's operation
 * may come with a type whose extent differs between ranks. */
static bool has_scratch(run *this, size_t bytes)
{
    shmcoll_mpi_span *span = this->span;
    const size_t agreed = 2 * packed_bytes(this) + _Alignof(max_align_t);
    if (agreed <= span->scratch_bytes && !this->plan->engine.reduction->apply)
        return true;

    const size_t wanted = MAX(span->scratch_bytes, 2 * agreed);
    char *scratch = MAX(bytes, wanted) <= SIZE_MAX / 2 ? malloc(2 * MAX(bytes, wanted)) : NULL;
    if (!true_on_all(this, scratch != NULL)) {
        free(scratch);
        return false;
    }
    free(span->scratch);
    span->scratch = scratch;
    span->scratch_bytes = wanted;
    return true;
}

static void reduce(run *this)
{
    const shmcoll_mpi_room room = shmcoll_mpi_room_for(&this->plan->type->bounds, this->count);
    if (!has_scratch(this, (size_t) room.bytes)) {
        note(this, SHMCOLL_DECLINED_SYSTEM);
        return;
    }
    void *partial = shmcoll_mpi_offset(this->span->scratch, room.origin);
    reduce_through(this, partial, shmcoll_mpi_offset(partial, room.bytes));
}

static void allreduce(run *this)
{
    void *out = this->out;
    reduce_to_leader(this, out);
    if (leads(this)) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        this->error =
            shmcoll_pmpi.Allreduce(MPI_IN_PLACE, out, this->count, this->plan->type->handle,
                                   this->call->op, this->span->leaders);
    bcast_in_node(this, out, SHMCOLL_SPAN_LEADER);
}

#define BIT(operation) (UINT32_C(1) << SHMCOLL_MPI_##operation)

static const struct {
    void (*run)(run *this);
    uint32_t needs; /* operations that must not be set to host */
} operations[] = {
    [SHMCOLL_MPI_BARRIER] = {barrier, BIT(BARRIER)},
    [SHMCOLL_MPI_BCAST] = {bcast, BIT(BCAST)},
    [SHMCOLL_MPI_REDUCE] = {reduce, BIT(REDUCE) | BIT(BCAST)},
    [SHMCOLL_MPI_ALLREDUCE] = {allreduce, BIT(ALLREDUCE) | BIT(REDUCE) | BIT(BCAST)},
};

/* ---- Choosing the path ---- */

static bool objects(const run *this, shmcoll_mpi_reason *reason)
{
    const shmcoll_mpi_span *span = this->span;
    const shmcoll_reduction *reduction = this->plan->engine.reduction;
    if (span->most_bytes == 0)
        *reason = SHMCOLL_MPI_MULTI_NODE;
    else if (span->set_to_host & operations[this->call->operation].needs)
        *reason = SHMCOLL_MPI_SETTING;
    else if (packed_bytes(this) > span->most_bytes)
        *reason = SHMCOLL_MPI_TOO_LONG;
    else if (reduction && reduction->ordered && !span->consecutive)
        *reason = SHMCOLL_MPI_ORDER;
    else if (reduction && this->plan->type->bounds.size > MOST_ELEMENT_BYTES)
        *reason = SHMCOLL_MPI_ELEMENT;
    else
        return false;
    return true;
}

int shmcoll_span_run(shmcoll_mpi_comm *comm, const shmcoll_mpi_call *call,
                     const shmcoll_mpi_plan *plan)
{
    const shmcoll_mpi_operation operation = (shmcoll_mpi_operation) call->operation;
    shmcoll_mpi_span *span = comm->span;
    run this = {span,
                call,
                plan,
                (void *) call->out.buffer,
                span->seats[comm->rank],
                .root = span->seats[call->root]};
    shmcoll_mpi_reason reason;
    if (objects(&this, &reason))
        return shmcoll_mpi_comm_decline(comm, operation, reason);

    this.count = (int) call->out.count; /* SHMCOLL_MULTI_NODE is at most 1 GiB */
    operations[operation].run(&this);
    if (this.error == MPI_SUCCESS)
        return shmcoll_mpi_comm_leave(comm, operation, this.status, false);
    comm->counts.shm[operation]++;
    shmcoll_pmpi.Comm_call_errhandler(comm->handle, this.error);
    return this.error;
}
