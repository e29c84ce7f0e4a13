#include "config/settings.h"
#include "processes.h"
#include "transport/wait.h"
#include "util/error.h"

#define KIB INT64_C(1024)
#define PRESET(name) (shmcoll_setting_info_of(SHMCOLL_SETTING_##name)->preset)

static int64_t number_of(const char *name)
{
    int64_t value = -1;
    CHECK(shmcoll_setting_number(name, &value) == SHMCOLL_OK);
    return value;
}

static bool reads(const char *name, const char *expected)
{
    char text[64];
    return shmcoll_setting_text(name, text, sizeof text) == SHMCOLL_OK && !strcmp(text, expected);
}

static bool comes_from(shmcoll_setting setting, const char *expected)
{
    char origin[96];
    shmcoll_settings_origin(setting, origin, sizeof origin);
    return strcmp(origin, expected) == 0;
}

static bool accepts(const char *name, const char *text, int64_t expected)
{
    return shmcoll_setting_set(name, text) == SHMCOLL_OK && number_of(name) == expected;
}

static bool refuses(const char *name, const char *text)
{
    const int64_t before = number_of(name);
    return shmcoll_setting_set(name, text) == SHMCOLL_ERR_ARGUMENT && number_of(name) == before &&
           strstr(shmcoll_last_error(), name);
}

static void every_default_can_be_written_and_read_back(test_rank *self)
{
    (void) self;
    for (shmcoll_setting setting = 0; setting < SHMCOLL_SETTING_COUNT; setting++) {
        const shmcoll_setting_info *row = shmcoll_setting_info_of(setting);
        char text[64];
        CHECK(comes_from(setting, "default"));
        CHECK(shmcoll_setting_text(row->name, text, sizeof text) == SHMCOLL_OK);
        CHECK(accepts(row->name, text, row->preset));
    }
}

static void sizes_take_suffixes(test_rank *self)
{
    (void) self;
    const char *name = "SHMCOLL_LIMIT";
    static const char *const same[] = {"65536", "65536B", "64K", "64k", "64KB", " 64 kib\t", NULL};
    for (const char *const *text = same; *text; text++)
        CHECK(accepts(name, *text, 64 * KIB) && reads(name, "64KiB"));
    CHECK(accepts(name, "1MiB", KIB * KIB) && accepts(name, "1 MiB", KIB * KIB));
    CHECK(accepts(name, "1G", KIB * KIB * KIB) && reads(name, "1GiB"));
    CHECK(accepts(name, "1025", 1025) && reads(name, "1025"));
    CHECK(accepts(name, "0", 0) && reads(name, "0"));

    static const char *const bad[] = {"K", "-1", "1.5M", "1KK", "1 1", "0x10", "2T", NULL};
    for (const char *const *text = bad; *text; text++)
        CHECK(refuses(name, *text));
    CHECK(refuses(name, "18446744073709551617")); /* 1 if it wrapped */
    CHECK(refuses(name, "18014398509481985K"));   /* 1K if it wrapped */
    CHECK(refuses("SHMCOLL_BCAST_BUFFER", "1"));
}

/* Programs may compare these numbers, so a new algorithm must not move them. */
static void algorithms_keep_their_positions(test_rank *self)
{
    (void) self;
    CHECK(accepts("SHMCOLL_BARRIER_ALGORITHM", "release_gather", 3));
    CHECK(accepts("SHMCOLL_REDUCE_ALGORITHM", "fold", 5));
    CHECK(accepts("SHMCOLL_ALLREDUCE_ALGORITHM", "sliced", 4));
    CHECK(accepts("SHMCOLL_ALLREDUCE_ALGORITHM", "exchange", 5));
    CHECK(accepts("SHMCOLL_ALLGATHERV_ALGORITHM", "relayed", 5));
    CHECK(accepts("SHMCOLL_REDUCE_SCATTER_ALGORITHM", "batched", 4));
    CHECK(accepts("SHMCOLL_EXSCAN_ALGORITHM", "doubling", 4));
    CHECK(refuses("SHMCOLL_BCAST_ALGORITHM", "sliced"));
}

static void numbers_flags_and_choices(test_rank *self)
{
    (void) self;
    CHECK(accepts("SHMCOLL_BCAST_RADIX", " 010 ", 10));
    CHECK(accepts("SHMCOLL_BCAST_RADIX", "2147483647", INT32_MAX));
    CHECK(refuses("SHMCOLL_BCAST_RADIX", "2147483648") && refuses("SHMCOLL_BCAST_RADIX", "0"));
    CHECK(refuses("SHMCOLL_BCAST_RADIX", "1K"));

    static const char *const flags[] = {"0", "1", "no", "YES", "False", "true", "off", " On "};
    for (int i = 0; i < 8; i++)
        CHECK(accepts("SHMCOLL_REPORT", flags[i], i % 2));
    CHECK(refuses("SHMCOLL_REPORT", "2"));

    CHECK(accepts("SHMCOLL_WAIT", " YiElD\n", 2) && reads("SHMCOLL_WAIT", "yield"));
    CHECK(refuses("SHMCOLL_WAIT", "spi") && refuses("SHMCOLL_WAIT", "spin yield"));
    const shmcoll_settings settings = shmcoll_settings_current();
    CHECK(settings.value[SHMCOLL_SETTING_WAIT] == SHMCOLL_WAIT_YIELD);
    CHECK(settings.value[SHMCOLL_SETTING_WAIT] != SHMCOLL_WAIT_AUTO);
    CHECK(comes_from(SHMCOLL_SETTING_WAIT, "shmcoll_setting_set"));
    CHECK(accepts("SHMCOLL_WAIT", NULL, 0) && comes_from(SHMCOLL_SETTING_WAIT, "default"));
}

static void paths_and_bad_calls(test_rank *self)
{
    (void) self;
    static char endless[8192];
    memset(endless, 'x', sizeof endless - 1);
    CHECK(accepts("SHMCOLL_REPORT_FILE", " /a b/%n ", 1));
    CHECK(refuses("SHMCOLL_REPORT_FILE", endless) && reads("SHMCOLL_REPORT_FILE", "/a b/%n"));
    char cut[3];
    CHECK(shmcoll_setting_text("SHMCOLL_WAIT", cut, sizeof cut) == SHMCOLL_OK);
    CHECK(strcmp(cut, "au") == 0);

    CHECK(shmcoll_setting_text("SHMCOLL_WAIT", cut, 0) == SHMCOLL_ERR_ARGUMENT);
    CHECK(shmcoll_setting_number("SHMCOLL_WAIT", NULL) == SHMCOLL_ERR_ARGUMENT);
    CHECK(shmcoll_setting_set(NULL, "1") == SHMCOLL_ERR_ARGUMENT);
    CHECK(shmcoll_setting_set(endless, "1") == SHMCOLL_ERR_ARGUMENT);
    CHECK(shmcoll_setting_set("SHMCOLL_wait", "spin") == SHMCOLL_ERR_ARGUMENT);
    CHECK(strstr(shmcoll_last_error(), "did you mean SHMCOLL_WAIT?"));
}

static void variables_have_an_order_of_precedence(test_rank *self)
{
    static const char *const names[] = {"SHMCOLL_WARM_UP", "MPIR_CVAR_POSIX_NUM_COLLS_THRESHOLD",
                                        "MPIR_PARAM_POSIX_NUM_COLLS_THRESHOLD",
                                        "MPICH_POSIX_NUM_COLLS_THRESHOLD"};
    static const char *const values[] = {"100", "101", "102", "103"};
    const int winner = self->host.rank;
    for (int i = 0; i < 4; i++)
        setenv(names[i], i < winner ? " " : values[i], 1);
    CHECK(number_of("SHMCOLL_WARM_UP") == 100 + winner);
    CHECK(comes_from(SHMCOLL_SETTING_WARM_UP, names[winner]));
}

static void mpich_variables_keep_their_units(test_rank *self)
{
    setenv("MPIR_CVAR_COLL_SHM_LIMIT_PER_NODE", self->host.rank ? "2M" : "2048", 1);
    setenv("MPIR_CVAR_BCAST_INTRANODE_BUFFER_TOTAL_SIZE", "2048", 1);
    CHECK(number_of("SHMCOLL_LIMIT") == 2 * KIB * KIB);
    CHECK(number_of("SHMCOLL_BCAST_BUFFER") == 2048);
}

static void use_a_bad_environment(test_rank *self)
{
    (void) self;
    setenv("SHMCOLL_WAIT", "%s\nfast", 1);
    setenv("MPIR_CVAR_COLL_SHM_LIMIT_PER_NODE", "lots", 1);
    setenv("SHMCOLL_BCAST_RADIX", "0", 1);
    setenv("MPIR_CVAR_BCAST_INTRANODE_TREE_KVAL", "77", 1);
    setenv("SHMCOLL_WIAT", "spin", 1);
    setenv("SHMCOLL_ELEPHANT", "1", 1);
    setenv("SHMCOLL_EMPTY", "", 1);
    CHECK(number_of("SHMCOLL_WAIT") == 0 && comes_from(SHMCOLL_SETTING_WAIT, "default"));
    CHECK(number_of("SHMCOLL_LIMIT") == PRESET(LIMIT));
    CHECK(number_of("SHMCOLL_BCAST_RADIX") == PRESET(BCAST_RADIX));
}

static void each_fault_gets_one_line(void **state)
{
    (void) state;
    run_processes(1, use_a_bad_environment);
    assert_int_equal(times_printed("\n"), 5);
    assert_int_equal(times_printed("shmcoll: SHMCOLL_WAIT=\"%s?fast\" is not valid: expected auto, "
                                   "spin, yield or sleep; using the default, auto\n"),
                     1);
    assert_int_equal(times_printed("PER_NODE=\"lots\" is not valid: expected a size from 0 to"), 1);
    assert_int_equal(times_printed("SHMCOLL_WIAT is not a setting; did you mean SHMCOLL_WAIT?"), 1);
    assert_int_equal(times_printed("SHMCOLL_ELEPHANT is not a setting\n"), 1);
}

static void agree_on_like_environments(test_rank *self)
{
    const bool odd = self->host.rank % 2;
    setenv(odd ? "SHMCOLL_ONE" : "SHMCOLL_TWO", "1", 1);
    setenv(odd ? "SHMCOLL_TWO" : "SHMCOLL_ONE", "1", 1);
    setenv("SHMCOLL_WAIT", odd ? "spin" : "SPIN", 1);
    setenv("SHMCOLL_REPORT_FILE", odd ? "odd" : "even", 1);
    CHECK(shmcoll_job_agree(&self->host) == SHMCOLL_OK && self->exchanges == 1);
    CHECK(reads("SHMCOLL_REPORT_FILE", odd ? "odd" : "even"));
    CHECK(comes_from(SHMCOLL_SETTING_WAIT, "SHMCOLL_WAIT"));
}

static void like_ranks_exchange_once_and_warn_once(void **state)
{
    (void) state;
    run_processes(MOST_RANKS, agree_on_like_environments);
    assert_int_equal(times_printed("\n"), 2);
    assert_int_equal(times_printed("SHMCOLL_ONE "), 1);
}

static void agree_on_unlike_environments(test_rank *self)
{
    const int rank = self->host.rank;
    setenv("SHMCOLL_WAIT", rank == 0 ? "yield" : "spin", 1);
    setenv("SHMCOLL_REPORT", rank == 3 ? "1" : "", 1);
    setenv("SHMCOLL_CPU", rank >= 2 ? "abacus" : "", 1);
    for (int i = 8 * rank; rank > 0 && i > 0; i--) {
        char name[32];
        snprintf(name, sizeof name, "SHMCOLL_STRAY_%d", i);
        setenv(name, "1", 1);
    }
    CHECK(shmcoll_job_agree(&self->host) == SHMCOLL_OK);
    CHECK(reads("SHMCOLL_WAIT", "yield") && reads("SHMCOLL_REPORT", "0"));
    CHECK(comes_from(SHMCOLL_SETTING_WAIT, rank == 0 ? "SHMCOLL_WAIT" : "rank 0"));
}

static void unlike_ranks_take_rank_0s_settings(void **state)
{
    (void) state;
    run_processes(4, agree_on_unlike_environments);
    assert_int_equal(times_printed("rank 0's are used: SHMCOLL_WAIT, SHMCOLL_REPORT\n"), 1);
    assert_int_equal(times_printed("abacus"), 1);
    assert_int_equal(times_printed("SHMCOLL_STRAY_"), 24);
    assert_int_equal(times_printed("\n"), 26);
}

static int broken_exchange(void *context, const void *mine, void *all, size_t bytes)
{
    (void) context, (void) mine, (void) all, (void) bytes;
    return 7;
}

static void agree_through_bad_hosts(test_rank *self)
{
    (void) self;
    setenv("SHMCOLL_CPU", "abacus", 1);
    CHECK(shmcoll_job_agree(NULL) == SHMCOLL_ERR_ARGUMENT);
    CHECK(shmcoll_job_agree(&(shmcoll_host){.rank = 1, .size = 1}) == SHMCOLL_ERR_ARGUMENT);
    CHECK(shmcoll_job_agree(&(shmcoll_host){.size = 2}) == SHMCOLL_ERR_ARGUMENT);
    const shmcoll_host broken = {.rank = 1, .size = 2, .exchange = broken_exchange};
    CHECK(shmcoll_job_agree(&broken) == SHMCOLL_ERR_CALLBACK);
    CHECK(shmcoll_job_agree(&(shmcoll_host){.size = 1}) == SHMCOLL_OK);
}

static void a_failed_agreement_loses_no_warning(void **state)
{
    (void) state;
    run_processes(1, agree_through_bad_hosts);
    assert_int_equal(times_printed("abacus"), 1);
}

static void *change_the_path(void *path)
{
    CHECK(strcmp(shmcoll_last_error(), "no error") == 0);
    shmcoll_fail(SHMCOLL_ERR_MEMORY, "%s", (const char *) path);
    for (int round = 0; round < 2000; round++) {
        char text[8];
        CHECK(shmcoll_setting_set("SHMCOLL_REPORT_FILE", path) == SHMCOLL_OK);
        CHECK(shmcoll_setting_text("SHMCOLL_REPORT_FILE", text, sizeof text) == SHMCOLL_OK);
        CHECK(strcmp(text, "left") == 0 || strcmp(text, "right") == 0);
    }
    CHECK(strcmp(shmcoll_last_error(), path) == 0);
    return NULL;
}

static void threads_share_settings_but_not_errors(test_rank *self)
{
    (void) self;
    pthread_t other;
    CHECK(pthread_create(&other, NULL, change_the_path, "left") == 0);
    change_the_path("right");
    pthread_join(other, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROCESS_TEST(1, every_default_can_be_written_and_read_back),
        PROCESS_TEST(1, sizes_take_suffixes),
        PROCESS_TEST(1, algorithms_keep_their_positions),
        PROCESS_TEST(1, numbers_flags_and_choices),
        PROCESS_TEST(1, paths_and_bad_calls),
        PROCESS_TEST(4, variables_have_an_order_of_precedence),
        PROCESS_TEST(2, mpich_variables_keep_their_units),
        PROCESS_TEST(1, threads_share_settings_but_not_errors),
        cmocka_unit_test(each_fault_gets_one_line),
        cmocka_unit_test(like_ranks_exchange_once_and_warn_once),
        cmocka_unit_test(unlike_ranks_take_rank_0s_settings),
        cmocka_unit_test(a_failed_agreement_loses_no_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
