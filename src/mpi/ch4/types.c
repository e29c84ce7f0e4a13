/* The datatypes and operations of mpi/front.h, read from MPICH's own objects. */
#include "mpi/ch4/glue.h"

/* NULL for a basic type, whose handle says all that there is to know. */
static MPIR_Datatype *object_of(MPI_Datatype type)
{
    MPIR_Datatype *object = NULL;
    if (!HANDLE_IS_BUILTIN(type))
        MPIR_Datatype_get_ptr(type, object);
    return object;
}

/* ---- Queries ---- */

/* The bindings have refused the handles that name nothing, unless they were built not to check. */
bool shmcoll_front_type_usable(MPI_Datatype type)
{
    if (internal_type(type) == MPI_DATATYPE_NULL)
        return false;
    const MPIR_Datatype *object = object_of(type);
    return object ? object->is_committed : HANDLE_IS_BUILTIN(type);
}

shmcoll_mpi_bounds shmcoll_front_type_bounds(MPI_Datatype type)
{
    const MPIR_Datatype *object = object_of(type);
    if (!object) {
        MPI_Count size = MPIR_Datatype_get_basic_size(type);
        return (shmcoll_mpi_bounds){.size = size, .extent = size, .true_extent = size};
    }
    return (shmcoll_mpi_bounds){.size = object->size,
                                .lb = object->lb,
                                .extent = object->extent,
                                .true_lb = object->true_lb,
                                .true_extent = object->true_ub - object->true_lb};
}

int shmcoll_front_type_combiner(MPI_Datatype type)
{
    const MPIR_Datatype *object = object_of(type);
    return object && object->contents ? object->contents->combiner : MPI_COMBINER_NAMED;
}

void shmcoll_front_type_name(MPI_Datatype type, char name[MPI_MAX_OBJECT_NAME])
{
    MPIR_Datatype *object = NULL;
    MPIR_Datatype_get_ptr(type, object);
    MPL_strncpy(name, object ? object->name : "", MPI_MAX_OBJECT_NAME);
}

/* ---- The cached word ---- */

/* The store in shmcoll_front_type_cache_set pairs with the loads, and publishes the type map. */
static shmcoll_pointer *cache_of(MPIR_Datatype *object)
{
    return (shmcoll_pointer *) &object->dev.shmcoll_cache;
}

/* MPICH reuses its objects, so the word of an earlier type is cleared at the commit. */
void MPIDI_SHMCOLL_type_commit(MPIR_Datatype *type)
{
    shmcoll_pointer_store_release(cache_of(type), NULL);
}

void MPIDI_SHMCOLL_type_free(MPIR_Datatype *type)
{
    if (type->is_committed)
        shmcoll_mpi_type_forget((uintptr_t) shmcoll_pointer_load_acquire(cache_of(type)));
}

uintptr_t shmcoll_front_type_cache_get(MPI_Datatype type)
{
    MPIR_Datatype *object = object_of(type);
    if (!object || !object->is_committed)
        return 0;
    return (uintptr_t) shmcoll_pointer_load_acquire(cache_of(object));
}

/* A basic type is a run, whose word owns nothing. */
bool shmcoll_front_type_cache_set(MPI_Datatype type, uintptr_t cached)
{
    MPIR_Datatype *object = object_of(type);
    if (object)
        shmcoll_pointer_store_release(cache_of(object), (const void *) cached);
    return true;
}

/* ---- Contents ---- */

bool shmcoll_front_contents_get(MPI_Datatype type, shmcoll_mpi_contents *contents)
{
    MPIR_Datatype_contents *own = object_of(type)->contents;
    MPI_Aint length = own->nr_ints + own->nr_aints + own->nr_counts;
    MPI_Count *number = MPL_calloc((size_t) length + 1, sizeof *number, MPL_MEM_DATATYPE);
    if (!number)
        return false;

    int *integers = NULL;
    MPI_Aint *addresses = NULL;
    MPI_Aint *counts = NULL;
    *contents = (shmcoll_mpi_contents){
        .numbers = number, .type_count = own->nr_types, .large = own->nr_counts > 0};
    MPIR_Datatype_access_contents(own, &integers, &addresses, &counts, &contents->types);
    for (MPI_Aint i = 0; i < own->nr_ints; i++)
        *number++ = integers[i];
    for (MPI_Aint i = 0; i < own->nr_aints; i++)
        *number++ = addresses[i];
    for (MPI_Aint i = 0; i < own->nr_counts; i++)
        *number++ = counts[i];
    return true;
}

void shmcoll_front_contents_release(shmcoll_mpi_contents *contents)
{
    MPL_free(contents->numbers);
}

/* The types that MPICH makes for its own algorithms have no contents. */
struct iovec *shmcoll_front_type_runs(MPI_Datatype type, size_t *count)
{
    const MPIR_Datatype *object = object_of(type);
    const shmcoll_mpi_bounds bounds = shmcoll_front_type_bounds(type);
    const bool run = !object || object->is_contig;
    MPI_Aint found = run ? 1 : object->typerep.num_contig_blocks + 1;
    /* Not MPICH's own allocator, since the caller uses free(). */
    struct iovec *runs = (calloc) ((size_t) found, sizeof *runs);
    if (runs && run)
        runs[0] = (struct iovec){(void *) (intptr_t) bounds.true_lb, (size_t) bounds.size};
    else if (runs &&
             MPIR_Typerep_to_iov_offset(NULL, 1, type, 0, runs, found, &found) != MPI_SUCCESS)
        found = 0;
    *count = (size_t) found;
    return runs;
}

/* ---- Operations ---- */

int shmcoll_front_op_commutes(MPI_Op op, bool *commutes)
{
    /* One of MPICH's own, such as MPIX_EQUAL, which must see the whole message at once. */
    if (HANDLE_IS_BUILTIN(op))
        return MPI_ERR_OP;
    *commutes = MPIR_Op_is_commutative(op);
    return MPI_SUCCESS;
}

/* MPICH's bindings refuse the aliases that it does not allow, before the call is offered to us. */
bool shmcoll_front_allows_aliases(shmcoll_operation operation, bool several)
{
    (void) operation, (void) several;
    return true;
}

int shmcoll_front_reduce_local(const void *in, void *inout, int count, MPI_Datatype type, MPI_Op op)
{
    int mpi_errno;
    INSIDE_MPICH(mpi_errno = MPIR_Reduce_local(in, inout, count, internal_type(type), op));
    return mpi_errno;
}
