#include "topo/turns.h"

#include <stdlib.h>

/* Two ranks below `turns` meet when their sum, modulo `turns`, is the turn. If there is one more
 * rank, it meets whoever that would pair with itself. */
static int32_t turn_of(int32_t turns, int32_t a, int32_t b)
{
    return (int32_t) (((int64_t) (a < turns ? a : b) + (b < turns ? b : a)) % turns);
}

shmcoll_turns *shmcoll_turns_create(int32_t size, int32_t rank)
{
    const int32_t count = size > 1 && size % 2 == 0 ? size - 1 : size;
    shmcoll_turns *turns = calloc(1, sizeof *turns + 2 * (size_t) size * sizeof(int32_t));
    if (!turns)
        return NULL;

    int32_t *partner = (int32_t *) (turns + 1), *with = partner + size;
    for (int32_t peer = 0; peer < size; peer++) {
        if (peer == rank && count < size)
            continue;
        with[peer] = turn_of(count, rank, peer);
        partner[with[peer]] = peer;
    }
    *turns = (shmcoll_turns){count, partner, with};
    return turns;
}
