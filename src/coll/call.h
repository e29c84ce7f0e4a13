/* One collective call on one rank, which can stop whenever a peer is not ready and go on later.
 * The call cuts the message into chunks; its algorithm moves one chunk. */
#ifndef SHMCOLL_COLL_CALL_H
#define SHMCOLL_COLL_CALL_H

#include "coll/stream.h"
#include "coll/team.h"

struct shmcoll_call {
    /* The request. */
    shmcoll_team *team;
    shmcoll_operation operation;
    int32_t root;
    size_t bytes;
    shmcoll_stream input, output;
    shmcoll_combiner combiner; /* without a reduction, only element_bytes, which is 1 */
    bool ordered;

    /* The current chunk, for the algorithm. */
    const char *source;
    char *sink; /* private memory on a rank that has no output */
    size_t chunk_bytes;
    shmcoll_step step;
    int phase; /* the algorithm's own; 0 at the start of a chunk */

    int stage;
    const shmcoll_algorithm *algorithm;
    size_t most_chunk_bytes, bytes_done;
    shmcoll_notice notice;
    uint64_t announced_bytes; /* by the root of a bcast */
    char *long_element;
    shmcoll_status status;
};

/* Goes on as far as the peers allow. True when the call is over and `status` is final. */
bool shmcoll_call_advance(shmcoll_call *call);

shmcoll_status shmcoll_call_run(shmcoll_call *call);

static inline const shmcoll_reduction_routes *shmcoll_call_routes(const shmcoll_call *call)
{
    return call->ordered ? &call->team->routes.rank_order : &call->team->routes.nearest_first;
}

#endif
