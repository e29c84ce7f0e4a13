/* A call's signature: its operation, and a hash of its root, its size and its place in the team's
 * sequence of calls. Every line and every cell carries its writer's, and the reader compares it
 * with its own, so ranks that are in different calls get an error instead of a wrong value.
 *
 * A rank that finds a difference goes on with the call, because its peers wait for it. From then on
 * it writes a poisoned signature, which matches none, so all who use its data get the error. */
#ifndef SHMCOLL_TRANSPORT_SIGNATURE_H
#define SHMCOLL_TRANSPORT_SIGNATURE_H

#include "util/common.h"

/* The operation is in the highest bits. The lowest are left to a line, for its message's length. */
enum {
    SHMCOLL_OPERATION_BITS = 5,
    SHMCOLL_OPERATION_SHIFT = 32 - SHMCOLL_OPERATION_BITS,
    SHMCOLL_LENGTH_BITS = 10
};
#define SHMCOLL_LENGTH_MASK ((UINT32_C(1) << SHMCOLL_LENGTH_BITS) - 1)
#define SHMCOLL_SIGNATURE_POISONED (~SHMCOLL_LENGTH_MASK)

typedef struct {
    uint32_t expected; /* this rank's, for the current call */
    uint32_t written;  /* the same, or SHMCOLL_SIGNATURE_POISONED */
    uint32_t sequence; /* a hash of the number of earlier calls that moved something */
    /* If it is poisoned: the first peer that differed, and what that peer wrote. */
    int32_t peer;
    uint32_t theirs;
} shmcoll_signature;

/* `bytes` is 0 for a call whose ranks tell each other their lengths. */
SHMCOLL_INLINE void shmcoll_signature_begin(shmcoll_signature *signature, uint32_t operation,
                                            uint32_t root, uint64_t bytes)
{
    const uint64_t mixed = (bytes + ((uint64_t) root << 40)) * UINT64_C(0x9e3779b97f4a7c15);
    const uint32_t hash =
        ((uint32_t) (mixed >> 32) + signature->sequence) >> SHMCOLL_OPERATION_BITS;
    signature->expected = (operation << SHMCOLL_OPERATION_SHIFT | hash) & ~SHMCOLL_LENGTH_MASK;
    signature->written = signature->expected;
}

/* Called once for each call that moves data. The increment is unrelated to the multiplier above, so
 * that a later call of a smaller size does not get the same hash. */
SHMCOLL_INLINE void shmcoll_signature_count(shmcoll_signature *signature)
{
    signature->sequence += UINT32_C(0x6a09e667);
}

SHMCOLL_INLINE bool shmcoll_signature_poisoned(const shmcoll_signature *signature)
{
    return signature->written != signature->expected;
}

SHMCOLL_INLINE void shmcoll_signature_poison(shmcoll_signature *signature, int32_t peer,
                                             uint32_t theirs)
{
    if (shmcoll_signature_poisoned(signature))
        return;
    signature->written = SHMCOLL_SIGNATURE_POISONED;
    signature->peer = peer;
    signature->theirs = theirs & ~SHMCOLL_LENGTH_MASK;
}

SHMCOLL_INLINE void shmcoll_signature_compare(shmcoll_signature *signature, int32_t peer,
                                              uint32_t theirs)
{
    if (SHMCOLL_RARELY((theirs ^ signature->expected) > SHMCOLL_LENGTH_MASK))
        shmcoll_signature_poison(signature, peer, theirs);
}

#endif
