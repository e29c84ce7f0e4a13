/* The collectives of a multi-node communicator: up through each node's team, across the nodes'
 * leaders by the host, and down again.
 *
 * A step that fails does not end the call, because the other ranks would wait for ever. */
#include <stdlib.h>

#include "mpi/preload/backend.h"
#include "team/agree.h"

/* One line's payload: the largest element that a team can reduce whatever its settings. */
enum { MOST_ELEMENT_BYTES = 56 };

typedef struct {
    shmcoll_mpi_multi_node *nodes;
    const shmcoll_mpi_args *args;
    const shmcoll_mpi_plan *plan;
    void *out; /* the user's */
    shmcoll_node_rank mine;
    shmcoll_node_rank root;
    int count;
    shmcoll_status status; /* the team's first failure */
    int error;             /* the host's */
} run;

static bool leads(const run *this)
{
    return this->mine.local == SHMCOLL_NODE_LEADER;
}

static size_t packed_bytes(const run *this)
{
    return this->plan->type ? (size_t) (this->args->out.count * this->plan->type->bounds.size) : 0;
}

static void record(run *this, shmcoll_status status)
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
    record(this, shmcoll_bcast(this->nodes->team, shmcoll_mpi_type_data(type, buffer),
                               poisoned ? 0 : packed_bytes(this),
                               shmcoll_mpi_type_layout(type, this->count), root));
}

static void reduce_to_leader(run *this, void *out)
{
    const shmcoll_collective *collective = &this->plan->collective;
    record(this, shmcoll_reduce(this->nodes->team, collective->in.buffer,
                                shmcoll_mpi_type_data(this->plan->type, out), (size_t) this->count,
                                collective->reduction, collective->in.layout, SHMCOLL_NODE_LEADER));
}

/* ---- The operations ---- */

static void barrier(run *this)
{
    record(this, shmcoll_barrier(this->nodes->team));
    if (leads(this))
        this->error = shmcoll_pmpi.Barrier(this->nodes->leaders);
    record(this, shmcoll_barrier(this->nodes->team));
}

static void bcast(run *this)
{
    void *buffer = this->out;
    if (this->mine.node == this->root.node)
        bcast_in_node(this, buffer, this->root.local);
    if (leads(this))
        this->error = shmcoll_pmpi.Bcast(buffer, this->count, this->plan->type->handle,
                                         this->root.node, this->nodes->leaders);
    if (this->mine.node != this->root.node)
        bcast_in_node(this, buffer, SHMCOLL_NODE_LEADER);
}

/* Failures are left in `context`, as those of the other steps are. */
static shmcoll_status allreduce_vote(void *context, shmcoll_vote *vote)
{
    static const shmcoll_reduction largest = {.op = SHMCOLL_MAX, .type = SHMCOLL_INT64};
    run *this = context;
    shmcoll_team *team = this->nodes->team;
    record(this, shmcoll_reduce(team, vote, vote, SHMCOLL_VOTE_WORDS, &largest, NULL,
                                SHMCOLL_NODE_LEADER));
    if (leads(this))
        this->error = shmcoll_pmpi.Allreduce(MPI_IN_PLACE, vote, SHMCOLL_VOTE_WORDS, MPI_INT64_T,
                                             MPI_MAX, this->nodes->leaders);
    record(this, shmcoll_bcast(team, vote, sizeof *vote, NULL, SHMCOLL_NODE_LEADER));
    return SHMCOLL_OK;
}

/* A rank without memory cannot take part, so the ranks vote whenever one of them might need more.
 * A predefined type has less padding than data, so twice the packed size is enough on every rank.
 * But a user's operation may come with a type whose extent differs between ranks. */
static bool has_scratch(run *this, size_t bytes)
{
    shmcoll_mpi_multi_node *nodes = this->nodes;
    const size_t agreed = 2 * packed_bytes(this) + _Alignof(max_align_t);
    if (agreed <= nodes->scratch_bytes && !this->plan->collective.reduction->apply)
        return true;

    const size_t wanted = MAX(nodes->scratch_bytes, 2 * agreed);
    char *scratch = MAX(bytes, wanted) <= SIZE_MAX / 2 ? malloc(2 * MAX(bytes, wanted)) : NULL;
    if (shmcoll_agree(this->mine.local, !scratch, &(shmcoll_vote){0}, allreduce_vote, this)) {
        free(scratch);
        return false;
    }
    free(nodes->scratch);
    nodes->scratch = scratch;
    nodes->scratch_bytes = wanted;
    return true;
}

static void reduce(run *this)
{
    const shmcoll_mpi_room room = shmcoll_mpi_room_for(&this->plan->type->bounds, this->count);
    if (!has_scratch(this, (size_t) room.bytes)) {
        record(this, SHMCOLL_DECLINED_SYSTEM);
        return;
    }
    /* Two buffers, because MPICH 4.0 mishandles MPI_IN_PLACE at a root other than 0. */
    void *partial = shmcoll_mpi_offset(this->nodes->scratch, room.origin);
    const bool near_root = this->mine.node == this->root.node;
    const bool is_root = near_root && this->mine.local == this->root.local;
    void *total = is_root ? this->out : shmcoll_mpi_offset(partial, room.bytes);
    reduce_to_leader(this, partial);
    if (leads(this))
        this->error = shmcoll_pmpi.Reduce(partial, total, this->count, this->plan->type->handle,
                                          this->args->op, this->root.node, this->nodes->leaders);
    if (near_root && this->root.local != SHMCOLL_NODE_LEADER)
        bcast_in_node(this, total, SHMCOLL_NODE_LEADER);
}

static void allreduce(run *this)
{
    void *out = this->out;
    reduce_to_leader(this, out);
    if (leads(this))
        this->error =
            shmcoll_pmpi.Allreduce(MPI_IN_PLACE, out, this->count, this->plan->type->handle,
                                   this->args->op, this->nodes->leaders);
    bcast_in_node(this, out, SHMCOLL_NODE_LEADER);
}

#define BIT(operation) (UINT32_C(1) << SHMCOLL_##operation)

static const struct {
    void (*run)(run *this);
    shmcoll_operation_set needs; /* operations that must not be set to host */
} operations[SHMCOLL_MPI_BASIC_COUNT] = {
    [SHMCOLL_BARRIER] = {barrier, BIT(BARRIER)},
    [SHMCOLL_BCAST] = {bcast, BIT(BCAST)},
    [SHMCOLL_REDUCE] = {reduce, BIT(REDUCE) | BIT(BCAST)},
    [SHMCOLL_ALLREDUCE] = {allreduce, BIT(ALLREDUCE) | BIT(REDUCE) | BIT(BCAST)},
};

/* ---- Choosing the path ---- */

static bool goes_to_host(const run *this, shmcoll_mpi_reason *reason)
{
    const shmcoll_mpi_multi_node *nodes = this->nodes;
    const shmcoll_reduction *reduction = this->plan->collective.reduction;
    if (nodes->most_bytes == 0)
        *reason = SHMCOLL_MPI_MULTI_NODE;
    else if (nodes->set_to_host & operations[this->args->operation].needs)
        *reason = SHMCOLL_MPI_SETTING;
    else if (packed_bytes(this) > nodes->most_bytes)
        *reason = SHMCOLL_MPI_TOO_LONG;
    else if (reduction && reduction->ordered && !nodes->consecutive)
        *reason = SHMCOLL_MPI_ORDER;
    else if (reduction && this->plan->type->bounds.size > MOST_ELEMENT_BYTES)
        *reason = SHMCOLL_MPI_ELEMENT;
    else
        return false;
    return true;
}

int shmcoll_multi_node_run(shmcoll_mpi_comm *comm, const shmcoll_mpi_args *args,
                           const shmcoll_mpi_plan *plan)
{
    const shmcoll_operation operation = args->operation;
    shmcoll_mpi_multi_node *nodes = comm->multi_node;
    run this = {nodes,
                args,
                plan,
                (void *) args->out.buffer,
                nodes->ranks[comm->rank],
                .root = nodes->ranks[args->root]};
    shmcoll_mpi_reason reason;
    if (goes_to_host(&this, &reason))
        return shmcoll_mpi_comm_decline(comm, operation, reason);

    this.count = (int) args->out.count; /* SHMCOLL_MULTI_NODE is at most 1 GiB */
    operations[operation].run(&this);
    if (this.error == MPI_SUCCESS)
        return shmcoll_mpi_comm_finish_call(comm, operation, this.status, false);
    comm->counts.shm[operation]++;
    shmcoll_pmpi.Comm_call_errhandler(comm->handle, this.error);
    return this.error;
}
