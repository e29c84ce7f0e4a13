/* Describes MPI's datatypes for the engine, and keeps the table of the predefined ones. */
#include "mpi/datatype.h"

#include <pthread.h>
#include <string.h>

/* ---- Layouts ---- */

static void *element_at(const shmcoll_mpi_type *type, const void *data, size_t index)
{
    return shmcoll_mpi_offset(data, (MPI_Count) index * type->bounds.extent);
}

static int pack_bytes(void *type, const void *data, size_t first, size_t count, void *packed)
{
    shmcoll_mpi_series_pack(&((const shmcoll_mpi_type *) type)->elements, data, first, count,
                            packed);
    return 0;
}

static int unpack_bytes(void *type, void *data, size_t first, size_t count, const void *packed)
{
    shmcoll_mpi_series_unpack(&((const shmcoll_mpi_type *) type)->elements, data, first, count,
                              packed);
    return 0;
}

static int pack_elements(void *type, const void *data, size_t first, size_t count, void *packed)
{
    const size_t size = ((const shmcoll_mpi_type *) type)->packed.element_bytes;
    return pack_bytes(type, data, first * size, count * size, packed);
}

static int unpack_elements(void *type, void *data, size_t first, size_t count, const void *packed)
{
    const size_t size = ((const shmcoll_mpi_type *) type)->packed.element_bytes;
    return unpack_bytes(type, data, first * size, count * size, packed);
}

/* An array of values, each followed at some distance by an int. */
typedef struct {
    size_t stride;
    size_t index_at;
} pair_array;

static pair_array pairs_as_structs(const shmcoll_mpi_type *type)
{
    return (pair_array){(size_t) type->bounds.extent,
                        (size_t) type->bounds.true_extent - sizeof(int)};
}

static pair_array pairs_as_packed(const shmcoll_mpi_type *type)
{
    return (pair_array){(size_t) type->bounds.size, (size_t) type->bounds.size - sizeof(int)};
}

/* Leaves the padding alone: the user may keep something else there. */
static int copy_pairs(const shmcoll_mpi_type *type, size_t count, char *to, pair_array to_array,
                      const char *from, pair_array from_array)
{
    size_t value_bytes = (size_t) type->bounds.size - sizeof(int);
    for (size_t i = 0; i < count; i++, to += to_array.stride, from += from_array.stride) {
        /* The usual size gets a move instead of a call. */
        if (value_bytes == sizeof(double))
            memcpy(to, from, sizeof(double));
        else
            memcpy(to, from, value_bytes);
        memcpy(to + to_array.index_at, from + from_array.index_at, sizeof(int));
    }
    return 0;
}

static int pack_pairs(void *type, const void *data, size_t first, size_t count, void *packed)
{
    return copy_pairs(type, count, packed, pairs_as_packed(type), element_at(type, data, first),
                      pairs_as_structs(type));
}

static int unpack_pairs(void *type, void *data, size_t first, size_t count, const void *packed)
{
    return copy_pairs(type, count, element_at(type, data, first), pairs_as_structs(type), packed,
                      pairs_as_packed(type));
}

static int read_structs(void *type, const void *data, size_t first, size_t count, void *structs)
{
    return copy_pairs(type, count, structs, pairs_as_structs(type), element_at(type, data, first),
                      pairs_as_structs(type));
}

static int write_structs(void *type, void *data, size_t first, size_t count, const void *structs)
{
    return copy_pairs(type, count, element_at(type, data, first), pairs_as_structs(type), structs,
                      pairs_as_structs(type));
}

/* ---- Scratch space ---- */

/* A user's function may assign whole C structs, and so touch the padding around the data. */
static MPI_Count padding(MPI_Count gap)
{
    enum { MOST_PADDING = 256 };
    return MIN(MAX(gap, 0), MOST_PADDING);
}

shmcoll_mpi_room shmcoll_mpi_room_for(const shmcoll_mpi_bounds *bounds, MPI_Count count)
{
    const MPI_Count alignment = _Alignof(max_align_t);
    MPI_Count true_ub = bounds->true_lb + bounds->true_extent;
    MPI_Count low = bounds->true_lb - padding(bounds->true_lb - bounds->lb);
    MPI_Count high = true_ub + padding(bounds->lb + bounds->extent - true_ub);

    MPI_Count last = (count - 1) * bounds->extent;
    low = (low + (last < 0 ? last : 0)) & -alignment;
    high = (high + (last > 0 ? last : 0) + alignment - 1) & -alignment;
    return (shmcoll_mpi_room){.count = count, .bytes = high - low, .origin = -low};
}

/* ---- Describing a type ---- */

/* With no `map`, an element is a run or a pair. */
static void fill(shmcoll_mpi_type *type, MPI_Datatype handle, const shmcoll_mpi_bounds *bounds,
                 shmcoll_mpi_family family, shmcoll_mpi_typemap *map)
{
    const bool run = !map && (bounds->size == 0 || bounds->size == bounds->true_extent);
    *type = (shmcoll_mpi_type){
        .handle = handle,
        .run = run,
        .contiguous = bounds->size == 0 || (run && bounds->extent == bounds->size),
        .element = shmcoll_mpi_element_of(family, bounds->size),
        .bounds = *bounds,
        .map = map,
        .elements = {map ? -bounds->true_lb : 0, bounds->extent, 1, bounds->size,
                     map ? map->element : NULL, 0},
        .packed = {(size_t) bounds->size, type, pack_elements, unpack_elements},
        .bytes = {1, type, pack_bytes, unpack_bytes}};

    if (family == SHMCOLL_MPI_INTEGER_AND_INT || family == SHMCOLL_MPI_REAL_AND_INT) {
        type->bytes = type->packed =
            (shmcoll_layout){(size_t) bounds->size, type, pack_pairs, unpack_pairs};
        type->structs =
            (shmcoll_layout){(size_t) bounds->extent, type, read_structs, write_structs};
    }
}

/* A type's cached word is the address of its type map. A run needs none, and has this bit, with its
 * family above it. */
enum { RUN = 1 };

/* 0 if out of memory. */
static uintptr_t examine(MPI_Datatype handle, const shmcoll_mpi_bounds *bounds)
{
    shmcoll_mpi_typemap *map = shmcoll_mpi_typemap_create(handle);
    if (!map || !shmcoll_mpi_typemap_is_run(map) ||
        (bounds->size && bounds->size != bounds->true_extent))
        return (uintptr_t) map;
    shmcoll_mpi_typemap_release(map);
    return (uintptr_t) shmcoll_mpi_family_of(handle) << 1 | RUN;
}

/* Counts the types that were freed. It orders nothing: a thread that is given a handle which the
 * host has used again has learnt of the free by the same way. */
static shmcoll_word forgotten;

void shmcoll_mpi_type_forget(uintptr_t cached)
{
    shmcoll_fetch_add(&forgotten, 1);
    if (!(cached & RUN))
        shmcoll_mpi_typemap_release((shmcoll_mpi_typemap *) cached);
}

static uintptr_t cached_word(MPI_Datatype handle, const shmcoll_mpi_bounds *bounds)
{
    /* So that no thread replaces a map that another is using. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    uintptr_t cached = shmcoll_front_type_cache_get(handle);
    if (cached)
        return cached;
    const uintptr_t made = examine(handle, bounds);
    pthread_mutex_lock(&lock);
    if (!(cached = shmcoll_front_type_cache_get(handle)) && made &&
        shmcoll_front_type_cache_set(handle, made))
        cached = made;
    pthread_mutex_unlock(&lock);
    if (cached != made)
        shmcoll_mpi_type_forget(made);
    return cached;
}

const shmcoll_mpi_type *shmcoll_mpi_type_describe(MPI_Datatype handle, shmcoll_mpi_type *room,
                                                  bool *lacking)
{
    /* Asking the host costs as much as a short call, so each thread remembers some answers. */
    enum { SLOT_BITS = 2 };
    static _Thread_local struct {
        MPI_Datatype handle;
        uint32_t forgotten;
        uintptr_t cached; /* 0 if the slot is empty */
        shmcoll_mpi_bounds bounds;
    } slots[1 << SLOT_BITS];
    __typeof__(*slots) *known = &slots[shmcoll_mpi_hash(SHMCOLL_MPI_KEY(handle), SLOT_BITS)];
    const uint32_t now = shmcoll_load_relaxed(&forgotten);

    if (!known->cached || known->handle != handle || known->forgotten != now) {
        if (!shmcoll_front_type_usable(handle))
            return NULL;
        const shmcoll_mpi_bounds bounds = shmcoll_front_type_bounds(handle);
        if (bounds.size < 0)
            return NULL;
        *known = (__typeof__(*slots)){handle, now, cached_word(handle, &bounds), bounds};
        *lacking |= !known->cached;
    }
    if (!known->cached)
        return NULL;
    if (known->cached & RUN)
        fill(room, handle, &known->bounds, (shmcoll_mpi_family) (known->cached >> 1), NULL);
    else
        fill(room, handle, &known->bounds, SHMCOLL_MPI_OPAQUE,
             (shmcoll_mpi_typemap *) known->cached);
    return room;
}

/* ---- The predefined types ---- */

enum {
#define TYPE(handle, family) POSITION_OF_##handle,
#include "mpi/types.def"
#undef TYPE
    NAMED_COUNT
};
_Static_assert(4 * NAMED_COUNT <= SHMCOLL_MPI_TYPE_SLOTS, "most look-ups should take one probe");

const shmcoll_mpi_type *shmcoll_mpi_predefined[SHMCOLL_MPI_TYPE_SLOTS];
MPI_Op shmcoll_mpi_ops[SHMCOLL_MPI_OP_COUNT];

/* The tables are filled at run time, because the handles are not constants in every ABI. */
void shmcoll_mpi_types_init(void)
{
    static shmcoll_mpi_type described[NAMED_COUNT];
    const struct {
        MPI_Datatype handle;
        shmcoll_mpi_family family;
    } named[NAMED_COUNT] = {
#define TYPE(handle, family) {handle, SHMCOLL_MPI_##family},
#include "mpi/types.def" /* NOLINT(readability-duplicate-include) */
#undef TYPE
    };
    const MPI_Op ops[SHMCOLL_MPI_OP_COUNT] = {
        [SHMCOLL_SUM] = MPI_SUM,   [SHMCOLL_PROD] = MPI_PROD,     [SHMCOLL_MIN] = MPI_MIN,
        [SHMCOLL_MAX] = MPI_MAX,   [SHMCOLL_LAND] = MPI_LAND,     [SHMCOLL_LOR] = MPI_LOR,
        [SHMCOLL_LXOR] = MPI_LXOR, [SHMCOLL_BAND] = MPI_BAND,     [SHMCOLL_BOR] = MPI_BOR,
        [SHMCOLL_BXOR] = MPI_BXOR, [SHMCOLL_MINLOC] = MPI_MINLOC, [SHMCOLL_MAXLOC] = MPI_MAXLOC};

    memcpy(shmcoll_mpi_ops, ops, sizeof ops);
    for (size_t i = 0; i < NAMED_COUNT; i++) {
        const shmcoll_mpi_type **slot = shmcoll_mpi_type_slot(named[i].handle);
        /* Two names may share a handle, and a host may lack an optional type. */
        if (*slot || !shmcoll_front_type_usable(named[i].handle))
            continue;
        shmcoll_mpi_bounds bounds = shmcoll_front_type_bounds(named[i].handle);
        if (bounds.size <= 0)
            continue;
        fill(&described[i], named[i].handle, &bounds, named[i].family, NULL);
        *slot = &described[i];
    }
}
