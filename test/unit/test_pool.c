/* Teams in the pool: making and freeing them at once, reusing their memory, and taking the cells of
 * idle ones. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sequence.h"
#include "team/team.h"

enum { KIB = 1024, MIB = 1024 * KIB, MOST_RANKS = 256 };

static const shmcoll_reduction sum_of_ints = {SHMCOLL_SUM, SHMCOLL_INT32, .apply = NULL};

/* The ranks from `first` on, in steps of `step`. */
typedef struct {
    int first, step, size;
} subset;

static subset everyone(const member *self)
{
    return (subset){0, 1, self->size};
}

/* Makes `part` the caller's rank in that team. It has no team if the caller is not a member. */
static shmcoll_status open_team(const member *self, subset ranks, uint64_t identity, member *part)
{
    int members[MOST_RANKS];
    *part = *self;
    part->team = NULL;
    part->rank = -1;
    for (int rank = 0; rank < ranks.size; rank++) {
        members[rank] = ranks.first + rank * ranks.step;
        part->rank = members[rank] == self->rank ? rank : part->rank;
    }
    part->size = ranks.size;
    part->host = (shmcoll_host){part->rank, part->size, .cpus = NULL};
    return part->rank < 0 ? SHMCOLL_OK
                          : shmcoll_team_open(&part->host, identity, members, &part->team);
}

static shmcoll_status sum(const member *part, size_t bytes)
{
    const size_t count = bytes / sizeof(int32_t);
    int32_t *values = malloc(bytes);
    REQUIRE(values);
    for (size_t i = 0; i < count; i++)
        values[i] = (int32_t) i + part->rank;
    const shmcoll_status status =
        shmcoll_allreduce(part->team, values, values, count, &sum_of_ints, NULL);
    for (size_t i = 0; i < count; i++)
        REQUIRE(values[i] == (status
                                  ? (int32_t) i + part->rank
                                  : (int32_t) i * part->size + part->size * (part->size - 1) / 2));
    free(values);
    return status;
}

static uint64_t used_by_all(member *self)
{
    meet_all(self);
    const uint64_t used = shmcoll_node_query().used_bytes;
    meet_all(self);
    return used;
}

/* ---- Reuse ---- */

/* Nothing holds the ranks together, so some free a team while others have yet to come to it. A few
 * teams are alive at a time, and are used again after others have taken their cells. */
static void churn(member *self, uint32_t thread)
{
    enum { ALIVE = 3 };
    const subset choices[] = {everyone(self),
                              {self->size - 1, -1, self->size},
                              {0, 2, (self->size + 1) / 2},
                              {1, 1, self->size - 1},
                              {self->rank, 1, 1}};
    member parts[ALIVE] = {0};
    uint32_t dice = scramble(test_seed() + thread), reused = 0;
    for (uint32_t round = 0; round < (uint32_t) with_effort(300); round++) {
        member *part = &parts[draw(&dice, ALIVE)];
        const subset ranks = choices[draw(&dice, COUNT_OF(choices))];
        const bool replaces = draw(&dice, 3),
                   slow = (int) draw(&dice, 4 * self->size) == self->rank;
        if (replaces) {
            if (slow)
                usleep(500);
            shmcoll_team_free(part->team);
            REQUIRE(open_team(self, ranks, (uint64_t) thread << 32 | round, part) == SHMCOLL_OK);
            reused += part->team && part->team->listing.generation > 1;
        }
        const sequence script = {.calls = (int) draw(&dice, 4), 40 * KIB, draw(&dice, UINT32_MAX)};
        if (part->team)
            play_sequence(part, &script);
    }
    for (int i = 0; i < ALIVE; i++)
        shmcoll_team_free(parts[i].team);
    REQUIRE(reused > 0);
}

static void teams_come_and_go(member *self)
{
    churn(self, 0);
}

static void *churn_in_second_thread(void *self)
{
    this_member = self;
    churn(self, 1);
    return NULL;
}

static void threads_make_and_free_teams_at_once(member *self)
{
    pthread_t second;
    REQUIRE(pthread_create(&second, NULL, churn_in_second_thread, self) == 0);
    churn(self, 0);
    pthread_join(second, NULL);
}

/* The root is done with the team before the other rank has come to it. */
static void a_slow_rank_still_gets_its_message(member *self)
{
    enum { TEAMS = 40 };
    member part;
    if (self->rank == 1)
        meet_all(self);
    for (int32_t i = 0; i < TEAMS; i++) {
        int32_t value = self->rank == 0 ? i : -1;
        REQUIRE(open_team(self, everyone(self), (uint64_t) i, &part) == SHMCOLL_OK);
        REQUIRE(part.team->listing.generation == 1);
        REQUIRE(shmcoll_bcast(part.team, &value, sizeof value, NULL, 0) == SHMCOLL_OK &&
                value == i);
        shmcoll_team_free(part.team);
    }
    if (self->rank == 0)
        meet_all(self);
}

/* Its line would be the first that the next team reads. */
static void an_unread_message_is_not_inherited(member *self)
{
    member part;
    int32_t value = 1;
    REQUIRE(open_team(self, everyone(self), 1, &part) == SHMCOLL_OK);
    if (self->rank == 0)
        REQUIRE(shmcoll_bcast(part.team, &value, sizeof value, NULL, 0) == SHMCOLL_OK);
    shmcoll_team_free(part.team);
    meet_all(self);

    REQUIRE(open_team(self, everyone(self), 2, &part) == SHMCOLL_OK);
    value = self->rank == 0 ? 2 : 0;
    if (self->rank == 0)
        usleep(20000);
    REQUIRE(shmcoll_bcast(part.team, &value, sizeof value, NULL, 0) == SHMCOLL_OK && value == 2);
    shmcoll_team_free(part.team);
}

/* That a rank has freed the earlier team must not end a long wait in this one. */
static void a_rank_that_left_the_last_team_is_awaited(member *self)
{
    member part;
    for (uint32_t round = 1; round <= 2; round++) {
        REQUIRE(open_team(self, everyone(self), round, &part) == SHMCOLL_OK);
        REQUIRE(part.team->listing.generation == round);
        REQUIRE(shmcoll_barrier(part.team) == SHMCOLL_OK);
        shmcoll_team_free(part.team);
        meet_all(self);
        if (self->rank == 1)
            usleep(100000);
    }
}

static void a_rank_that_leaves_the_pool_is_not_awaited(member *self)
{
    member part = {0};
    if (self->rank == 1) {
        shmcoll_pool_leave(1);
    } else {
        REQUIRE(open_team(self, everyone(self), 1, &part) == SHMCOLL_OK);
        REQUIRE(shmcoll_barrier(part.team) == SHMCOLL_ERR_PEER);
    }
    meet_all(self);
    if (self->rank == 1)
        REQUIRE(open_team(self, everyone(self), 1, &part) == SHMCOLL_OK);
    shmcoll_team_free(part.team);
}

static void changed_settings_reach_the_next_team(member *self)
{
    member part;
    for (int round = 0; round < 2; round++) {
        REQUIRE(open_team(self, everyone(self), (uint64_t) round, &part) == SHMCOLL_OK);
        REQUIRE(sum(&part, 8) == (round ? SHMCOLL_DECLINED_SETTING : SHMCOLL_OK));
        shmcoll_team_free(part.team);
        meet_all(self);
        shmcoll_setting_set("SHMCOLL_ALLREDUCE_ALGORITHM", "host");
        meet_all(self);
    }
}

/* ---- The steady state ---- */

/* One thread stands for both ranks, so that nobody waits. */
static void use_a_team_of_two(uint64_t identity, void *values, size_t bytes)
{
    static const int members[] = {0, 1};
    shmcoll_team *teams[2];
    shmcoll_request *requests[2];
    for (int rank = 0; rank < 2; rank++) {
        const shmcoll_data data = {.buffer = (char *) values + (size_t) rank * bytes,
                                   .bytes = bytes};
        const shmcoll_collective call = {SHMCOLL_ALLREDUCE, 0, data, data, &sum_of_ints};
        REQUIRE(shmcoll_team_open(&(shmcoll_host){rank, 2, .cpus = NULL}, identity, members,
                                  &teams[rank]) == SHMCOLL_OK);
        REQUIRE(shmcoll_start(teams[rank], &call, NULL, &requests[rank]) == SHMCOLL_OK);
    }
    while (shmcoll_progress())
        continue;
    for (int rank = 0; rank < 2; rank++) {
        REQUIRE(shmcoll_request_test(requests[rank]) == SHMCOLL_OK);
        shmcoll_request_free(requests[rank]);
        shmcoll_team_free(teams[rank]);
    }
}

/* Any other system call of this thread ends the process. The clock is one on some machines. */
static bool forbid_system_calls(void)
{
#define ALLOW(name)                                        \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(getrusage),
        ALLOW(clock_gettime),
        ALLOW(write),
        ALLOW(exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    const struct sock_fprog filter = {COUNT_OF(steps), steps};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

static void reuse_makes_no_system_call_and_touches_no_page(member *self)
{
    enum { ROUNDS = 200, BYTES = 64 * KIB, SKIPPED = 77 };
    static int32_t values[2 * BYTES / sizeof(int32_t)];
    struct rusage before, after;
    if (self->rank != 0)
        return;
    if (is_sanitized())
        _exit(SKIPPED); /* a sanitizer takes pages of its own */
    for (uint64_t round = 0; round < ROUNDS; round++)
        use_a_team_of_two(round, values, round % 2 ? BYTES : 8);
    if (!forbid_system_calls())
        _exit(SKIPPED);
    getrusage(RUSAGE_THREAD, &before);
    for (uint64_t round = 0; round < ROUNDS; round++)
        use_a_team_of_two(round, values, round % 2 ? BYTES : 8);
    getrusage(RUSAGE_THREAD, &after);
    REQUIRE(after.ru_minflt == before.ru_minflt);
    _exit(0);
}

/* ---- Memory ---- */

static size_t ring_bytes(const member *part)
{
    return part->team->bulk.region.slab_bytes;
}

static void a_busy_team_gets_the_cells_of_idle_ones(member *self)
{
    member parts[30];
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            if (round == 0)
                REQUIRE(open_team(self, everyone(self), i, &parts[i]) == SHMCOLL_OK);
            REQUIRE(sum(&parts[i], 64 * KIB) == SHMCOLL_OK);
            REQUIRE(ring_bytes(&parts[i]) == 2 * MIB);
            meet_all(self);
        }
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        shmcoll_team_free(parts[i].team);
}

/* The limit has room for 18 teams' small rings. */
static void kept_teams_make_way_for_cells(member *self)
{
    member parts[18];
    if (shmcoll_page_bytes() != 4 * KIB)
        return;
    for (uint64_t i = 0; i < COUNT_OF(parts); i++)
        REQUIRE(open_team(self, everyone(self), i, &parts[i]) == SHMCOLL_OK);
    for (size_t i = 1; i < COUNT_OF(parts); i++)
        shmcoll_team_free(parts[i].team);
    meet_all(self);
    REQUIRE(sum(&parts[0], 64 * KIB) == SHMCOLL_OK && ring_bytes(&parts[0]) >= 32 * KIB);
    shmcoll_team_free(parts[0].team);
}

/* The harness requires that nothing is charged in the end. */
static void locked_pages_are_given_back(member *self)
{
    member part;
    REQUIRE(open_team(self, everyone(self), 1, &part) == SHMCOLL_OK);
    if (!is_sanitized()) /* a sanitizer turns munlock into nothing */
        syscall(SYS_mlock, part.team->region.common, part.team->region.segment.segment_id.bytes);
    meet_all(self);
    shmcoll_team_free(part.team);
}

static void a_forked_child_cannot_leave_for_its_parent(member *self)
{
    member part;
    int status = 0;
    meet_all(self);
    if (self->rank == 1) {
        const pid_t child = fork();
        if (child == 0) {
            shmcoll_pool_leave(1);
            _exit(0);
        }
        REQUIRE(waitpid(child, &status, 0) == child && status == 0);
        usleep(100000);
    }
    REQUIRE(open_team(self, everyone(self), 1, &part) == SHMCOLL_OK);
    REQUIRE(shmcoll_barrier(part.team) == SHMCOLL_OK);
    shmcoll_team_free(part.team);
}

static void a_team_of_one_takes_no_cells(member *self)
{
    member part;
    REQUIRE(open_team(self, (subset){self->rank, 1, 1}, 1, &part) == SHMCOLL_OK);
    const uint64_t before = used_by_all(self);
    REQUIRE(sum(&part, MIB) == SHMCOLL_OK);
    REQUIRE(used_by_all(self) == before);
    shmcoll_team_free(part.team);
}

/* The limit has room for two teams' small rings. */
static void all_are_declined_alike_until_a_team_is_freed(member *self)
{
    member parts[3];
    if (shmcoll_page_bytes() != 4 * KIB)
        return;
    for (uint64_t i = 0; i < 3; i++)
        REQUIRE(open_team(self, everyone(self), i, &parts[i]) ==
                (i < 2 ? SHMCOLL_OK : SHMCOLL_DECLINED_LIMIT));
    REQUIRE(sum(&parts[0], 64 * KIB) == SHMCOLL_OK);
    shmcoll_team_decline_long_calls(parts[0].team);
    REQUIRE(sum(&parts[0], 64 * KIB) == SHMCOLL_DECLINED_LIMIT);
    REQUIRE(sum(&parts[0], 2 * KIB) == SHMCOLL_OK);
    shmcoll_team_free(parts[0].team);
    meet_all(self);

    /* Other members, so the memory has to be given up and cut anew. */
    REQUIRE(open_team(self, (subset){1, -1, 2}, 3, &parts[2]) == SHMCOLL_OK);
    REQUIRE(sum(&parts[2], 8) == SHMCOLL_OK);
    shmcoll_team_free(parts[1].team);
    shmcoll_team_free(parts[2].team);
}

static void bad_arguments_are_refused(member *self)
{
    shmcoll_team *team = self->team;
    const shmcoll_host host = {0, 2, .cpus = NULL};
    REQUIRE(shmcoll_team_open(&host, 1, NULL, &team) == SHMCOLL_ERR_ARGUMENT && !team);
    REQUIRE(shmcoll_team_open(&host, 1, (int[]){0, 2}, &team) == SHMCOLL_ERR_ARGUMENT);
    REQUIRE(shmcoll_team_open(&host, 1, (int[]){0, -1}, &team) == SHMCOLL_ERR_ARGUMENT);
    REQUIRE(shmcoll_team_open(NULL, 1, (int[]){0, 1}, &team) == SHMCOLL_ERR_ARGUMENT);
    REQUIRE(shmcoll_team_open(&host, 1, (int[]){0, 1}, NULL) == SHMCOLL_ERR_ARGUMENT);
}

#define POOL_TEST(size, function, ...) \
    TEAM_TEST(size, function, .pool = true, .no_team = true, __VA_ARGS__)

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(2, teams_come_and_go, .settings = ""),
        POOL_TEST(5, teams_come_and_go, .settings = "LIMIT=4M"),
        POOL_TEST(8, teams_come_and_go, .machine = "pack:2 [numa] l3:2 core:2 pu:1", .roomy = true),
        POOL_TEST(3, threads_make_and_free_teams_at_once, .settings = "LIMIT=4M"),
        POOL_TEST(2, a_slow_rank_still_gets_its_message, .settings = ""),
        POOL_TEST(2, an_unread_message_is_not_inherited, .settings = ""),
        POOL_TEST(2, a_rank_that_left_the_last_team_is_awaited, .settings = ""),
        POOL_TEST(2, a_rank_that_leaves_the_pool_is_not_awaited, .settings = ""),
        POOL_TEST(2, changed_settings_reach_the_next_team, .settings = ""),
        POOL_TEST(2, reuse_makes_no_system_call_and_touches_no_page, .settings = ""),
        POOL_TEST(2, a_busy_team_gets_the_cells_of_idle_ones, .settings = ""),
        POOL_TEST(2, kept_teams_make_way_for_cells, .settings = "LIMIT=512K"),
        POOL_TEST(2, locked_pages_are_given_back, .settings = ""),
        POOL_TEST(2, a_forked_child_cannot_leave_for_its_parent, .settings = ""),
        POOL_TEST(2, a_team_of_one_takes_no_cells, .settings = ""),
        POOL_TEST(2, all_are_declined_alike_until_a_team_is_freed, .settings = "LIMIT=64K"),
        POOL_TEST(2, bad_arguments_are_refused, .settings = ""),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
