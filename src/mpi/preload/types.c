/* The datatype and operation functions of mpi/front.h, made of calls to the host. */
#include "mpi/preload/backend.h"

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

static int on_delete(MPI_Datatype type, int key, void *value, void *extra)
{
    (void) type, (void) key, (void) extra;
    shmcoll_mpi_type_forget((uintptr_t) value);
    return MPI_SUCCESS;
}

void shmcoll_types_create_keyval(void)
{
    shmcoll_mpi_type_forget(0);
    shmcoll_pmpi.Type_create_keyval(copy_nothing, on_delete, &cache_keyval, NULL);
}

uintptr_t shmcoll_front_type_cache_get(MPI_Datatype type)
{
    void *cached = NULL;
    int found = 0;
    shmcoll_pmpi.Type_get_attr(type, cache_keyval, &cached, &found);
    return found ? (uintptr_t) cached : 0;
}

bool shmcoll_front_type_cache_set(MPI_Datatype type, uintptr_t cached)
{
    return shmcoll_pmpi.Type_set_attr(type, cache_keyval, (void *) cached) == MPI_SUCCESS;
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

/* Only a pair of a value and an int has a hole and no contents. */
struct iovec *shmcoll_front_type_runs(MPI_Datatype type, size_t *count)
{
    const shmcoll_mpi_bounds bounds = shmcoll_front_type_bounds(type);
    const size_t index_bytes = bounds.size == bounds.true_extent ? 0 : sizeof(int);
    const uintptr_t first = (uintptr_t) bounds.true_lb,
                    end = first + (uintptr_t) bounds.true_extent;
    struct iovec *runs = calloc(*count = 2, sizeof *runs);
    if (runs) {
        runs[0] = (struct iovec){(void *) first, (size_t) bounds.size - index_bytes};
        runs[1] = (struct iovec){(void *) (end - index_bytes), index_bytes};
    }
    return runs;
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

/* Open MPI's MPI_Type_get_contents makes a new type for each member, so equal members cannot be
 * told, and nested ones take exponential time. The function behind it gives the members themselves,
 * with no reference. Its parameters change in the release that brings large counts. */
static bool lends_members(void)
{
    return shmcoll_pmpi.Datatype_get_args && !shmcoll_pmpi.Type_get_contents_c;
}

static bool read_contents(MPI_Datatype type, const envelope *sizes, int *integers,
                          MPI_Aint *addresses, shmcoll_mpi_contents *contents)
{
    enum { THE_ARGUMENTS = 1 };
    MPI_Count *counts = contents->numbers + sizes->integers + sizes->addresses;
    int lengths[] = {(int) sizes->integers, (int) sizes->addresses, (int) sizes->types};
    int error;
    if (lends_members())
        error =
            shmcoll_pmpi.Datatype_get_args(type, THE_ARGUMENTS, &lengths[0], integers, &lengths[1],
                                           addresses, &lengths[2], contents->types, NULL);
    else if (shmcoll_pmpi.Type_get_contents_c)
        error = shmcoll_pmpi.Type_get_contents_c(type, sizes->integers, sizes->addresses,
                                                 sizes->counts, sizes->types, integers, addresses,
                                                 counts, contents->types);
    else
        error = shmcoll_pmpi.Type_get_contents(type, lengths[0], lengths[1], lengths[2], integers,
                                               addresses, contents->types);
    if (error != MPI_SUCCESS)
        return false;
    for (MPI_Count i = 0; i < sizes->integers; i++)
        contents->numbers[i] = integers[i];
    for (MPI_Count i = 0; i < sizes->addresses; i++)
        contents->numbers[sizes->integers + i] = addresses[i];
    contents->type_count = sizes->types;
    contents->large = sizes->counts > 0;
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
        *contents = (shmcoll_mpi_contents){0};
    }
    return read;
}

void shmcoll_front_contents_release(shmcoll_mpi_contents *contents)
{
    for (MPI_Count i = 0; i < contents->type_count && !lends_members(); i++)
        if (!shmcoll_mpi_combiner_predefined(shmcoll_front_type_combiner(contents->types[i])))
            shmcoll_pmpi.Type_free(&contents->types[i]);
    free(contents->numbers);
    free(contents->types);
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
