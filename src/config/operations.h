/* The tables of operations and of algorithms as C data. The two .def files hold no code, so every
 * folder may read them. */
#ifndef SHMCOLL_CONFIG_OPERATIONS_H
#define SHMCOLL_CONFIG_OPERATIONS_H

#include "shmcoll.h"

/* ---- Operations ---- */

enum {
#define OPERATION(NAME, ...) SHMCOLL_ROW_OF_##NAME,
#include "coll/ops.def"
    SHMCOLL_OPERATION_ROWS
};
#define SHMCOLL_OPERATION_COUNT ((int) SHMCOLL_OPERATION_ROWS)

/* The ranks that have a buffer. An operation without a root treats rank 0 as its root. */
typedef enum { SHMCOLL_NOBODY, SHMCOLL_ROOT, SHMCOLL_OTHERS, SHMCOLL_ALL } shmcoll_who;

typedef struct {
    shmcoll_who who; /* SHMCOLL_ALL has the bits of both roles */
    bool per_rank;   /* a block for each rank, and not just one */
} shmcoll_side;

/* Who knows how long the blocks are. */
typedef enum {
    SHMCOLL_EVEN,     /* all blocks are equally long */
    SHMCOLL_ALL_KNOW, /* every rank's arguments give every length */
    SHMCOLL_OWN_ONLY, /* a rank's arguments give only those of its own blocks */
    SHMCOLL_NEIGHBORS /* the same, and it has blocks only for its neighbours */
} shmcoll_lengths;

typedef struct {
    const char *name;
    shmcoll_side in, out;
    shmcoll_lengths lengths;
    bool rooted, combines, basic;
} shmcoll_operation_info;

/* In the header, so that code for one operation is compiled with its row as constants. */
static const shmcoll_operation_info shmcoll_operations[SHMCOLL_OPERATION_COUNT] = {
#define ONE(who) SHMCOLL_##who, false
#define EACH(who) SHMCOLL_##who, true
#define AT_ROOT(who, per_rank) ((who) == SHMCOLL_ROOT)
#define ROOTED(in, out) AT_ROOT in || AT_ROOT out
#define MOVES false
#define COMBINES true
#define OPERATION(NAME, name, Name, in, out, lengths, work, arguments, basic) \
    [SHMCOLL_##NAME] = {#name, {in}, {out}, SHMCOLL_##lengths, ROOTED((in), (out)), work, basic},
#include "coll/ops.def" /* NOLINT(readability-duplicate-include) */
#undef ONE
#undef EACH
#undef AT_ROOT
#undef ROOTED
#undef MOVES
#undef COMBINES
};

static inline const char *shmcoll_operation_name(shmcoll_operation operation)
{
    return shmcoll_operations[operation].name;
}

/* Whether it runs as a sparse exchange, in which the ranks agree on no length. */
static inline bool shmcoll_is_sparse(const shmcoll_operation_info *info)
{
    return info->lengths >= SHMCOLL_OWN_ONLY;
}

/* ---- Algorithms ---- */

typedef enum {
#define ALGORITHM(NAME, ...) SHMCOLL_ALG_##NAME,
#include "coll/alg/algs.def"
    SHMCOLL_ALGORITHM_COUNT
} shmcoll_algorithm;

/* Has bit 1 << operation for each of its members. */
typedef uint32_t shmcoll_operation_set;

typedef struct {
    const char *name;
    const char *how, *when; /* for the manual */
    shmcoll_operation_set serves;
    shmcoll_operation_set
        pipelined;                  /* ranks work on different chunks at once, so keep them short */
    shmcoll_operation_set reorders; /* it is wrong for a reduction that does not commute */
    shmcoll_operation_set batches;  /* one span holds the pieces for several peers */
    bool beats_lines;               /* wins over `lines` where it suits; it must then suit 1 byte */
    bool stages_all_blocks;         /* one span holds a block of every rank */
} shmcoll_algorithm_info;

extern const shmcoll_algorithm_info shmcoll_algorithms[SHMCOLL_ALGORITHM_COUNT];

static inline bool shmcoll_in_set(shmcoll_operation_set set, shmcoll_operation operation)
{
    return set >> operation & 1;
}

static inline bool shmcoll_serves(shmcoll_algorithm algorithm, shmcoll_operation operation)
{
    return shmcoll_in_set(shmcoll_algorithms[algorithm].serves, operation);
}

#endif
