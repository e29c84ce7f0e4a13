/* The datatype and operation functions of mpi/front.h, made of calls to the host. */
#include "mpi/preload/backend.h"

#include <limits.h>
#include <stdlib.h>

/* ---- Queries ---- */

static int cache_keyval = MPI_KEYVAL_INVALID;

/* Open MPI's predefined callbacks are functions of its library, which we are not linked to. */
static int copy_nothing(MPI_Datatype type, int key, void *extra, void *value, void *copy, int *kept)
{
    (void) type, (void) key, (void) extra, (void) value, (void) copy;
    *kept = 0;
    return MPI_SUCCESS;
}

static int delete_nothing(MPI_Datatype type, int key, void *value, void *extra)
{
    (void) type, (void) key, (void) value, (void) extra;
    return MPI_SUCCESS;
}

void shmcoll_types_create_keyval(void)
{
    shmcoll_pmpi.Type_create_keyval(copy_nothing, delete_nothing, &cache_keyval, NULL);
}

uintptr_t shmcoll_front_type_cache_get(MPI_Datatype type)
{
    void *cached = NULL;
    int found = 0;
    shmcoll_pmpi.Type_get_attr(type, cache_keyval, &cached, &found);
    return found ? (uintptr_t) cached : 0;
}

void shmcoll_front_type_cache_set(MPI_Datatype type, uintptr_t cached)
{
    shmcoll_pmpi.Type_set_attr(type, cache_keyval, (void *) cached);
}

bool shmcoll_front_type_usable(MPI_Datatype type)
{
    /* MPI cannot be asked whether a type is committed, but it packs only those that are. */
    char in = 0;
    char out = 0;
    int position = 0;
    return type != MPI_DATATYPE_NULL &&
           shmcoll_pmpi.Pack(&in, 0, type, &out, 1, &position, shmcoll_self_comm()) == MPI_SUCCESS;
}

shmcoll_mpi_bounds shmcoll_front_type_bounds(MPI_Datatype type)
{
    shmcoll_mpi_bounds bounds = {0};
    shmcoll_pmpi.Type_size_x(type, &bounds.size);
    shmcoll_pmpi.Type_get_extent_x(type, &bounds.lb, &bounds.extent);
    shmcoll_pmpi.Type_get_true_extent_x(type, &bounds.true_lb, &bounds.true_extent);
    return bounds;
}

void shmcoll_front_type_name(MPI_Datatype type, char name[MPI_MAX_OBJECT_NAME])
{
    int length = 0;
    shmcoll_pmpi.Type_get_name(type, name, &length);
}

/* The host keeps a type, and its handle, for as long as another is made of it. A duplicate would
 * do too, but would run the program's attribute callbacks. */
int shmcoll_front_type_retain(MPI_Datatype type, MPI_Datatype *reference)
{
    return shmcoll_pmpi.Type_contiguous(1, type, reference);
}

void shmcoll_front_type_release(MPI_Datatype reference)
{
    shmcoll_pmpi.Type_free(&reference);
}

/* ---- Contents ---- */

typedef struct {
    MPI_Count integers;
    MPI_Count addresses;
    MPI_Count counts;
    MPI_Count types;
    int combiner;
} envelope;

/* Where the _c forms exist, the others refuse a type that was made with one. */
static envelope envelope_of(MPI_Datatype type)
{
    envelope found = {.combiner = MPI_COMBINER_NAMED};
    if (shmcoll_pmpi.Type_get_envelope_c) {
        shmcoll_pmpi.Type_get_envelope_c(type, &found.integers, &found.addresses, &found.counts,
                                         &found.types, &found.combiner);
        return found;
    }
    int integers = 0;
    int addresses = 0;
    int types = 0;
    shmcoll_pmpi.Type_get_envelope(type, &integers, &addresses, &types, &found.combiner);
    return (envelope){integers, addresses, 0, types, found.combiner};
}

int shmcoll_front_type_combiner(MPI_Datatype type)
{
    return envelope_of(type).combiner;
}

static bool read_contents(MPI_Datatype type, const envelope *sizes, int *integers,
                          MPI_Aint *addresses, shmcoll_mpi_contents *contents)
{
    MPI_Count *counts = contents->numbers + sizes->integers + sizes->addresses;
    int error = shmcoll_pmpi.Type_get_contents_c
                    ? shmcoll_pmpi.Type_get_contents_c(type, sizes->integers, sizes->addresses,
                                                       sizes->counts, sizes->types, integers,
                                                       addresses, counts, contents->types)
                    : shmcoll_pmpi.Type_get_contents(type, (int) sizes->integers,
                                                     (int) sizes->addresses, (int) sizes->types,
                                                     integers, addresses, contents->types);
    if (error != MPI_SUCCESS)
        return false;
    for (MPI_Count i = 0; i < sizes->integers; i++)
        contents->numbers[i] = integers[i];
    for (MPI_Count i = 0; i < sizes->addresses; i++)
        contents->numbers[sizes->integers + i] = addresses[i];
    contents->type_count = sizes->types;
    return true;
}

/* Never empty, so that NULL means failure. */
static void *new_array(MPI_Count length, size_t element_bytes)
{
    return calloc((size_t) length + 1, element_bytes);
}

bool shmcoll_front_contents_get(MPI_Datatype type, shmcoll_mpi_contents *contents)
{
    envelope sizes = envelope_of(type);
    int *integers = new_array(sizes.integers, sizeof(int));
    MPI_Aint *addresses = new_array(sizes.addresses, sizeof(MPI_Aint));
    *contents = (shmcoll_mpi_contents){
        .numbers = new_array(sizes.integers + sizes.addresses + sizes.counts, sizeof(MPI_Count)),
        .types = new_array(sizes.types, sizeof(MPI_Datatype))};

    bool read = integers && addresses && contents->numbers && contents->types &&
                read_contents(type, &sizes, integers, addresses, contents);
    free(integers);
    free(addresses);
    if (!read) {
        free(contents->numbers);
        free(contents->types);
    }
    return read;
}

void shmcoll_front_contents_release(shmcoll_mpi_contents *contents)
{
    for (MPI_Count i = 0; i < contents->type_count; i++)
        if (!shmcoll_mpi_combiner_predefined(shmcoll_front_type_combiner(contents->types[i])))
            shmcoll_pmpi.Type_free(&contents->types[i]);
    free(contents->numbers);
    free(contents->types);
}

/* ---- Packing ---- */

/* A committed type for `count` of `old`, which may be more than an int holds. */
static int make_array_type(size_t count, MPI_Datatype old, MPI_Datatype *array)
{
    enum { BLOCK = 1 << 30 };
    MPI_Datatype types[] = {MPI_DATATYPE_NULL, old};
    int error = shmcoll_pmpi.Type_contiguous(count < BLOCK ? 0 : BLOCK, old, &types[0]);
    if (error != MPI_SUCCESS)
        return error;
    int lengths[] = {(int) (count / BLOCK), (int) (count % BLOCK)};
    MPI_Count extent = shmcoll_front_type_bounds(old).extent;
    MPI_Aint displacements[] = {0, (MPI_Aint) ((MPI_Count) (count - count % BLOCK) * extent)};
    error = shmcoll_pmpi.Type_create_struct(2, lengths, displacements, types, array);
    shmcoll_pmpi.Type_free(&types[0]);
    return error == MPI_SUCCESS ? shmcoll_pmpi.Type_commit(array) : error;
}

/* MPI_Pack counts bytes in an int, and some hosts refuse it MPI_BOTTOM. A message to oneself has
 * neither limit. */
static int copy_by_message(const void *from, size_t from_count, MPI_Datatype from_type, void *to,
                           size_t to_count, MPI_Datatype to_type)
{
    MPI_Datatype sent = MPI_DATATYPE_NULL;
    MPI_Datatype received = MPI_DATATYPE_NULL;
    int tag = shmcoll_self_tag();
    int error = make_array_type(from_count, from_type, &sent);
    if (error == MPI_SUCCESS)
        error = make_array_type(to_count, to_type, &received);
    if (error == MPI_SUCCESS)
        error = shmcoll_pmpi.Sendrecv(from, 1, sent, 0, tag, to, 1, received, 0, tag,
                                      shmcoll_self_comm(), MPI_STATUS_IGNORE);
    if (sent != MPI_DATATYPE_NULL)
        shmcoll_pmpi.Type_free(&sent);
    if (received != MPI_DATATYPE_NULL)
        shmcoll_pmpi.Type_free(&received);
    return error;
}

int shmcoll_front_pack(const void *buffer, size_t count, MPI_Datatype type, void *packed,
                       size_t bytes)
{
    if (buffer == MPI_BOTTOM || bytes > INT_MAX)
        return copy_by_message(buffer, count, type, packed, bytes, MPI_PACKED);
    int position = 0;
    return shmcoll_pmpi.Pack(buffer, (int) count, type, packed, (int) bytes, &position,
                             shmcoll_self_comm());
}

int shmcoll_front_unpack(void *buffer, size_t count, MPI_Datatype type, const void *packed,
                         size_t bytes)
{
    if (buffer == MPI_BOTTOM || bytes > INT_MAX)
        return copy_by_message(packed, bytes, MPI_PACKED, buffer, count, type);
    int position = 0;
    return shmcoll_pmpi.Unpack(packed, (int) bytes, &position, buffer, (int) count, type,
                               shmcoll_self_comm());
}

/* ---- Operations ---- */

int shmcoll_front_op_commutes(MPI_Op op, bool *commutes)
{
    int answer = 0;
    int error = shmcoll_pmpi.Op_commutative(op, &answer);
    *commutes = answer != 0;
    return error;
}

int shmcoll_front_reduce_local(const void *in, void *inout, int count, MPI_Datatype type, MPI_Op op)
{
    /* Open MPI's own needs MPI_COMM_SELF, which a program on MPI Sessions does not have. */
    return shmcoll_pmpi.Base_reduce_local
               ? shmcoll_pmpi.Base_reduce_local(in, inout, count, type, op, NULL)
               : shmcoll_pmpi.Reduce_local(in, inout, count, type, op);
}
