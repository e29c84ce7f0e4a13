/* What each operation is: who gives, who takes, and who knows how long the blocks are. */
#ifndef SHMCOLL_COLL_OPERATIONS_H
#define SHMCOLL_COLL_OPERATIONS_H

#include "base/settings.h"
#include "shmcoll.h"

enum { SHMCOLL_OPERATION_COUNT = SHMCOLL_EXSCAN + 1 };

/* The ranks that have an input, or an output. */
typedef enum {
    SHMCOLL_NOBODY = 0,
    SHMCOLL_THE_ROOT = 1,
    SHMCOLL_THE_OTHERS = 2,
    SHMCOLL_EVERYBODY = SHMCOLL_THE_ROOT | SHMCOLL_THE_OTHERS
} shmcoll_party;

typedef struct {
    shmcoll_party party;
    bool per_rank; /* a block for each rank, and not just one */
} shmcoll_side;

/* All ranks must cut a call alike, so they have to know the length of its longest block. */
typedef enum {
    SHMCOLL_EVEN,       /* it is that of any block */
    SHMCOLL_ALL_KNOW,   /* every rank is told every length */
    SHMCOLL_OWN_ONLY /* a rank is told those of its own blocks, and asks its peers */
} shmcoll_lengths;

typedef struct {
    const char *name;
    shmcoll_setting algorithm_setting;
    shmcoll_side in, out;
    shmcoll_lengths lengths;
    bool rooted;
    bool combines;
} shmcoll_shape;

extern const shmcoll_shape shmcoll_shapes[SHMCOLL_OPERATION_COUNT];

static inline const char *shmcoll_operation_name(shmcoll_operation operation)
{
    return shmcoll_shapes[operation].name;
}

#endif
