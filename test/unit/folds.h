/* Reductions whose result over any run of ranks can be worked out without the ranks' data: a rank
 * gives its own factor times a series that all share. */
#ifndef SHMCOLL_TEST_FOLDS_H
#define SHMCOLL_TEST_FOLDS_H

#include "member.h"

typedef enum {
    FOLD_SUM,     /* built in, on single bytes */
    FOLD_XOR,     /* built in, on 8 bytes */
    FOLD_OWN_SUM, /* the caller's, on elements of any size */
    FOLD_ORDERED, /* the caller's, which composes maps x -> ax + b and does not commute */
    FOLD_KINDS
} fold_kind;

typedef struct {
    fold_kind kind;
    size_t element_bytes;
    uint32_t key;
    shmcoll_reduction reduction;
} fold;

/* `element_bytes` is for the caller's operations, and at least 2. The fold must stay where it is.
 */
void fold_init(fold *self, fold_kind kind, size_t element_bytes, uint32_t key);

/* Writes `count` elements, from `first` on, of the reduction over `ranks` ranks from `lowest` on.
 * With one rank, that is its input. */
void fold_fill(const fold *self, int lowest, int ranks, size_t first, size_t count, uint8_t *out);

#endif
