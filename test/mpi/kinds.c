/* The datatypes and operations of made-up calls. */
#include "calls.h"

#define DEFINE_STORE(name, type)                    \
    static void name(char *element, uint32_t value) \
    {                                               \
        const type converted = (type) value;        \
        memcpy(element, &converted, sizeof(type));  \
    }
DEFINE_STORE(store_uint8, uint8_t)
DEFINE_STORE(store_uint16, uint16_t)
DEFINE_STORE(store_uint32, uint32_t)
DEFINE_STORE(store_float, float)
DEFINE_STORE(store_double, double)

static uint32_t add(uint32_t left, uint32_t right)
{
    return left + right;
}

static uint32_t larger(uint32_t left, uint32_t right)
{
    return left > right ? left : right;
}

static void combine_elements(uint32_t (*combine)(uint32_t, uint32_t), const char *in, char *inout,
                             int count, MPI_Datatype type)
{
    MPI_Aint lower_bound;
    MPI_Aint extent;
    MPI_Type_get_extent(type, &lower_bound, &extent);
    for (MPI_Aint at = 0; at < count * extent; at += extent) {
        uint32_t left;
        uint32_t right;
        memcpy(&left, in + at, sizeof left);
        memcpy(&right, inout + at, sizeof right);
        store_uint32(inout + at, combine(left, right));
    }
}

/* NOLINTBEGIN(readability-non-const-parameter): MPI fixes the signatures. */
static void add_elements(void *in, void *inout, int *count, MPI_Datatype *type)
{
    combine_elements(add, in, inout, *count, *type);
}

static void compose_elements(void *in, void *inout, int *count, MPI_Datatype *type)
{
    combine_elements(compose, in, inout, *count, *type);
}
/* NOLINTEND(readability-non-const-parameter) */

void shmcoll_test_kinds_create(element_kinds *kinds)
{
    MPI_Op ordered;
    MPI_Op commutative;
    MPI_Datatype spaced;
    MPI_Op_create(compose_elements, false, &ordered);
    MPI_Op_create(add_elements, true, &commutative);
    MPI_Type_create_resized(MPI_UINT32_T, 0, 12, &spaced);
    MPI_Type_commit(&spaced);

    /* Between nodes the host combines, and MPICH 4.0 compares unsigned numbers as signed. */
    const uint32_t uint16_mask = shmcoll_test_given("across") ? 0x7FFF : 0xFFFF;
    const element_kind *dense = &kinds->kind[6];
    const element_kind *sparse = &kinds->kind[7];
    *kinds = (element_kinds){
        {
            {"uint8 sums", MPI_UINT8_T, MPI_SUM, 1, 0xFF, add, store_uint8, NULL},
            {"uint16 maxima", MPI_UINT16_T, MPI_MAX, 2, uint16_mask, larger, store_uint16, NULL},
            {"int sums", MPI_INT, MPI_SUM, 4, 0xFFFFF, add, store_uint32, NULL},
            {"float sums", MPI_FLOAT, MPI_SUM, 4, 0xFFFF, add, store_float, NULL},
            {"double sums", MPI_DOUBLE, MPI_SUM, 8, 0xFFFFF, add, store_double, NULL},
            {"sums with holes", spaced, commutative, 12, UINT32_MAX, add, store_uint32, dense},
            {"ordered maps", MPI_UINT32_T, ordered, 4, UINT32_MAX, compose, store_uint32, sparse},
            {"ordered maps with holes", spaced, ordered, 12, UINT32_MAX, compose, store_uint32,
             dense},
        },
        .count = 8,
        .commutative_count = 6};
}

void shmcoll_test_kinds_free(element_kinds *kinds)
{
    /* Tools and language bindings free things by names that a preload may not see. */
    PMPI_Type_free(&kinds->kind[5].type);
    PMPI_Op_free(&kinds->kind[5].op);
    MPI_Op_free(&kinds->kind[6].op);
}
