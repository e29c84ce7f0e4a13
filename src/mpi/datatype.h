/* From an MPI datatype to what the engine takes: a run of bytes, or a layout. */
#ifndef SHMCOLL_MPI_DATATYPE_H
#define SHMCOLL_MPI_DATATYPE_H

#include "mpi/typemap.h"

/* ---- What a predefined type means to a reduction: element.c ---- */

/* The standard's groups of types, split further where the engine's type differs. */
typedef enum {
    SHMCOLL_MPI_OPAQUE, /* no predefined operation applies: derived types, characters */
    SHMCOLL_MPI_SIGNED,
    SHMCOLL_MPI_UNSIGNED,
    SHMCOLL_MPI_FORTRAN_INTEGER, /* and MPI_AINT, MPI_OFFSET and MPI_COUNT */
    SHMCOLL_MPI_BYTE,
    SHMCOLL_MPI_BOOL,
    SHMCOLL_MPI_FORTRAN_LOGICAL,
    SHMCOLL_MPI_REAL,
    SHMCOLL_MPI_LONG_REAL,
    SHMCOLL_MPI_BFLOAT,
    SHMCOLL_MPI_COMPLEX,
    SHMCOLL_MPI_LONG_COMPLEX,
    SHMCOLL_MPI_INTEGER_AND_INT,
    SHMCOLL_MPI_REAL_AND_INT,
    SHMCOLL_MPI_TWO_INTEGERS,
    SHMCOLL_MPI_TWO_REALS
} shmcoll_mpi_family;

/* The sets have bit 1 << op for each shmcoll_op. */
typedef struct {
    shmcoll_mpi_family family;
    uint32_t allowed;  /* by the standard */
    uint32_t has_loop; /* those of them that the engine has a loop for */
    shmcoll_type type; /* for those loops */
} shmcoll_mpi_element;

shmcoll_mpi_element shmcoll_mpi_element_of(shmcoll_mpi_family family, MPI_Count size);

/* The family of a type that the table of predefined ones lacks. */
shmcoll_mpi_family shmcoll_mpi_family_of(MPI_Datatype type);

/* ---- The description of a type: datatype.c ---- */

/* Its layouts point back at it, so it is never copied. */
typedef struct {
    MPI_Datatype handle;
    bool run;        /* one element is one ascending run of bytes */
    bool contiguous; /* and so is any number of them */
    shmcoll_mpi_element element;
    shmcoll_mpi_bounds bounds;
    /* For a derived type that is not a run. The host's type has a reference to it. */
    shmcoll_mpi_typemap *map;
    shmcoll_mpi_series elements; /* any number of them, from the first byte of data */
    /* To and from the packed form: in whole elements, and from any byte to any other. All layouts
     * take the address of the first byte of data, as shmcoll_mpi_type_data() gives it. Any thread
     * may use them, since they do not call the host. */
    shmcoll_layout packed, bytes;
    /* For a pair with padding, such as MPI_DOUBLE_INT: to and from the engine's C structs. */
    shmcoll_layout structs;
} shmcoll_mpi_type;

enum { SHMCOLL_MPI_TYPE_SLOT_BITS = 9, SHMCOLL_MPI_TYPE_SLOTS = 1 << SHMCOLL_MPI_TYPE_SLOT_BITS };

/* The predefined types, by open addressing. Written only by shmcoll_mpi_types_init(). */
extern const shmcoll_mpi_type *shmcoll_mpi_predefined[SHMCOLL_MPI_TYPE_SLOTS];

/* The predefined operations, by shmcoll_op. Written only by shmcoll_mpi_types_init(). */
enum { SHMCOLL_MPI_OP_COUNT = SHMCOLL_MAXLOC + 1 };
extern MPI_Op shmcoll_mpi_ops[SHMCOLL_MPI_OP_COUNT];

/* A front end calls this once, before the first call that may use a team. */
void shmcoll_mpi_types_init(void);

/* Asks the host, and returns `room` filled in; or NULL if the type cannot be used, or if memory is
 * `lacking`. */
const shmcoll_mpi_type *shmcoll_mpi_type_describe(MPI_Datatype handle, shmcoll_mpi_type *room,
                                                  bool *lacking);

/* For the front end, when a type with this cached word is freed; and with 0 when the host starts
 * again, since its old handles will then name new types. */
void shmcoll_mpi_type_forget(uintptr_t cached);

/* The slot that has this type, or else the empty one where it belongs. */
static inline const shmcoll_mpi_type **shmcoll_mpi_type_slot(MPI_Datatype handle)
{
    uint32_t slot = shmcoll_mpi_hash(SHMCOLL_MPI_KEY(handle), SHMCOLL_MPI_TYPE_SLOT_BITS);
    while (shmcoll_mpi_predefined[slot] && shmcoll_mpi_predefined[slot]->handle != handle)
        slot = (slot + 1) % SHMCOLL_MPI_TYPE_SLOTS;
    return &shmcoll_mpi_predefined[slot];
}

/* Adds as integers, because MPI_BOTTOM is a null pointer and offsets from it are addresses. */
static inline void *shmcoll_mpi_offset(const void *address, MPI_Count bytes)
{
    return (void *) ((uintptr_t) address + (uintptr_t) bytes);
}

/* The lowest byte of the buffer's first element. */
static inline void *shmcoll_mpi_type_data(const shmcoll_mpi_type *type, const void *buffer)
{
    return shmcoll_mpi_offset(buffer, type->bounds.true_lb);
}

/* Scratch space for some elements, laid out as they would be in the user's buffer. */
typedef struct {
    MPI_Count count;
    MPI_Count bytes;  /* a multiple of malloc's alignment */
    MPI_Count origin; /* of the buffer, from the start of the space; a multiple too */
} shmcoll_mpi_room;

shmcoll_mpi_room shmcoll_mpi_room_for(const shmcoll_mpi_bounds *bounds, MPI_Count count);

/* For moving `count` elements; NULL if they are one run of bytes. */
static inline const shmcoll_layout *shmcoll_mpi_type_layout(const shmcoll_mpi_type *type,
                                                            MPI_Count count)
{
    return type->contiguous || (type->run && count <= 1) ? NULL : &type->bytes;
}

#endif
