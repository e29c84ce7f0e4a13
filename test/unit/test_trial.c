/* How shmcoll tune decides, on made-up times. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "tools/cli/trial.h"

#include <cmocka.h>

static int built_in(shmcoll_operation operation, uint32_t bytes)
{
    (void) operation;
    return bytes <= 448     ? SHMCOLL_ALG_LINES
           : bytes <= 10000 ? SHMCOLL_ALG_EXCHANGE
                            : SHMCOLL_ALG_SLICED;
}

/* An algorithm's speedup at some lengths. Elsewhere all are equally fast. */
typedef struct {
    int algorithm;
    uint32_t least, most;
    double speedup;
    unsigned lost_rounds; /* a bit for each */
} edge;

static int measurements;

static void run_round(const tuning_trial *trial, trial_point *point, int round, const edge *edges)
{
    /* The machine changes between rounds by far more than any edge. */
    const double usual = round % 3 ? 100 : 400;
    double times[SHMCOLL_ALGORITHM_COUNT];
    for (int algorithm = 0; algorithm < SHMCOLL_ALGORITHM_COUNT; algorithm++)
        times[algorithm] = usual;
    for (const edge *at = edges; at->most > 0; at++)
        if (at->least <= point->bytes && point->bytes <= at->most &&
            !(at->lost_rounds >> round & 1))
            times[at->algorithm] /= at->speedup;
    trial_record(trial, point, times);
    measurements++;
}

static const char *wins_with(int rounds, const edge *edges)
{
    static tuning_trial trial;
    static char text[1024];
    trial_win wins[TRIAL_MOST_RULES];

    measurements = 0;
    trial_begin(&trial, SHMCOLL_ALLREDUCE, rounds, 1 << 20, built_in);
    for (int round = 0; round < rounds; round++)
        for (int i = 0; i < trial.point_count; i++)
            if (trial_is_open(&trial.points[i]))
                run_round(&trial, &trial.points[i], round, edges);
    const int count = trial_wins(&trial, wins);
    text[0] = '\0';
    for (int i = 0; i < count; i++)
        sprintf(text + strlen(text), "%u %u %s %.1f;", wins[i].rule.from, wins[i].rule.below,
                shmcoll_algorithms[wins[i].rule.algorithm].name, wins[i].speedup);
    return text;
}

#define REQUIRE_WINS(rounds, expected, ...) \
    assert_string_equal(wins_with(rounds, (const edge[]){__VA_ARGS__, {0}}), expected)

static void only_a_clear_win_counts(void **state)
{
    (void) state;
    REQUIRE_WINS(8, "", {SHMCOLL_ALG_SLICED, 2048, 2048, 1.09, 0});
    assert_int_equal(measurements, 2 * 18); /* a loser is not timed again */
    REQUIRE_WINS(8, "1536 3072 sliced 1.1;", {SHMCOLL_ALG_SLICED, 2048, 2048, 1.11, 0});
    REQUIRE_WINS(8, "1536 3072 sliced 3.0;", {SHMCOLL_ALG_SLICED, 2048, 2048, 3, 0x01});
    REQUIRE_WINS(8, "", {SHMCOLL_ALG_SLICED, 2048, 2048, 3, 0x81});
    REQUIRE_WINS(7, "", {SHMCOLL_ALG_SLICED, 2048, 2048, 3, 0x40});
    REQUIRE_WINS(16, "1536 3072 sliced 3.0;", {SHMCOLL_ALG_SLICED, 2048, 2048, 3, 0x81});
}

static void the_best_wins_and_neighbours_join(void **state)
{
    (void) state;
    REQUIRE_WINS(8, "768 6144 release_gather 1.5;6144 10001 sliced 1.3;",
                 {SHMCOLL_ALG_SLICED, 1024, 8192, 1.3, 0},
                 {SHMCOLL_ALG_RELEASE_GATHER, 1024, 1024, 2, 0},
                 {SHMCOLL_ALG_RELEASE_GATHER, 2048, 4096, 1.5, 0});
    REQUIRE_WINS(8, "10001 24576 exchange 2.0;786432 1572864 exchange 2.0;",
                 {SHMCOLL_ALG_EXCHANGE, 16384, 16384, 2, 0},
                 {SHMCOLL_ALG_EXCHANGE, 1 << 20, 1 << 20, 2, 0});
}

static void the_range_of_lines_gets_no_gap(void **state)
{
    (void) state;
    REQUIRE_WINS(8, "", {SHMCOLL_ALG_EXCHANGE, 64, 128, 2, 0});
    REQUIRE_WINS(8, "96 449 exchange 2.0;", {SHMCOLL_ALG_EXCHANGE, 8, 8, 2, 0},
                 {SHMCOLL_ALG_EXCHANGE, 128, 256, 2, 0});
    REQUIRE_WINS(8, "", {SHMCOLL_ALG_LINES, 1024, 1024, 2, 0});
    REQUIRE_WINS(8, "449 1536 lines 2.0;", {SHMCOLL_ALG_LINES, 512, 1024, 2, 0});
}

static void the_rules_fit_a_team(void **state)
{
    (void) state;
    edge edges[13] = {{0}};
    for (int i = 0; i < 12; i++)
        edges[i] = (edge){i % 2   ? SHMCOLL_ALG_RELEASE_GATHER
                          : i < 5 ? SHMCOLL_ALG_SLICED
                                  : SHMCOLL_ALG_EXCHANGE,
                          512U << i, 512U << i, 2, 0};
    int count = 0;
    for (const char *at = wins_with(8, edges); *at; at++)
        count += *at == ';';
    assert_int_equal(count, TRIAL_MOST_RULES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_clear_win_counts),
        cmocka_unit_test(the_best_wins_and_neighbours_join),
        cmocka_unit_test(the_range_of_lines_gets_no_gap),
        cmocka_unit_test(the_rules_fit_a_team),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
