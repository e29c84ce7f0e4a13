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
    MOST_SIZES = 5
};

/* The engine's types for a family, by the size that MPI gives. A size of 0 ends the list. */
typedef struct {
    MPI_Count size;
    shmcoll_type type;
} sizes[MOST_SIZES + 1];

static const sizes signed_sizes = {{1, SHMCOLL_INT8},
                                   {2, SHMCOLL_INT16},
                                   {4, SHMCOLL_INT32},
                                   {8, SHMCOLL_INT64},
                                   {16, SHMCOLL_INT128}};
static const sizes unsigned_sizes = {
    {1, SHMCOLL_UINT8}, {2, SHMCOLL_UINT16}, {4, SHMCOLL_UINT32}, {8, SHMCOLL_UINT64}};
static const sizes real_sizes = {{4, SHMCOLL_FLOAT}, {8, SHMCOLL_DOUBLE}, {16, SHMCOLL_FLOAT128}};
static const sizes long_real_sizes = {{sizeof(long double), SHMCOLL_LONG_DOUBLE}};
static const sizes complex_sizes = {
    {8, SHMCOLL_COMPLEX_FLOAT}, {16, SHMCOLL_COMPLEX_DOUBLE}, {32, SHMCOLL_COMPLEX_FLOAT128}};
static const sizes long_complex_sizes = {{2 * sizeof(long double), SHMCOLL_COMPLEX_LONG_DOUBLE}};
static const sizes integer_and_int_sizes = {{2 + 4, SHMCOLL_PAIR_INT16_INT32},
                                            {4 + 4, SHMCOLL_PAIR_INT32_INT32},
                                            {8 + 4, SHMCOLL_PAIR_INT64_INT32}};
static const sizes real_and_int_sizes = {{4 + 4, SHMCOLL_PAIR_FLOAT_INT32},
                                         {8 + 4, SHMCOLL_PAIR_DOUBLE_INT32},
                                         {sizeof(long double) + 4, SHMCOLL_PAIR_LONG_DOUBLE_INT32}};
static const sizes two_integers_sizes = {{8, SHMCOLL_PAIR_INT32_INT32},
                                         {16, SHMCOLL_PAIR_INT64_INT64}};
static const sizes two_reals_sizes = {{8, SHMCOLL_PAIR_FLOAT_FLOAT},
                                      {16, SHMCOLL_PAIR_DOUBLE_DOUBLE}};

static const struct {
    uint32_t allowed;
    const sizes *sizes;
} families[] = {
    [SHMCOLL_MPI_OPAQUE] = {0, NULL},
    [SHMCOLL_MPI_SIGNED] = {ARITHMETIC | ORDER | LOGIC | BITS, &signed_sizes},
    [SHMCOLL_MPI_UNSIGNED] = {ARITHMETIC | ORDER | LOGIC | BITS, &unsigned_sizes},
    [SHMCOLL_MPI_FORTRAN_INTEGER] = {ARITHMETIC | ORDER | BITS, &signed_sizes},
    [SHMCOLL_MPI_BYTE] = {BITS, &unsigned_sizes},
    [SHMCOLL_MPI_BOOL] = {LOGIC, &unsigned_sizes},
    [SHMCOLL_MPI_FORTRAN_LOGICAL] = {LOGIC, &signed_sizes},
    [SHMCOLL_MPI_REAL] = {ARITHMETIC | ORDER, &real_sizes},
    [SHMCOLL_MPI_LONG_REAL] = {ARITHMETIC | ORDER, &long_real_sizes},
    [SHMCOLL_MPI_COMPLEX] = {ARITHMETIC, &complex_sizes},
    [SHMCOLL_MPI_LONG_COMPLEX] = {ARITHMETIC, &long_complex_sizes},
    [SHMCOLL_MPI_INTEGER_AND_INT] = {LOCATION, &integer_and_int_sizes},
    [SHMCOLL_MPI_REAL_AND_INT] = {LOCATION, &real_and_int_sizes},
    [SHMCOLL_MPI_TWO_INTEGERS] = {LOCATION, &two_integers_sizes},
    [SHMCOLL_MPI_TWO_REALS] = {LOCATION, &two_reals_sizes},
};

shmcoll_mpi_element shmcoll_mpi_element_of(shmcoll_mpi_family family, MPI_Count size)
{
    shmcoll_mpi_element element = {.family = family, .allowed = families[family].allowed};
    const sizes *known = families[family].sizes;
    for (int i = 0; known && (*known)[i].size != 0; i++) {
        if ((*known)[i].size != size)
            continue;
        element.type = (*known)[i].type;
        for (int op = SHMCOLL_SUM; op <= SHMCOLL_MAXLOC; op++)
            if (shmcoll_op_supported((shmcoll_op) op, element.type))
                element.looped |= element.allowed & 1U << op;
        break;
    }
    return element;
}

/* The host may be newer than the mpi.h that we were built with, and have more of Fortran's sized
 * types, such as MPI_INTEGER16. */
static shmcoll_mpi_family family_by_name(MPI_Datatype type)
{
    static const struct {
        const char *prefix;
        shmcoll_mpi_family family;
    } kinds[] = {{"MPI_INTEGER", SHMCOLL_MPI_FORTRAN_INTEGER},
                 {"MPI_LOGICAL", SHMCOLL_MPI_FORTRAN_LOGICAL},
                 {"MPI_REAL", SHMCOLL_MPI_REAL},
                 {"MPI_COMPLEX", SHMCOLL_MPI_COMPLEX}};

    char name[MPI_MAX_OBJECT_NAME] = "";
    shmcoll_front_type_name(type, name);
    for (size_t i = 0; i < sizeof kinds / sizeof kinds[0]; i++)
        if (strncmp(name, kinds[i].prefix, strlen(kinds[i].prefix)) == 0)
            return kinds[i].family;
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
