/* A compact form of a derived type's type map, through which its bytes can be packed and unpacked
 * from any offset with no call to the host and no memory. */
#ifndef SHMCOLL_MPI_TYPEMAP_H
#define SHMCOLL_MPI_TYPEMAP_H

#include "mpi/front.h"

typedef struct shmcoll_mpi_sequence shmcoll_mpi_sequence;

/* `count` equal items, `stride` apart. An item is a run of bytes, or else a sequence. */
typedef struct {
    MPI_Count offset, stride, count;
    MPI_Count item_bytes;             /* when packed */
    const shmcoll_mpi_sequence *item; /* NULL for a run */
    MPI_Count before;                 /* the packed bytes of the earlier series in its sequence */
} shmcoll_mpi_series;

struct shmcoll_mpi_sequence {
    shmcoll_mpi_series *series;
    size_t count, capacity;
    MPI_Count bytes;            /* when packed */
    shmcoll_mpi_sequence *next; /* among those of its type map */
};

/* Never changes once it is made, so any thread may use it. */
typedef struct {
    shmcoll_word references;
    const shmcoll_mpi_sequence *element;
    shmcoll_mpi_sequence *all;
} shmcoll_mpi_typemap;

/* ---- Making one: typemap.c ---- */

/* Whether types with this combiner are predefined: made of no others, and never freed. */
static inline bool shmcoll_mpi_combiner_predefined(int combiner)
{
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_INTEGER ||
           combiner == MPI_COMBINER_F90_REAL || combiner == MPI_COMBINER_F90_COMPLEX;
}

/* Takes time and memory in proportion to the arguments of the constructors that made the type. Has
 * one reference. NULL if out of memory. */
shmcoll_mpi_typemap *shmcoll_mpi_typemap_create(MPI_Datatype type);

/* Any thread may call it. Accepts NULL. */
void shmcoll_mpi_typemap_release(shmcoll_mpi_typemap *map);

/* Whether an element, in the order of its type map, is one ascending run of bytes. */
bool shmcoll_mpi_typemap_is_run(const shmcoll_mpi_typemap *map);

/* ---- Copying through one: typemap_copy.c ---- */

/* Each moves `bytes`, from number `first` on, of the packed form of the series at `buffer`. */
void shmcoll_mpi_series_pack(const shmcoll_mpi_series *series, const void *buffer, size_t first,
                             size_t bytes, void *packed);
void shmcoll_mpi_series_unpack(const shmcoll_mpi_series *series, void *buffer, size_t first,
                               size_t bytes, const void *packed);

#endif
