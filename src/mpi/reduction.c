/* Reductions that the engine has no loop for, which the host applies through MPI_Reduce_local. */
#include "mpi/plan.h"

#include <limits.h>
#include <stdlib.h>

enum { ALIGNMENT = _Alignof(max_align_t), STACK_SCRATCH = 4096 /* bytes for each operand */ };

/* How many elements to unpack at a time: as many as fit on the stack. If not even one does, allow
 * twice its size, which holds many elements if they interleave, as the columns of a matrix do. */
static shmcoll_mpi_room plan_scratch(const shmcoll_mpi_bounds *bounds, MPI_Count count)
{
    MPI_Count one = shmcoll_mpi_room_for(bounds, 1).bytes + ALIGNMENT;
    MPI_Count spare = one <= STACK_SCRATCH ? STACK_SCRATCH - one : one;
    count = bounds->extent == 0 ? 1 : MIN(count, 1 + spare / llabs(bounds->extent));
    return shmcoll_mpi_room_for(bounds, count);
}

static int apply_in_scratch(const shmcoll_mpi_reduction *reduction, const char *left, char *right,
                            MPI_Count count, shmcoll_mpi_room plan, char *scratch)
{
    const shmcoll_mpi_type *type = reduction->type;
    const shmcoll_layout *layout = &type->packed;
    void *in = shmcoll_mpi_offset(scratch, plan.origin);
    void *inout = shmcoll_mpi_offset(in, plan.bytes);
    void *in_data = shmcoll_mpi_type_data(type, in);
    void *inout_data = shmcoll_mpi_type_data(type, inout);

    for (MPI_Count done = 0; done < count; done += plan.count) {
        size_t now = (size_t) MIN(plan.count, count - done);
        size_t at = (size_t) done * layout->element_bytes;
        if (layout->unpack(layout->context, in_data, 0, now, left + at) != 0 ||
            layout->unpack(layout->context, inout_data, 0, now, right + at) != 0 ||
            shmcoll_front_reduce_local(in, inout, (int) now, type->handle, reduction->op) != 0 ||
            layout->pack(layout->context, inout_data, 0, now, right + at) != 0)
            return -1;
    }
    return 0;
}

/* The engine's elements are packed, and the host wants them as the datatype lays them out. */
static int apply_unpacked(void *context, const void *left, void *right, size_t count)
{
    const shmcoll_mpi_reduction *reduction = context;
    shmcoll_mpi_room plan = plan_scratch(&reduction->type->bounds, MIN((MPI_Count) count, INT_MAX));

    _Alignas(ALIGNMENT) char stack[2 * STACK_SCRATCH];
    char *scratch = plan.bytes > STACK_SCRATCH ? calloc(2, (size_t) plan.bytes) : stack;
    if (!scratch)
        return -1;
    int failed = apply_in_scratch(reduction, left, right, (MPI_Count) count, plan, scratch);
    if (scratch != stack)
        free(scratch);
    return failed;
}

/* For a contiguous type, whose packed form is its own. */
static int apply_directly(void *context, const void *left, void *right, size_t count)
{
    const shmcoll_mpi_reduction *reduction = context;
    const shmcoll_mpi_type *type = reduction->type;
    for (MPI_Count done = 0; done < (MPI_Count) count; done += INT_MAX) {
        MPI_Count at = done * type->bounds.size - type->bounds.true_lb;
        int now = (int) MIN((MPI_Count) count - done, INT_MAX);
        if (shmcoll_front_reduce_local(shmcoll_mpi_offset(left, at), shmcoll_mpi_offset(right, at),
                                       now, type->handle, reduction->op) != 0)
            return -1;
    }
    return 0;
}

/* The fields of a packed element keep their alignment if it starts at a multiple of the largest
 * alignment that its size allows. */
static bool aligned_when_packed(const shmcoll_mpi_bounds *bounds)
{
    MPI_Count sizes = bounds->size | ALIGNMENT;
    return bounds->true_lb % (sizes & -sizes) == 0;
}

static void leave_to_host(shmcoll_mpi_reduction *reduction, MPI_Op op, bool commutes,
                          const shmcoll_mpi_type *type, MPI_Count count)
{
    bool direct = type->contiguous && aligned_when_packed(&type->bounds);
    *reduction = (shmcoll_mpi_reduction){
        .engine = {.apply = direct ? apply_directly : apply_unpacked,
                   .context = reduction,
                   .element_bytes = type->packed.element_bytes,
                   .ordered = !commutes},
        .layout = shmcoll_mpi_type_layout(type, count) ? &type->packed : NULL,
        .type = type,
        .op = op};
}

/* ---- Choosing ---- */

/* The engine's loops take 0 and 1 as the truth values; some Fortran compilers have others. The
 * host is asked only once a program uses LOGICAL, since a host without Fortran may abort. */
static bool fortran_true_is_one(void)
{
    enum { UNKNOWN, YES, NO };
    static shmcoll_word answer; /* every thread would store the same; orders nothing */

    if (shmcoll_load_relaxed(&answer) == UNKNOWN) {
        const int in[] = {1, 0};
        int inout[] = {0, 0};
        bool same = shmcoll_front_reduce_local(in, inout, 2, MPI_LOGICAL, MPI_LOR) == 0 &&
                    inout[0] == 1 && inout[1] == 0;
        shmcoll_store_relaxed(&answer, same ? YES : NO);
    }
    return shmcoll_load_relaxed(&answer) == YES;
}

bool shmcoll_mpi_reduction_init_user(shmcoll_mpi_reduction *reduction, MPI_Op op,
                                     const shmcoll_mpi_type *type, MPI_Count count)
{
    /* Asked on every call, because a freed handle comes back as another operation. */
    bool commutes = false;
    if (op == MPI_OP_NULL || op == MPI_REPLACE || op == MPI_NO_OP ||
        shmcoll_front_op_commutes(op, &commutes) != MPI_SUCCESS)
        return false;
    leave_to_host(reduction, op, commutes, type, count);
    return true;
}

bool shmcoll_mpi_reduction_init_rare(shmcoll_mpi_reduction *reduction, shmcoll_op op,
                                     const shmcoll_mpi_type *type, MPI_Count count)
{
    if (!(type->element.allowed >> op & 1))
        return false;
    if (type->element.has_loop >> op & 1 && fortran_true_is_one())
        shmcoll_mpi_reduction_init_loop(reduction, op, type);
    else
        leave_to_host(reduction, shmcoll_mpi_ops[op], true, type, count);
    return true;
}
