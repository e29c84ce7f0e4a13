/* Which of the engine's types a predefined datatype is, and which operations apply to it. */
#include "mpi/datatype.h"

#include <float.h>
#include <string.h>

enum {
    ARITHMETIC = 1 << SHMCOLL_SUM | 1 << SHMCOLL_PROD,
    ORDER = 1 << SHMCOLL_MIN | 1 << SHMCOLL_MAX,
    LOGIC = 1 << SHMCOLL_LAND | 1 << SHMCOLL_LOR | 1 << SHMCOLL_LXOR,
    BITS = 1 << SHMCOLL_BAND | 1 << SHMCOLL_BOR | 1 << SHMCOLL_BXOR,
    LOCATION = 1 << SHMCOLL_MINLOC | 1 << SHMCOLL_MAXLOC,
    INTEGER = ARITHMETIC | ORDER | BITS
};

/* The operations that the standard allows on each family, and the engine's types for it by the size
 * that MPI gives. */
/* clang-format off */
#define AS(size, type) {size, SHMCOLL_##type}
#define INTS {AS(1, INT8), AS(2, INT16), AS(4, INT32), AS(8, INT64), AS(16, INT128)}
#define UINTS {AS(1, UINT8), AS(2, UINT16), AS(4, UINT32), AS(8, UINT64)}
#define FAMILY(name, ...) [SHMCOLL_MPI_##name] = {__VA_ARGS__}
static const struct {
    uint32_t allowed;
    struct {
        MPI_Count size; /* 0 ends the list */
        shmcoll_type type;
    } types[6];
} families[] = {
    FAMILY(SIGNED,          INTEGER | LOGIC,    INTS),
    FAMILY(UNSIGNED,        INTEGER | LOGIC,    UINTS),
    FAMILY(FORTRAN_INTEGER, INTEGER,            INTS),
    FAMILY(BYTE,            BITS,               UINTS),
    FAMILY(BOOL,            LOGIC,              UINTS),
    FAMILY(FORTRAN_LOGICAL, LOGIC,              INTS),
    FAMILY(REAL,            ARITHMETIC | ORDER, {AS(2, FLOAT16), AS(4, FLOAT), AS(8, DOUBLE),
                                                 AS(16, FLOAT128)}),
    FAMILY(BFLOAT,          ARITHMETIC | ORDER, {AS(2, BFLOAT16)}),
    FAMILY(LONG_REAL,       ARITHMETIC | ORDER, {AS(sizeof(long double), LONG_DOUBLE)}),
    FAMILY(COMPLEX,         ARITHMETIC,         {AS(8, COMPLEX_FLOAT), AS(16, COMPLEX_DOUBLE),
                                                 AS(32, COMPLEX_FLOAT128)}),
    FAMILY(LONG_COMPLEX,    ARITHMETIC,         {AS(2 * sizeof(long double), COMPLEX_LONG_DOUBLE)}),
    FAMILY(INTEGER_AND_INT, LOCATION,           {AS(2 + 4, PAIR_INT16_INT32), AS(4 + 4, PAIR_INT32_INT32),
                                                 AS(8 + 4, PAIR_INT64_INT32)}),
    FAMILY(REAL_AND_INT,    LOCATION,           {AS(4 + 4, PAIR_FLOAT_INT32), AS(8 + 4, PAIR_DOUBLE_INT32),
                                                 AS(sizeof(long double) + 4, PAIR_LONG_DOUBLE_INT32)}),
    FAMILY(TWO_INTEGERS,    LOCATION,           {AS(8, PAIR_INT32_INT32), AS(16, PAIR_INT64_INT64)}),
    FAMILY(TWO_REALS,       LOCATION,           {AS(8, PAIR_FLOAT_FLOAT), AS(16, PAIR_DOUBLE_DOUBLE)}),
};
/* clang-format on */

shmcoll_mpi_element shmcoll_mpi_element_of(shmcoll_mpi_family family, MPI_Count size)
{
    shmcoll_mpi_element element = {.family = family, .allowed = families[family].allowed};
    for (int i = 0; families[family].types[i].size != 0; i++) {
        if (families[family].types[i].size != size)
            continue;
        element.type = families[family].types[i].type;
        for (int op = SHMCOLL_SUM; op <= SHMCOLL_MAXLOC; op++)
            if (shmcoll_op_supported((shmcoll_op) op, element.type))
                element.has_loop |= element.allowed & 1U << op;
        break;
    }
    return element;
}

/* The host may be newer than the mpi.h that we were built with, and have more of Fortran's sized
 * types, such as MPI_INTEGER16. Open MPI's MPIX_SHORT_FLOAT is not in mpi.h at all, and its
 * name has no X. */
static shmcoll_mpi_family family_by_name(MPI_Datatype type)
{
    static const struct {
        const char *prefix;
        shmcoll_mpi_family family;
    } kinds[] = {
        {"MPI_INTEGER", SHMCOLL_MPI_FORTRAN_INTEGER},
        {"MPI_LOGICAL", SHMCOLL_MPI_FORTRAN_LOGICAL},
        {"MPI_REAL", SHMCOLL_MPI_REAL},
        {"MPI_COMPLEX", SHMCOLL_MPI_COMPLEX},
        {"MPIX_C_FLOAT16", SHMCOLL_MPI_REAL},
        {"MPI_SHORT_FLOAT", SHMCOLL_MPI_REAL},
        {"MPIX_BFLOAT16", SHMCOLL_MPI_BFLOAT},
    };

    char name[MPI_MAX_OBJECT_NAME] = "";
    shmcoll_front_type_name(type, name);
    for (size_t i = 0; i < sizeof kinds / sizeof kinds[0]; i++) {
        const char *size = name + strlen(kinds[i].prefix);
        if (strncmp(name, kinds[i].prefix, strlen(kinds[i].prefix)) == 0 &&
            size[strspn(size, "0123456789")] == '\0')
            return kinds[i].family;
    }
    return SHMCOLL_MPI_OPAQUE;
}

/* The size does not tell extended precision from quadruple; the precision asked for does. */
static bool wants_long_double(MPI_Datatype type, MPI_Count parts)
{
    shmcoll_mpi_contents contents;
    if (shmcoll_front_type_bounds(type).size != parts * (MPI_Count) sizeof(long double) ||
        !shmcoll_front_contents_get(type, &contents))
        return false;
    bool fits = contents.numbers[0] <= LDBL_DIG;
    shmcoll_front_contents_release(&contents);
    return fits;
}

shmcoll_mpi_family shmcoll_mpi_family_of(MPI_Datatype type)
{
    switch (shmcoll_front_type_combiner(type)) {
    case MPI_COMBINER_NAMED:
        return family_by_name(type);
    case MPI_COMBINER_F90_INTEGER:
        return SHMCOLL_MPI_FORTRAN_INTEGER;
    case MPI_COMBINER_F90_REAL:
        return wants_long_double(type, 1) ? SHMCOLL_MPI_LONG_REAL : SHMCOLL_MPI_REAL;
    case MPI_COMBINER_F90_COMPLEX:
        return wants_long_double(type, 2) ? SHMCOLL_MPI_LONG_COMPLEX : SHMCOLL_MPI_COMPLEX;
    default:
        return SHMCOLL_MPI_OPAQUE;
    }
}
