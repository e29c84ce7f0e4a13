/* Boards: an array of words and its seqlock, in the common area of an auxiliary region. */
#include "coll/call.h"
#include "rma/auxiliary.h"

enum { MOST_WORDS = 1 << 20 };

/* The first words share the seqlock's line, so that a short consistent read costs one transfer. */
typedef struct {
    shmcoll_seqlock seqlock;
    shmcoll_word words[];
} shared_board;

struct shmcoll_board {
    shmcoll_aux aux;
    shared_board *shared;
    size_t count;
};

shmcoll_status shmcoll_board_create(shmcoll_team *team, size_t count, shmcoll_board **board)
{
    if (!board)
        return SHMCOLL_REFUSE("the place for the new board is NULL");
    *board = NULL;
    if (!team)
        return shmcoll_validate_team(team, 0);
    if (count < 1 || count > MOST_WORDS)
        return SHMCOLL_REFUSE("a board has 1 to %d words, not %zu", MOST_WORDS, count);

    const shmcoll_aux_plan plan = {"boards", sizeof **board,
                                   .common_bytes =
                                       sizeof(shared_board) + count * sizeof(shmcoll_word)};
    shmcoll_aux *aux;
    const shmcoll_status status = shmcoll_aux_create(team, plan, &aux);
    if (status != SHMCOLL_OK)
        return status;
    *board = (shmcoll_board *) aux;
    (*board)->shared = aux->region.common;
    (*board)->count = count;
    return SHMCOLL_OK;
}

void shmcoll_board_free(shmcoll_board *board)
{
    shmcoll_aux_free((shmcoll_aux *) board);
}

SHMCOLL_INLINE shmcoll_status check_range(const shmcoll_board *board, size_t first, size_t count,
                                          bool has_values)
{
    if (!board)
        return SHMCOLL_REFUSE("the board is NULL");
    if (first > board->count || count > board->count - first)
        return SHMCOLL_REFUSE("%zu words from word %zu do not fit a board of %zu", count, first,
                              board->count);
    return has_values || count == 0 ? SHMCOLL_OK : SHMCOLL_REFUSE("the values are NULL");
}

static shmcoll_status await_writer(const shmcoll_board *board, shmcoll_peer_wait *peer_wait)
{
    const shmcoll_seqlock *seqlock = &board->shared->seqlock;
    const int32_t writer = shmcoll_seqlock_writer(seqlock);
    if (shmcoll_watchdog_await(board->aux.team, writer, peer_wait) ||
        shmcoll_seqlock_writer(seqlock) != writer)
        return SHMCOLL_OK;
    return shmcoll_fail(SHMCOLL_ERR_PEER, "rank %d died in the middle of a put", (int) writer);
}

shmcoll_status shmcoll_board_put(shmcoll_board *board, size_t first, size_t count,
                                 const uint32_t *values)
{
    shmcoll_peer_wait peer_wait = {0};
    shmcoll_status status = check_range(board, first, count, values);
    while (status == SHMCOLL_OK &&
           !shmcoll_seqlock_put(&board->shared->seqlock, board->aux.team->rank,
                                board->shared->words + first, values, count))
        status = await_writer(board, &peer_wait);
    return status;
}

shmcoll_status shmcoll_board_add(shmcoll_board *board, size_t index, int32_t amount,
                                 uint32_t *before)
{
    const shmcoll_status status = check_range(board, index, 1, true);
    if (status != SHMCOLL_OK)
        return status;
    const uint32_t value = shmcoll_fetch_add(&board->shared->words[index], amount);
    if (before)
        *before = value;
    return SHMCOLL_OK;
}

shmcoll_status shmcoll_board_get(const shmcoll_board *board, size_t first, size_t count,
                                 uint32_t *values, shmcoll_reading reading)
{
    shmcoll_status status = check_range(board, first, count, values);
    if (status != SHMCOLL_OK)
        return status;
    const shmcoll_word *words = board->shared->words + first;
    if (reading == SHMCOLL_PLAIN) {
        shmcoll_seqlock_copy(words, values, count);
        return SHMCOLL_OK;
    }
    if (reading != SHMCOLL_CONSISTENT)
        return SHMCOLL_REFUSE("%d is neither SHMCOLL_PLAIN nor SHMCOLL_CONSISTENT", (int) reading);

    shmcoll_peer_wait peer_wait = {0};
    while (status == SHMCOLL_OK &&
           !shmcoll_seqlock_read(&board->shared->seqlock, words, values, count))
        status = await_writer(board, &peer_wait);
    return status;
}
