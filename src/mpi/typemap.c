/* Finds out whether an element of a derived type is one ascending run of bytes.
 *
 * A type whose size is its true extent has no holes, but may still visit its bytes out of order.
 * It is a run if each of its blocks is one, and begins where the block before it ended. When in
 * doubt the answer is no, which costs only speed. */
#include "mpi/datatype.h"

/* A type's cached word has these flags, and the family above them. */
enum { KNOWN = 1, RUN = 2, FAMILY_SHIFT = 2 };

typedef struct {
    MPI_Datatype type;
    shmcoll_mpi_bounds bounds;
    bool run;
} member;

static member member_of(MPI_Datatype type)
{
    member made = {.type = type, .bounds = shmcoll_front_type_bounds(type)};
    made.run = shmcoll_mpi_typemap_of(type, &made.bounds).run;
    return made;
}

static bool block_is_run(const member *of, MPI_Count length)
{
    return of->run && (length == 1 || of->bounds.extent == of->bounds.size);
}

/* For the constructors that take a count, block lengths and displacements. */
static bool blocks_adjoin(const shmcoll_mpi_contents *contents, int combiner, member of)
{
    bool one_length =
        combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
    bool in_extents = combiner == MPI_COMBINER_INDEXED || combiner == MPI_COMBINER_INDEXED_BLOCK;
    MPI_Count count = contents->numbers[0];
    const MPI_Count *lengths = &contents->numbers[1];
    const MPI_Count *displacements = &lengths[one_length ? 1 : count];

    bool begun = false;
    MPI_Count end = 0;
    for (MPI_Count i = 0; i < count; i++) {
        if (combiner == MPI_COMBINER_STRUCT && contents->types[i] != of.type)
            of = member_of(contents->types[i]);
        MPI_Count length = lengths[one_length ? 0 : i];
        if (length == 0 || of.bounds.size == 0)
            continue;
        MPI_Count start =
            displacements[i] * (in_extents ? of.bounds.extent : 1) + of.bounds.true_lb;
        if (!block_is_run(&of, length) || (begun && start != end))
            return false;
        begun = true;
        end = start + length * of.bounds.size;
    }
    return true;
}

static bool strides_adjoin(const shmcoll_mpi_contents *contents, const member *of, MPI_Count unit)
{
    MPI_Count count = contents->numbers[0];
    MPI_Count length = contents->numbers[1];
    MPI_Count stride = contents->numbers[2];
    return block_is_run(of, length) && (count == 1 || stride * unit == length * of->bounds.size);
}

static bool contents_are_run(const shmcoll_mpi_contents *contents, int combiner, MPI_Count size)
{
    member of = member_of(contents->types[0]);
    switch (combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
    case MPI_COMBINER_CONTIGUOUS:
    case MPI_COMBINER_SUBARRAY:
    case MPI_COMBINER_DARRAY:
        /* These take an array's elements in order, and skip none since the type has no holes. */
        return block_is_run(&of, size / of.bounds.size);
    case MPI_COMBINER_VECTOR:
        return strides_adjoin(contents, &of, of.bounds.extent);
    case MPI_COMBINER_HVECTOR:
        return strides_adjoin(contents, &of, 1);
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK:
    case MPI_COMBINER_STRUCT:
        return blocks_adjoin(contents, combiner, of);
    default:
        return false;
    }
}

static bool is_run(MPI_Datatype type, const shmcoll_mpi_bounds *bounds)
{
    if (bounds->size == 0)
        return true;
    if (bounds->size != bounds->true_extent)
        return false;
    int combiner = shmcoll_front_type_combiner(type);
    if (shmcoll_mpi_combiner_predefined(combiner))
        return true;

    shmcoll_mpi_contents contents;
    if (!shmcoll_front_contents_get(type, &contents))
        return false;
    bool run = contents.type_count > 0 && contents_are_run(&contents, combiner, bounds->size);
    shmcoll_front_contents_release(&contents);
    return run;
}

shmcoll_mpi_typemap shmcoll_mpi_typemap_of(MPI_Datatype type, const shmcoll_mpi_bounds *bounds)
{
    uintptr_t cached = shmcoll_front_type_cache_get(type);
    if (cached == 0) {
        cached = (uintptr_t) shmcoll_mpi_family_of(type) << FAMILY_SHIFT | KNOWN;
        if (is_run(type, bounds))
            cached |= RUN;
        shmcoll_front_type_cache_set(type, cached);
    }
    return (shmcoll_mpi_typemap){.run = (cached & RUN) != 0,
                                 .family = (shmcoll_mpi_family) (cached >> FAMILY_SHIFT)};
}
