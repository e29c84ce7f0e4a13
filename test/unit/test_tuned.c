/* Whole teams under a tuning file. */
#include <string.h>

#include "coll/call.h"
#include "scratch_file.h"
#include "sequence.h"

#define V1 "version 1\n"

static void run_with_file(team_plan plan, const char *text)
{
    char settings[128];
    snprintf(settings, sizeof settings, "TUNING_FILE=%s %s", scratch_file(text),
             plan.settings ? plan.settings : "");
    plan.settings = settings;
    run_team(&plan);
}

/* ---- What a rule does ---- */

static const shmcoll_reduction sum = {.op = SHMCOLL_SUM, .type = SHMCOLL_UINT8};

static int add_bytes(void *context, const void *left, void *right, size_t count)
{
    (void) context;
    for (size_t i = 0; i < count; i++)
        ((uint8_t *) right)[i] += ((const uint8_t *) left)[i];
    return 0;
}

static bool allreduce_takes(member *self, size_t bytes, const shmcoll_reduction *reduction,
                            const char *algorithm)
{
    uint8_t *data = malloc(bytes);
    REQUIRE(data);
    memset(data, 1, bytes);
    const uint64_t before = calls_of(self->team, "allreduce", algorithm);
    REQUIRE(shmcoll_allreduce(self->team, data, data, bytes, reduction, NULL) == SHMCOLL_OK);
    REQUIRE(data[0] == self->size && data[bytes - 1] == self->size);
    free(data);
    return calls_of(self->team, "allreduce", algorithm) == before + 1;
}

static const char some_rules[] = V1 "allreduce 3   64K  max  release_gather\n"
                                    "allreduce 2-4 16   24   sliced\n"
                                    "allreduce 4   0    16   exchange\n"
                                    "allreduce 3   2000 3000 lines\n"
                                    "barrier   3   0    max  release_gather\n";

static void rules_decide_their_own_calls(member *self)
{
    const shmcoll_reduction ordered = {.apply = add_bytes, .element_bytes = 1, .ordered = true};
    REQUIRE(allreduce_takes(self, 15, &sum, "lines"));
    REQUIRE(allreduce_takes(self, 16, &sum, "sliced"));
    REQUIRE(allreduce_takes(self, 23, &sum, "sliced"));
    REQUIRE(allreduce_takes(self, 23, &ordered, "lines"));
    REQUIRE(allreduce_takes(self, 24, &sum, "lines"));
    REQUIRE(allreduce_takes(self, 2999, &sum, "lines"));
    REQUIRE(!allreduce_takes(self, 3000, &sum, "lines"));
    REQUIRE(!allreduce_takes(self, 65535, &sum, "release_gather"));
    REQUIRE(allreduce_takes(self, 65536, &sum, "release_gather"));
    REQUIRE(shmcoll_barrier(self->team) == SHMCOLL_OK);
    REQUIRE(calls_of(self->team, "barrier", "release_gather") == 1);

    shmcoll_call call = {self->team, .args.operation = SHMCOLL_ALLREDUCE, .bytes = 20};
    REQUIRE(shmcoll_select_rule(&call)->line == 3);
    call.ordered = true;
    REQUIRE(!shmcoll_select_rule(&call));
}

static void settings_decide(member *self)
{
    REQUIRE(allreduce_takes(self, 16, &sum, "exchange"));
    REQUIRE(allreduce_takes(self, 65536, &sum, "exchange"));
    REQUIRE(shmcoll_barrier(self->team) == SHMCOLL_DECLINED_SETTING);
}

static void a_rule_beats_the_built_in_choice_but_not_a_setting(void **state)
{
    (void) state;
    run_with_file((team_plan){3, .body = rules_decide_their_own_calls}, some_rules);
    run_with_file((team_plan){3, settings_decide,
                              .settings = "ALLREDUCE_ALGORITHM=exchange BARRIER_ALGORITHM=host"},
                  some_rules);
}

static void check_fast_paths(member *self)
{
    const shmcoll_selection *selection = self->team->selection;
    REQUIRE(selection[SHMCOLL_BCAST].one_span_below == SHMCOLL_LINES_MOST_BYTES + 1);
    REQUIRE(selection[SHMCOLL_REDUCE].one_span_below == 100);
    REQUIRE(selection[SHMCOLL_ALLREDUCE].one_span_below ==
            selection[SHMCOLL_ALLREDUCE].lines_suit_below);
    REQUIRE(selection[SHMCOLL_ALLREDUCE].one_span_below > 8 &&
            selection[SHMCOLL_BARRIER].one_span_below > 0);
}

static void small_messages_still_take_the_fast_path(void **state)
{
    (void) state;
    run_with_file((team_plan){2, .body = check_fast_paths},
                  V1 "bcast 2 600 4K lines\nbcast 2 8 600 lines\nreduce 2 100 200 sliced\n"
                     "allreduce 2 0 8 lines\nallreduce 2 1K max release_gather\n");
}

/* ---- Any table at all ---- */

static const uint32_t borders[] = {0, 1, 8, 56, 57, 200, 448, 449, 600, 896, 897, 2000, 9000};

static void write_random_rules(FILE *file, uint32_t dice)
{
    enum { RULES_EACH = SHMCOLL_TEAM_MOST_RULES / SHMCOLL_OPERATION_COUNT };
    fputs(V1, file);
    for (int op = 0; op < SHMCOLL_OPERATION_COUNT; op++) {
        const char *names[SHMCOLL_ALGORITHM_COUNT];
        uint32_t count = 0, from = draw(&dice, 2) * draw(&dice, 8);
        for (shmcoll_algorithm row = 0; row < SHMCOLL_ALGORITHM_COUNT; row++)
            if (shmcoll_serves(row, op))
                names[count++] = shmcoll_algorithms[row].name;
        for (int i = 0; i < RULES_EACH; i++) {
            const uint32_t below = from + 1 + draw(&dice, 3);
            if (below >= COUNT_OF(borders))
                break;
            fprintf(file, "%s 2-99 %u %u %s\n", shmcoll_operations[op].name, borders[from],
                    borders[below], names[draw(&dice, count)]);
            from = below + draw(&dice, 2);
        }
    }
}

static void require_fast_paths_to_match(member *self)
{
    for (shmcoll_operation op = 0; op <= SHMCOLL_EXSCAN; op++) {
        shmcoll_call call = {self->team, .args.operation = op, .info = &shmcoll_operations[op],
                             .combiner.element_bytes = 1};
        REQUIRE(self->team->selection[op].one_span_below <= SHMCOLL_LINES_MOST_BYTES + 1);
        for (; call.bytes < self->team->selection[op].one_span_below; call.bytes++)
            REQUIRE(shmcoll_select(&call) == SHMCOLL_ALG_LINES);
    }
}

/* Rank 1 expects a length that has another rule than the root's. */
static void require_mismatches_to_be_errors(member *self)
{
    char data[9000] = "";
    for (size_t i = 0; i < COUNT_OF(borders); i++) {
        for (size_t j = 0; j < COUNT_OF(borders); j++) {
            const size_t bytes = borders[self->rank == 1 ? j : i];
            REQUIRE(shmcoll_bcast(self->team, data, bytes, NULL, 0) ==
                    (bytes == borders[i] ? SHMCOLL_OK : SHMCOLL_ERR_MISMATCH));
        }
    }
}

/* The ranks of a sequence mix calls on the fast path, layouts and requests. */
static void play_under_rules(member *self)
{
    REQUIRE(self->team->config.rules.count >= SHMCOLL_OPERATION_COUNT);
    require_fast_paths_to_match(self);
    require_mismatches_to_be_errors(self);
    play_sequence(self, &(sequence){with_effort(200), 1024, .seed = 1});
    play_sequence(self, &(sequence){with_effort(50), 16384, .seed = 2});
}

static void no_table_makes_ranks_disagree(void **state)
{
    (void) state;
    static const int sizes[] = {2, 3, 4, 5, 11};
    for (uint32_t round = 0; round < 4 * COUNT_OF(sizes); round++) {
        char text[8192];
        FILE *file = fmemopen(text, sizeof text, "w");
        assert_non_null(file);
        write_random_rules(file, scramble(test_seed()) + round);
        fclose(file);
        run_with_file((team_plan){sizes[round % COUNT_OF(sizes)], play_under_rules,
                                  .settings = "BCAST_RADIX=2", .roomy = round % 2},
                      text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rule_beats_the_built_in_choice_but_not_a_setting),
        cmocka_unit_test(small_messages_still_take_the_fast_path),
        cmocka_unit_test(no_table_makes_ranks_disagree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
