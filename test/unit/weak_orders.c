/* usage: weak_orders nothing|stamp|filled|drained
 *
 * Plays a sequence with the release stores to one kind of word made relaxed, which ThreadSanitizer
 * must report. The compiler turns each atomic store into a call, which the linker sends here. */
#include <stdatomic.h>
#include <string.h>

#include "sequence.h"
#include "team/team.h"

static const char *weakened;

static const char *kind_of(const volatile void *word)
{
    if (!this_member || !this_member->team)
        return "";
    const shmcoll_channel *channel = &this_member->team->channel;
    const int32_t rank = this_member->rank;
    const shmcoll_ring_head *lines = shmcoll_ring_head_of(&channel->lines, rank);
    const shmcoll_ring_head *cells = shmcoll_ring_head_of(&channel->cells, rank);
    if (word == &cells->filled)
        return "filled";
    if (word == &cells->drained || word == &lines->drained)
        return "drained";
    for (uint64_t i = 0; i < SHMCOLL_LINES; i++)
        if (word == &shmcoll_line_at(&channel->lines, rank, i)->stamp)
            return "stamp";
    return "";
}

void real_store(volatile void *, int32_t, int) __asm__("__real___tsan_atomic32_store");
void weak_store(volatile void *, int32_t, int) __asm__("__wrap___tsan_atomic32_store");

void weak_store(volatile void *word, int32_t value, int order)
{
    real_store(word, value, strcmp(kind_of(word), weakened) == 0 ? memory_order_relaxed : order);
}

/* Data that flows one way only, so that no other store can stand in for the weak one. */
static void broadcast_from_rank_0(member *self)
{
    for (uint32_t key = 0; key < 400; key++)
        trial_play(self, SHMCOLL_BCAST, key, 0, 1024);
}

int main(int argc, char **argv)
{
    weakened = argc == 2 ? argv[1] : "nothing";
    const struct CMUnitTest tests[] = {TEAM_TEST(3, broadcast_from_rank_0, NULL)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
