/* Packs and unpacks through a type map. Addresses are added as integers, because a buffer may be
 * MPI_BOTTOM. */
#include "mpi/typemap.h"

#include "kernel/copy.h"

/* Items in the user's buffer, and where each goes in the packed form. */
typedef struct {
    uintptr_t user, user_stride;
    char *packed;
    size_t packed_stride;
    size_t count;
} items;

SHMCOLL_INLINE void copy_runs_of(items runs, size_t bytes, bool packs)
{
    for (; runs.count;
         runs.count--, runs.user += runs.user_stride, runs.packed += runs.packed_stride)
        shmcoll_copy(packs ? runs.packed : (char *) runs.user,
                     packs ? (char *) runs.user : runs.packed, bytes);
}

/* The usual lengths get loops of their own, with no test inside. */
SHMCOLL_INLINE void copy_runs_one_way(items runs, size_t bytes, bool packs)
{
    switch (bytes) {
    case 4:
        copy_runs_of(runs, 4, packs);
        break;
    case 8:
        copy_runs_of(runs, 8, packs);
        break;
    case 16:
        copy_runs_of(runs, 16, packs);
        break;
    case 32:
        copy_runs_of(runs, 32, packs);
        break;
    default:
        copy_runs_of(runs, bytes, packs);
    }
}

static void copy_runs(const items *runs, size_t bytes, bool packs)
{
    if (packs)
        copy_runs_one_way(*runs, bytes, true);
    else
        copy_runs_one_way(*runs, bytes, false);
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the type is nested. */

static void copy_items(const shmcoll_mpi_series *series, items all, bool packs);

/* One series of each of several sequences. The longer of the two loops goes inside. */
static void copy_series_of_each(const shmcoll_mpi_series *series, items outer, bool packs)
{
    items inner = {0, (uintptr_t) series->stride, NULL, (size_t) series->item_bytes,
                   (size_t) series->count};
    uintptr_t user = outer.user + (uintptr_t) series->offset;
    char *packed = outer.packed + series->before;
    if (inner.count < outer.count) {
        const items longer = outer;
        outer = inner;
        inner = longer;
    }
    for (; outer.count; outer.count--, user += outer.user_stride, packed += outer.packed_stride) {
        inner.user = user;
        inner.packed = packed;
        copy_items(series, inner, packs);
    }
}

/* Whole items of the series. Sequences go in groups that stay in the nearest cache while each of
 * their series is copied. */
static void copy_items(const shmcoll_mpi_series *series, items all, bool packs)
{
    enum { GROUP_BYTES = 4096 };
    const shmcoll_mpi_sequence *sequence = series->item;
    if (!sequence) {
        copy_runs(&all, (size_t) series->item_bytes, packs);
        return;
    }
    const size_t most = MAX(GROUP_BYTES / all.packed_stride, 1);
    for (size_t left = all.count; left > 0; left -= all.count) {
        all.count = MIN(left, most);
        for (size_t i = 0; i < sequence->count; i++)
            copy_series_of_each(&sequence->series[i], all, packs);
        all.user += all.count * all.user_stride;
        all.packed += all.count * all.packed_stride;
    }
}

/* The series that holds this packed byte. */
static const shmcoll_mpi_series *series_at(const shmcoll_mpi_sequence *sequence, size_t byte)
{
    size_t low = 0;
    for (size_t high = sequence->count; high - low > 1;) {
        const size_t middle = low + (high - low) / 2;
        *((size_t) sequence->series[middle].before <= byte ? &low : &high) = middle;
    }
    return &sequence->series[low];
}

static void copy_range(const shmcoll_mpi_series *series, uintptr_t buffer, size_t first,
                       size_t bytes, char *packed, bool packs);

static void copy_part_of_item(const shmcoll_mpi_sequence *sequence, uintptr_t item, size_t first,
                              size_t bytes, char *packed, bool packs)
{
    if (!sequence) {
        copy_runs(&(items){item + first, 0, packed, 0, 1}, bytes, packs);
        return;
    }
    const shmcoll_mpi_series *series = series_at(sequence, first);
    for (first -= (size_t) series->before; bytes > 0; series++, first = 0) {
        const size_t now = MIN(bytes, (size_t) (series->count * series->item_bytes) - first);
        copy_range(series, item, first, now, packed, packs);
        packed += now;
        bytes -= now;
    }
}

/* The rest of one item, then whole items, then the start of one. */
static void copy_range(const shmcoll_mpi_series *series, uintptr_t buffer, size_t first,
                       size_t bytes, char *packed, bool packs)
{
    const size_t item_bytes = (size_t) series->item_bytes, stride = (size_t) series->stride;
    const size_t skip = first ? first % item_bytes : 0;
    uintptr_t item =
        buffer + (uintptr_t) series->offset + (first ? first / item_bytes * stride : 0);
    if (skip) {
        const size_t rest = MIN(item_bytes - skip, bytes);
        copy_part_of_item(series->item, item, skip, rest, packed, packs);
        item += stride;
        packed += rest;
        bytes -= rest;
    }
    const size_t whole = bytes == item_bytes ? 1 : bytes / item_bytes;
    copy_items(series, (items){item, stride, packed, item_bytes, whole}, packs);
    if (bytes > whole * item_bytes)
        copy_part_of_item(series->item, item + whole * stride, 0, bytes - whole * item_bytes,
                          packed + whole * item_bytes, packs);
}

/* NOLINTEND(misc-no-recursion) */

void shmcoll_mpi_series_pack(const shmcoll_mpi_series *series, const void *buffer, size_t first,
                             size_t bytes, void *packed)
{
    copy_range(series, (uintptr_t) buffer, first, bytes, packed, true);
}

void shmcoll_mpi_series_unpack(const shmcoll_mpi_series *series, void *buffer, size_t first,
                               size_t bytes, const void *packed)
{
    copy_range(series, (uintptr_t) buffer, first, bytes, (char *) packed, false);
}
