/* The tuning file: its format, and how a job comes to one table. */
#include "config/settings.h"
#include "config/tuning.h"
#include "processes.h"
#include "scratch_file.h"

#define V1 "version 1\n"
#define VARIABLE "SHMCOLL_TUNING_FILE"

static shmcoll_tuning_table table;
static char why[SHMCOLL_TUNING_WHY_BYTES];

static bool parse(const char *text)
{
    return shmcoll_tuning_table_parse(&table, text, strlen(text), why);
}

static const char *describe(shmcoll_rules rules)
{
    static char text[8192];
    text[0] = '\0';
    for (const shmcoll_rule *rule = rules.rule; rule < rules.rule + rules.count; rule++) {
        const shmcoll_setting_info *setting =
            shmcoll_setting_info_of((shmcoll_setting) rule->operation);
        shmcoll_text_append(text, sizeof text, "%.5s %u %u ", setting->name + strlen("SHMCOLL_"),
                            rule->from, rule->below);
        shmcoll_text_append(text, sizeof text, "%s;", shmcoll_algorithms[rule->algorithm].name);
    }
    return text;
}

static void require_refusal(const char *text, const char *cause)
{
    if (parse(text) || table.count != 0 || !strstr(why, cause))
        fail_msg("\"%.200s\" gave \"%s\", not \"%s\"", text, why, cause);
}

/* ---- The format ---- */

static void spelling_does_not_matter(void **state)
{
    (void) state;
    static const char *const spellings[] = {
        V1 "bcast 4 1024 65536 lines\n",
        V1 "bcast 4 1KiB 64k lines",
        "version 1\r\n\r\nbcast 4 1K 64K lines\r\n",
        "# old Mac\rversion 1\rbcast 4 1K 64K lines\r",
        "\xef\xbb\xbfVERSION 1\nBcast 4 1kib 64KB LINES\n",
        "\n  # caf\xc3\xa9\n\tversion\t1 # one\n \t\n bcast  2-8\t1K 64K lines# why \n\n",
        V1 "bcast 3 0 max lines\n\xef\xbb\xbf" V1 "bcast 4-4 1K 64K lines\nbcast 5 0 MAX lines\n"};
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++) {
        if (!parse(spellings[i]))
            fail_msg("spelling %zu: %s", i, why);
        assert_string_equal(describe(shmcoll_tuning_table_rules_for(&table, 4)),
                            "BCAST 1024 65536 lines;");
        assert_int_equal(shmcoll_tuning_table_rules_for(&table, 9).count, 0);
    }
    assert_true(parse(V1) && table.count == 0);
}

/* Users' files hold these names. Add to the list, and never take from it. */
static void every_name_of_version_1_is_known(void **state)
{
    (void) state;
    static const char *const names[][2] = {
        {"barrier bcast", "lines release_gather"},
        {"reduce", "lines release_gather sliced"},
        {"allreduce", "lines release_gather sliced exchange"},
        {"allgather allgatherv gather gatherv scatter scatterv alltoall alltoallv alltoallw "
         "reduce_scatter reduce_scatter_block",
         "lines release_gather batched"},
        {"reduce allreduce reduce_scatter reduce_scatter_block", "fold"},
        {"allgather allgatherv", "relayed"},
        {"scan exscan", "lines release_gather doubling"}};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        for (shmcoll_strview ops = shmcoll_strview_trim(names[i][0]); ops.length > 0;) {
            const shmcoll_strview op = shmcoll_strview_split(&ops, ' ');
            for (shmcoll_strview rest = shmcoll_strview_trim(names[i][1]); rest.length > 0;) {
                const shmcoll_strview algorithm = shmcoll_strview_split(&rest, ' ');
                char text[128];
                snprintf(text, sizeof text, V1 "%.*s 2 0 max %.*s", (int) op.length, op.start,
                         (int) algorithm.length, algorithm.start);
                if (!parse(text))
                    fail_msg("%s", why);
            }
        }
    }
}

/* As the tuner of 0.1.0 wrote it. */
static void a_file_of_the_first_release_loads_whole(void **state)
{
    (void) state;
    assert_true(parse(
        "# A file for SHMCOLL_TUNING_FILE, from shmcoll tune. A rule names the algorithm for\n"
        "# calls of at least `from` bytes and fewer than `below`. Other calls keep the\n"
        "# built-in choice.\n"
        "version 1\n"
        "\n"
        "# operation           ranks   from     below    algorithm       # speedup when timed\n"
        "bcast                 2       449      768      lines           # 1.14 in single mode\n"
        "gather                2       449      768      lines           # 1.20 in single mode\n"
        "scatter               2       449      768      lines           # 1.17 in single mode\n"));
    assert_string_equal(describe(shmcoll_tuning_table_rules_for(&table, 2)),
                        "BCAST 449 768 lines;GATHE 449 768 lines;SCATT 449 768 lines;");
}

static void a_bad_line_is_named(void **state)
{
    (void) state;
    static const char *const cases[][2] = {
        {"", "line 1: the file ends without \"version 1\""},
        {"#\r\n\r\nbcast 2 0 8 lines", "line 3: \"bcast\" is not \"version\""},
        {"version", "line 1: expected"},
        {"version 0", "line 1: expected"},
        {"version 1 2", "line 1: expected"},
        {"version 2\nnew things", "line 1: version 2 needs a later release"},
        {V1 "bcast 2 0 8", "line 2: expected 5 words"},
        {V1 "bcast 2 0 1 MiB lines", "but found 6"},
        {V1 "bcast 2 0 8 lines\n\nbcas 2 8 9 lines", "line 4: \"bcas\" is not an operation"},
        {V1 "limit 2 0 8 lines", "\"limit\" is not an operation"},
        {V1 "%s\033%n 2 0 8 lines", "\"%s?%n\" is not"},
        {V1 "bcast 0 0 8 lines", "\"0\" is not a number of ranks"},
        {V1 "bcast 8-2 0 8 lines", "\"8-2\" is not"},
        {V1 "bcast 8- 0 8 lines", "\"8-\" is not"},
        {V1 "bcast 4294967298 0 8 lines", "\"4294967298\" is not"},
        {V1 "bcast 2 -1 8 lines", "\"-1\" is not a size"},
        {V1 "bcast 2 max max lines", "\"max\" is not a size"},
        {V1 "bcast 2 0 1.024 lines", "\"1.024\" is not a size"},
        {V1 "bcast 2 0 1,024 lines", "\"1,024\" is not a size"},
        {V1 "bcast 2 0 4G lines", "\"4G\" is not a size up to 2GiB"},
        {V1 "bcast 2 8 8 lines", "\"8\" is not more than"},
        {V1 "bcast 2 0 8 sliced", "\"sliced\" is not lines, release_gather or direct"},
        {V1 "bcast 2 0 8 host", "\"host\" is not"},
        {V1 "bcast 2 0 8 auto", "\"auto\" is not"},
        {V1 "bcast 2-8 0 9 lines\nbcast 4 8 max lines", "line 3: this rule overlaps the one on "
                                                        "line 2"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        require_refusal(cases[i][0], cases[i][1]);
    assert_false(shmcoll_tuning_table_parse(&table, "\xff\xfev\0e\0", 6, why));
    assert_non_null(strstr(why, "line 1: this is binary or UTF-16"));
}

static char *many_rules(int count, int per_team)
{
    static char text[SHMCOLL_TUNING_MOST_BYTES + 2];
    int length = sprintf(text, V1);
    for (int i = 0; i < count; i++)
        length += sprintf(text + length, "bcast %d %d %d lines\n", 2 + i / per_team, i, i + 1);
    return text;
}

static void the_limits_are_as_stated(void **state)
{
    (void) state;
    assert_true(parse(many_rules(1024, 96)) && table.count == 1024);
    require_refusal(many_rules(1025, 96), "line 1026: there are more than 1024 rules");
    require_refusal(many_rules(97, 97), "line 98: there are more than 96 rules for 2 ranks");

    char *text = many_rules(0, 1);
    memset(text + strlen(V1), '\n', 128 * 1024 - strlen(V1));
    assert_int_equal(shmcoll_tuning_read(scratch_file(text), &table, why), SHMCOLL_TUNING_GOOD);
    text[128 * 1024] = '\n';
    assert_int_equal(shmcoll_tuning_read(scratch_file(text), &table, why), SHMCOLL_TUNING_INVALID);
    assert_string_equal(why, "the file is longer than 128KiB");
}

static void only_a_regular_file_is_read(void **state)
{
    (void) state;
    int ends[2];
    char pipe_path[32];
    assert_int_equal(pipe(ends), 0);
    snprintf(pipe_path, sizeof pipe_path, "/proc/self/fd/%d", ends[0]);
    const char *const paths[] = {pipe_path, "/", "/dev/zero"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        assert_int_equal(shmcoll_tuning_read(paths[i], &table, why), SHMCOLL_TUNING_UNREADABLE);
        assert_string_equal(why, "cannot be read: not a regular file");
    }
}

/* ---- The job ---- */

enum { RANKS = 4 };

static const char absent[] = "a file that is not there";

/* What each rank finds, where NULL leaves the variable unset; and what all must end up with. */
static const char *const *files;
static const char *expected;

static void agree_on_files(test_rank *self)
{
    const char *text = files[self->host.rank];
    if (text)
        setenv(VARIABLE, text == absent ? "/absent/file" : scratch_file(text), 1);
    CHECK(shmcoll_job_agree(&self->host) == SHMCOLL_OK);
    if (files[0] == files[1] && files[1] == files[2] && files[2] == files[3])
        CHECK(self->exchanges == 1);

    CHECK(parse(expected));
    for (int32_t ranks = 1; ranks < 16; ranks++) {
        const shmcoll_rules got = shmcoll_tuning_for(ranks);
        const shmcoll_rules wanted = shmcoll_tuning_table_rules_for(&table, ranks);
        CHECK(memcmp(&got, &wanted, sizeof got) == 0);
    }
}

static void require_job(const char *const found[RANKS], const char *used, const char *message)
{
    files = found;
    expected = used;
    run_processes(RANKS, agree_on_files);
    if (times_printed("\n") != (message != NULL) || (message && !strstr(printed, message)))
        fail_msg("the job printed \"%s\"", printed);
}

#define FOUND(...) ((const char *const[RANKS]){__VA_ARGS__})

static void any_one_rank_can_supply_the_table(void **state)
{
    (void) state;
    char *good = strdup(many_rules(1024, 96));
    require_job(FOUND(good, good, good, good), good, NULL);
    for (int reader = 0; reader < RANKS; reader++) {
        const char *found[RANKS] = {absent, NULL, absent, absent};
        found[reader] = good;
        require_job(found, good, NULL);
    }
    free(good);
}

static void a_job_warns_once(void **state)
{
    (void) state;
    const char *one = V1 "bcast 2 0 8 lines", *two = V1 "scan 2 0 8 lines\nscan 3 0 8 lines";
    const char *bad = V1 "bcast 2 0 8 lines\noops";
    require_job(FOUND(bad, bad, bad, bad), V1, "line 3: ");
    require_job(FOUND(absent, NULL, bad, bad), V1, "line 3: ");
    require_job(FOUND(absent, absent, absent, absent), V1, "\"/absent/file\": cannot be read");
    require_job(FOUND(NULL, absent, NULL, absent), V1, "No such file");
    require_job(FOUND(absent, one, two, two), one, "rank 1's is used and not rank 2's\n");
    require_job(FOUND(bad, bad, two, one), two, "rank 2's is used and not rank 0's: line 3: ");
    require_job(FOUND(V1, one, one, one), V1, "rank 0's is used");
}

static void change_the_file(test_rank *self)
{
    (void) self;
    CHECK(shmcoll_tuning_for(2).count == 0);
    CHECK(shmcoll_setting_set(VARIABLE, scratch_file(V1 "scan 2 9 10 lines\nbcast 2 8 max lines\n"
                                                        "scan 2 0 9 doubling")) == SHMCOLL_OK);
    CHECK(strcmp(describe(shmcoll_tuning_for(2)),
                 "BCAST 8 4294967295 lines;SCAN_ 0 9 doubling;SCAN_ 9 10 lines;") == 0);
    CHECK(shmcoll_setting_set(VARIABLE, scratch_file("oops")) == SHMCOLL_OK);
    CHECK(shmcoll_tuning_for(2).count == 0 && shmcoll_tuning_for(3).count == 0);
    CHECK(shmcoll_setting_set(VARIABLE, NULL) == SHMCOLL_OK);
    CHECK(shmcoll_tuning_for(2).count == 0);
}

static void a_process_follows_its_setting(void **state)
{
    (void) state;
    run_processes(1, change_the_file);
    assert_int_equal(times_printed("\n"), 1);
    assert_int_equal(times_printed("line 1: "), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spelling_does_not_matter),
        cmocka_unit_test(every_name_of_version_1_is_known),
        cmocka_unit_test(a_file_of_the_first_release_loads_whole),
        cmocka_unit_test(a_bad_line_is_named),
        cmocka_unit_test(the_limits_are_as_stated),
        cmocka_unit_test(only_a_regular_file_is_read),
        cmocka_unit_test(any_one_rank_can_supply_the_table),
        cmocka_unit_test(a_job_warns_once),
        cmocka_unit_test(a_process_follows_its_setting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
