/* Making a team in local steps, while the ranks make calls at their own pace. */
#include <unistd.h>

#include "sys/segment.h"
#include "team/team.h"
#include "threads.h"

enum { MOST_RANKS = 16 };

static shmcoll_team *begin(member *self, shmcoll_card *cards)
{
    shmcoll_team *team = NULL;
    shmcoll_card mine;
    shmcoll_setup_begin(&self->host, &team, &mine);
    REQUIRE(self->host.exchange(self->host.context, &mine, cards, sizeof mine) == 0);
    return team;
}

static void ranks_change_over_at_the_same_call(member *self)
{
    uint32_t dice = test_seed() + (uint32_t) self->rank;
    for (int round = 0; round < with_effort(100); round++) {
        shmcoll_card cards[MOST_RANKS];
        shmcoll_team *team = begin(self, cards);
        const uint64_t joins_at = 1 + draw(&dice, 20);
        REQUIRE(shmcoll_setup_join(team, &self->host, cards, joins_at) == SHMCOLL_OK);

        uint64_t call = joins_at + 1;
        for (; !shmcoll_setup_admit(team, call); call++)
            if (draw(&dice, 4) == 0)
                usleep(1);
        REQUIRE(shmcoll_barrier(team) == SHMCOLL_OK);
        REQUIRE(shmcoll_setup_admit(team, call + 1) && shmcoll_setup_admit(team, UINT64_MAX));
        require_same(self, call);
        shmcoll_team_free(team);
    }
}

static void nothing_is_admitted_until_all_have_joined(member *self)
{
    shmcoll_card cards[MOST_RANKS];
    shmcoll_team *team = begin(self, cards);
    const bool late = self->rank == 1;
    if (!late) {
        REQUIRE(shmcoll_setup_join(team, &self->host, cards, 1) == SHMCOLL_OK);
        REQUIRE(shmcoll_setup_join(team, &self->host, cards, 1) == SHMCOLL_ERR_ARGUMENT);
        for (uint64_t call = 2; call <= 50; call++)
            REQUIRE(!shmcoll_setup_admit(team, call));
    }
    meet_all(self);
    if (late)
        REQUIRE(shmcoll_setup_join(team, &self->host, cards, 1) == SHMCOLL_OK);
    meet_all(self);
    REQUIRE(!shmcoll_setup_admit(team, 50) && shmcoll_setup_admit(team, 51));
    shmcoll_team_free(team);
}

static void numbers_beyond_the_gate_shut_it_for_good(member *self)
{
    shmcoll_card cards[MOST_RANKS];
    shmcoll_team *team = begin(self, cards);
    const uint64_t far = UINT64_C(1) << 32;
    REQUIRE(shmcoll_setup_join(team, &self->host, cards, self->rank ? 1 : far) == SHMCOLL_OK);
    meet_all(self);
    REQUIRE(!shmcoll_setup_admit(team, far - 1) && !shmcoll_setup_admit(team, far));
    shmcoll_team_free(team);
}

static void the_cards_carry_a_refusal(member *self)
{
    shmcoll_card cards[MOST_RANKS];
    shmcoll_team *team = begin(self, cards);
    REQUIRE(shmcoll_setup_join(team, &self->host, cards, 1) == SHMCOLL_DECLINED_LIMIT);
    REQUIRE(!shmcoll_setup_admit(team, 2));
    shmcoll_team_free(team);
}

/* No rank asks about a call, as on a communicator that is never used again. */
static void a_team_that_waits_keeps_no_descriptor(member *self)
{
    shmcoll_card cards[MOST_RANKS];
    shmcoll_team *team = begin(self, cards);
    const shmcoll_shm_path path = shmcoll_path_of_nonce(team->region.segment.segment_id.nonce);
    if (self->rank == 0) {
        REQUIRE(!team->region.segment.open);
        shmcoll_names_sweep();
        REQUIRE(access(path.text, F_OK) == 0);
    }
    for (int turn = 0; turn < self->size; turn++) {
        meet_all(self);
        REQUIRE(turn != self->rank ||
                shmcoll_setup_join(team, &self->host, cards, 1) == SHMCOLL_OK);
    }
    meet_all(self);
    REQUIRE(!team->region.segment.open);
    REQUIRE(self->rank != 0 || access(path.text, F_OK) != 0);
    shmcoll_team_free(team);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEAM_TEST(5, ranks_change_over_at_the_same_call, .no_team = true),
        TEAM_TEST(3, nothing_is_admitted_until_all_have_joined, .no_team = true),
        TEAM_TEST(3, a_team_that_waits_keeps_no_descriptor, .no_team = true),
        TEAM_TEST(2, numbers_beyond_the_gate_shut_it_for_good, .no_team = true),
        TEAM_TEST(3, the_cards_carry_a_refusal, .no_team = true, .settings = "LIMIT=0"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
