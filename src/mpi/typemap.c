/* Makes a type map from the arguments of a type's constructors. Each member type is read once,
 * however often it occurs. Runs that adjoin are joined, and items at equal distances become one
 * series, so most types come out as one or two loops. */
#include "mpi/typemap.h"

#include <search.h>
#include <stdlib.h>

/* A type that has been read. Its contents are kept to the end, so that no handle is used twice. */
typedef struct {
    MPI_Datatype handle;
    const shmcoll_mpi_sequence *sequence;
    MPI_Count extent;
    shmcoll_mpi_contents contents;
} member;

typedef struct {
    shmcoll_mpi_typemap *map;
    void *members; /* a tree for tsearch */
    bool failed;
    /* After a failure, these stand in for what could not be made. */
    shmcoll_mpi_sequence no_sequence;
    member no_member;
} reader;

/* ---- Sequences ---- */

static shmcoll_mpi_sequence *new_sequence(reader *read)
{
    shmcoll_mpi_sequence *made = calloc(1, sizeof *made);
    read->failed |= !made;
    if (!made)
        return &read->no_sequence;
    made->next = read->map->all;
    return read->map->all = made;
}

/* Makes one series of two nested ones, where that can be done. */
static shmcoll_mpi_series flatten(shmcoll_mpi_series outer)
{
    const shmcoll_mpi_series *inner =
        outer.item && outer.item->count == 1 ? outer.item->series : NULL;
    if (inner &&
        (inner->count == 1 || outer.count == 1 || outer.stride == inner->count * inner->stride))
        outer = (shmcoll_mpi_series){outer.offset + inner->offset,
                                     inner->count == 1 ? outer.stride : inner->stride,
                                     outer.count * inner->count,
                                     inner->item_bytes,
                                     inner->item,
                                     0};
    if (!outer.item && outer.stride == outer.item_bytes) {
        outer.item_bytes *= outer.count;
        outer.count = 1;
    }
    return outer;
}

static bool extend(shmcoll_mpi_series *last, const shmcoll_mpi_series *next)
{
    const MPI_Count distance = next->offset - last->offset;
    if (next->count != 1 || next->item != last->item)
        return false;
    if (!last->item && last->count == 1 && distance == last->item_bytes) {
        last->item_bytes += next->item_bytes;
        return true;
    }
    if (next->item_bytes != last->item_bytes ||
        (last->count > 1 && distance != last->count * last->stride))
        return false;
    if (last->count++ == 1)
        last->stride = distance;
    return true;
}

static void append(reader *read, shmcoll_mpi_sequence *to, shmcoll_mpi_series series)
{
    if (read->failed || series.count <= 0 || series.item_bytes == 0)
        return;
    series = flatten(series);
    series.before = to->bytes;
    to->bytes += series.count * series.item_bytes;
    if (to->count > 0 && extend(&to->series[to->count - 1], &series))
        return;
    if (to->count == to->capacity) {
        shmcoll_mpi_series *longer = reallocarray(to->series, 2 * to->capacity + 1, sizeof *longer);
        read->failed = !longer;
        if (!longer)
            return;
        to->series = longer;
        to->capacity = 2 * to->capacity + 1;
    }
    to->series[to->count++] = series;
}

static void repeat(reader *read, shmcoll_mpi_sequence *to, MPI_Count offset, MPI_Count count,
                   MPI_Count stride, const shmcoll_mpi_sequence *item)
{
    append(read, to, (shmcoll_mpi_series){offset, stride, count, item->bytes, item, 0});
}

static const shmcoll_mpi_sequence *repeated(reader *read, MPI_Count offset, MPI_Count count,
                                            MPI_Count stride, const shmcoll_mpi_sequence *item)
{
    shmcoll_mpi_sequence *made = new_sequence(read);
    repeat(read, made, offset, count, stride, item);
    return made;
}

/* ---- Arrays ---- */

static const shmcoll_mpi_sequence *read_subarray(reader *read, const shmcoll_mpi_contents *contents,
                                                 const member *of)
{
    const MPI_Count dimensions = contents->numbers[0];
    const MPI_Count *sizes = &contents->numbers[contents->large ? 2 : 1];
    const MPI_Count *lengths = sizes + dimensions, *starts = lengths + dimensions;
    const MPI_Count order = contents->large ? contents->numbers[1] : starts[dimensions];

    const shmcoll_mpi_sequence *inner = of->sequence;
    for (MPI_Count level = 0, stride = of->extent; level < dimensions; level++) {
        const MPI_Count i = order == MPI_ORDER_C ? dimensions - 1 - level : level;
        inner = repeated(read, starts[i] * stride, lengths[i], stride, inner);
        stride *= sizes[i];
    }
    return inner;
}

/* One dimension of `size` items, dealt in blocks to `ranks`: those of number `rank`. */
static const shmcoll_mpi_sequence *deal(reader *read, const shmcoll_mpi_sequence *item,
                                        MPI_Count stride, MPI_Count size, MPI_Count block,
                                        MPI_Count ranks, MPI_Count rank)
{
    const MPI_Count first = rank * block, period = ranks * block;
    const MPI_Count whole = size < first + block ? 0 : (size - first - block) / period + 1;
    const MPI_Count rest_at = first + whole * period;
    shmcoll_mpi_sequence *dealt = new_sequence(read);
    repeat(read, dealt, first * stride, whole, period * stride,
           repeated(read, 0, block, stride, item));
    repeat(read, dealt, rest_at * stride, size - rest_at, stride, item);
    return dealt;
}

static const shmcoll_mpi_sequence *read_darray(reader *read, const shmcoll_mpi_contents *contents,
                                               const member *of)
{
    const MPI_Count rank = contents->numbers[1], dimensions = contents->numbers[2];
    const MPI_Count *ways = &contents->numbers[contents->large ? 3 : 3 + dimensions];
    const MPI_Count *blocks = ways + dimensions, *grid = blocks + dimensions;
    const MPI_Count *sizes = contents->large ? grid + dimensions + 1 : &contents->numbers[3];

    const shmcoll_mpi_sequence *inner = of->sequence;
    for (MPI_Count level = 0, stride = of->extent; level < dimensions; level++) {
        const MPI_Count i = grid[dimensions] == MPI_ORDER_C ? dimensions - 1 - level : level;
        /* The grid of ranks is in row-major order, whatever the array's. */
        MPI_Count place = rank;
        for (MPI_Count later = i + 1; later < dimensions; later++)
            place /= grid[later];
        const MPI_Count usual = ways[i] == MPI_DISTRIBUTE_CYCLIC ? 1 : howmany(sizes[i], grid[i]);
        const bool given = ways[i] != MPI_DISTRIBUTE_NONE && blocks[i] != MPI_DISTRIBUTE_DFLT_DARG;
        inner = deal(read, inner, stride, sizes[i], MAX(given ? blocks[i] : usual, 1), grid[i],
                     place % grid[i]);
        stride *= sizes[i];
    }
    return inner;
}

/* ---- Any type ---- */

/* NOLINTBEGIN(misc-no-recursion): as deep as the type is nested. */

static const member *read_member(reader *read, MPI_Datatype handle);

/* For the constructors that take a count, block lengths and displacements. */
static const shmcoll_mpi_sequence *read_blocks(reader *read, const shmcoll_mpi_contents *contents,
                                               int combiner, const member *of)
{
    const bool one_length =
        combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
    const bool in_extents =
        combiner == MPI_COMBINER_INDEXED || combiner == MPI_COMBINER_INDEXED_BLOCK;
    const MPI_Count count = contents->numbers[0], *lengths = &contents->numbers[1];
    const MPI_Count *displacements = &lengths[one_length ? 1 : count];

    shmcoll_mpi_sequence *blocks = new_sequence(read);
    for (MPI_Count i = 0; i < count; i++) {
        if (combiner == MPI_COMBINER_STRUCT && contents->types[i] != of->handle)
            of = read_member(read, contents->types[i]);
        repeat(read, blocks, displacements[i] * (in_extents ? of->extent : 1),
               lengths[one_length ? 0 : i], of->extent, of->sequence);
    }
    return blocks;
}

/* NULL for a combiner that is not known. */
static const shmcoll_mpi_sequence *read_contents(reader *read, const shmcoll_mpi_contents *contents,
                                                 int combiner)
{
    const member *of = read_member(read, contents->types[0]);
    const MPI_Count *numbers = contents->numbers;
    switch (combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
        return of->sequence;
    case MPI_COMBINER_CONTIGUOUS:
        return repeated(read, 0, numbers[0], of->extent, of->sequence);
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR:
        return repeated(read, 0, numbers[0],
                        numbers[2] * (combiner == MPI_COMBINER_VECTOR ? of->extent : 1),
                        repeated(read, 0, numbers[1], of->extent, of->sequence));
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK:
    case MPI_COMBINER_STRUCT:
        return read_blocks(read, contents, combiner, of);
    case MPI_COMBINER_SUBARRAY:
        return read_subarray(read, contents, of);
    case MPI_COMBINER_DARRAY:
        return read_darray(read, contents, of);
    default:
        return NULL;
    }
}

/* For a type whose constructor is not known. */
static const shmcoll_mpi_sequence *read_runs(reader *read, MPI_Datatype handle,
                                             const shmcoll_mpi_bounds *bounds)
{
    shmcoll_mpi_sequence *made = new_sequence(read);
    size_t count = 0;
    struct iovec *runs = bounds->size > 0 ? shmcoll_front_type_runs(handle, &count) : NULL;
    for (size_t i = 0; runs && i < count; i++)
        append(read, made,
               (shmcoll_mpi_series){(MPI_Count) (intptr_t) runs[i].iov_base, 0, 1,
                                    (MPI_Count) runs[i].iov_len, NULL, 0});
    free(runs);
    return made;
}

static int compare_members(const void *one, const void *other)
{
    const uintptr_t left = (uintptr_t) ((const member *) one)->handle,
                    right = (uintptr_t) ((const member *) other)->handle;
    return (left > right) - (left < right);
}

static const member *read_member(reader *read, MPI_Datatype handle)
{
    member *const *known = tfind(&(member){.handle = handle}, &read->members, compare_members);
    if (known)
        return *known;
    member *made = read->failed ? NULL : calloc(1, sizeof *made);
    if (made)
        made->handle = handle;
    if (!made || !tsearch(made, &read->members, compare_members)) {
        free(made);
        read->failed = true;
        return &read->no_member;
    }

    const shmcoll_mpi_bounds bounds = shmcoll_front_type_bounds(handle);
    const int combiner = shmcoll_front_type_combiner(handle);
    made->extent = bounds.extent;
    if (bounds.size > 0 && !shmcoll_mpi_combiner_predefined(combiner)) {
        if (shmcoll_front_contents_get(handle, &made->contents))
            made->sequence = read_contents(read, &made->contents, combiner);
        else
            read->failed = true;
    }
    if (!made->sequence)
        made->sequence = read_runs(read, handle, &bounds);
    read->failed |= made->sequence->bytes != bounds.size;
    return made;
}

/* NOLINTEND(misc-no-recursion) */

static void free_member(void *gone)
{
    shmcoll_mpi_contents *contents = &((member *) gone)->contents;
    if (contents->numbers)
        shmcoll_front_contents_release(contents);
    free(gone);
}

shmcoll_mpi_typemap *shmcoll_mpi_typemap_create(MPI_Datatype type)
{
    reader read = {.map = calloc(1, sizeof *read.map), .no_member.sequence = &read.no_sequence};
    if (!read.map)
        return NULL;
    shmcoll_store_relaxed(&read.map->references, 1); /* no other thread knows it yet */
    read.map->element = read_member(&read, type)->sequence;
    while (read.members) {
        void *first = *(void **) read.members;
        tdelete(first, &read.members, compare_members);
        free_member(first);
    }
    if (!read.failed)
        return read.map;
    shmcoll_mpi_typemap_release(read.map);
    return NULL;
}

void shmcoll_mpi_typemap_release(shmcoll_mpi_typemap *map)
{
    /* Pairs with the other threads' subtractions: the last one sees all that they did before. */
    if (!map || shmcoll_fetch_add(&map->references, -1) != 1)
        return;
    for (shmcoll_mpi_sequence *next; map->all; map->all = next) {
        next = map->all->next;
        free(map->all->series);
        free(map->all);
    }
    free(map);
}

bool shmcoll_mpi_typemap_is_run(const shmcoll_mpi_typemap *map)
{
    const shmcoll_mpi_series *only = map->element->count == 1 ? map->element->series : NULL;
    return map->element->count == 0 || (only && !only->item && only->count == 1);
}
