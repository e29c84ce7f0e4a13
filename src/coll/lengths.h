/* All ranks must cut a call at the same offsets, so they need one length for it. Where a block may
 * differ from the room for it, the senders say what that length is:
 *
 *   bcast, scatter       the root, in the first line that it writes
 *   gather               each sender, in the first line that it writes
 *   the v and w forms    every rank tells its peers its block for them and its longest
 *
 * A block that is shorter than the room leaves the rest untouched. A longer one is an error at the
 * receiver, which still takes part in the call. */
#ifndef SHMCOLL_COLL_LENGTHS_H
#define SHMCOLL_COLL_LENGTHS_H

#include "coll/select.h"

/* A gather's sender does not wait for the root, so it cannot learn what the others send. Its first
 * span therefore moves the ring on by this much whatever it holds, and blocks of up to this length
 * may differ. Longer ones must be equal. */
enum { SHMCOLL_GATHER_SPAN_BYTES = SHMCOLL_RUN_LINES * SHMCOLL_LINE_PAYLOAD };

/* Sets the call's length from this rank's own blocks, and its signature. */
void shmcoll_lengths_begin(shmcoll_call *call);

/* Resumes like a step, and leaves the length that all ranks use in the call's `bytes`. */
bool shmcoll_lengths_agree(shmcoll_call *call);

#endif
