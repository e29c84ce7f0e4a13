/* Each system call and allocation of set-up fails in turn, on one rank alone. The ranks are
 * processes, so that each does for itself what the engine does once per process. */
#include <limits.h>
#include <sys/stat.h>

#include "faults.h"
#include "processes.h"
#include "sys/segment.h"
#include "trials.h"

enum { RANKS = 3, LONG_BYTES = 40000 };

typedef struct {
    bool (*set_up)(test_rank *process, member *self);
    int rank;
    bool lasting;
    const char *must_fail; /* functions that the series has to reach */
} series;

static const series *faults;
static int failing_call;
static char *victim; /* shared with the ranks; room for a function's name */

#define WITH_FAULTS(call) \
    (faults_enable(true), faulty_status = (call), faults_enable(false), faulty_status)
static shmcoll_status faulty_status;

static void require_agreed(test_rank *process, shmcoll_status status)
{
    shmcoll_status all[RANKS] = {0};
    exchange_between_processes(process, &status, all, sizeof status);
    for (int rank = 0; rank < RANKS; rank++)
        if (all[rank] != status || status < 0)
            FAIL_RANK("status %d here and %d on rank %d", status, all[rank], rank);
}

static int count_descriptors(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < 64; descriptor++)
        count += fcntl(descriptor, F_GETFD) != -1;
    return count;
}

static int count_mapped_segments(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    REQUIRE(maps);
    int count = 0;
    for (char line[512]; fgets(line, sizeof line, maps);)
        count += strstr(line, "/dev/shm/shmcoll-") != NULL;
    fclose(maps);
    return count;
}

/* The first long message makes the team try for bulk cells. */
static void use_team(member *self)
{
    static char message[LONG_BYTES];
    memset(message, self->rank, sizeof message);
    REQUIRE(WITH_FAULTS(shmcoll_bcast(self->team, message, sizeof message, NULL, 1)) == SHMCOLL_OK);
    REQUIRE(message[0] == 1 && memcmp(message, message + 1, sizeof message - 1) == 0);

    trial_play(self, (shmcoll_operation) (failing_call % OPERATIONS), (uint32_t) failing_call,
               failing_call % RANKS, LONG_BYTES);
}

/* A start that fails has done nothing, so it can be tried again. */
static void use_requests(test_rank *process, shmcoll_team *team)
{
    const shmcoll_collective barrier = {.operation = SHMCOLL_BARRIER};
    shmcoll_request *request;
    if (WITH_FAULTS(shmcoll_start_batch(team, NULL, 0, NULL, 0, NULL, &request)) != SHMCOLL_OK) {
        REQUIRE(faulty_status == SHMCOLL_ERR_MEMORY && !request);
        REQUIRE(shmcoll_start_batch(team, NULL, 0, NULL, 0, NULL, &request) == SHMCOLL_OK);
    }
    REQUIRE(shmcoll_request_wait(request) == SHMCOLL_OK);
    shmcoll_request_free(request);

    require_agreed(process, WITH_FAULTS(shmcoll_prepare(team, &barrier, NULL, &request)));
    if (request)
        REQUIRE(WITH_FAULTS(shmcoll_request_start(request)) == SHMCOLL_OK &&
                WITH_FAULTS(shmcoll_request_wait(request)) == SHMCOLL_OK);
    shmcoll_request_free(request);
}

static void use_board_and_signals(test_rank *process, shmcoll_team *team)
{
    const int rank = process->host.rank;
    shmcoll_board *board;
    require_agreed(process, WITH_FAULTS(shmcoll_board_create(team, 1, &board)));
    if (board) {
        uint32_t sum;
        REQUIRE(shmcoll_board_add(board, 0, 1, NULL) == SHMCOLL_OK);
        meet(process);
        REQUIRE(shmcoll_board_get(board, 0, 1, &sum, SHMCOLL_PLAIN) == SHMCOLL_OK && sum == RANKS);
    }
    shmcoll_board_free(board);

    shmcoll_signals *signals;
    require_agreed(process, WITH_FAULTS(shmcoll_signals_create(team, &signals)));
    if (signals)
        REQUIRE(shmcoll_signal(signals, (rank + 1) % RANKS, 2) == SHMCOLL_OK &&
                shmcoll_signal_wait(signals, (rank + RANKS - 1) % RANKS, 2) == SHMCOLL_OK);
    shmcoll_signals_free(signals);
}

static shmcoll_status make_and_use_team(test_rank *process, member *self)
{
    const shmcoll_status status = WITH_FAULTS(shmcoll_team_create(&process->host, &self->team));
    require_agreed(process, status);
    REQUIRE((status == SHMCOLL_OK) == (self->team != NULL));
    if (self->team) {
        use_team(self);
        use_requests(process, self->team);
        use_board_and_signals(process, self->team);
    }
    shmcoll_team_free(self->team);
    return status;
}

/* Returns whether the process has kept the node's ledger. */
static bool set_up_through_host(test_rank *process, member *self)
{
    require_agreed(process, WITH_FAULTS(shmcoll_job_agree(&process->host)));
    const shmcoll_status attached = WITH_FAULTS(shmcoll_node_attach(&process->host));
    /* Only the rank that failed may have an error; the others are declined. */
    require_agreed(process, attached == SHMCOLL_ERR_MEMORY && faults_first_victim()
                                ? SHMCOLL_DECLINED_SYSTEM
                                : attached);
    make_and_use_team(process, self);
    return attached == SHMCOLL_OK;
}

/* A rank that fails before it has reached the others cannot tell them, so they run out of time. */
static bool set_up_by_name(test_rank *process, member *self)
{
    char name[32];
    snprintf(name, sizeof name, "faults-%d", (int) getppid());
    const shmcoll_shm_path path = shmcoll_path_of_label(name);
    for (int milliseconds = 100;; milliseconds *= 4) {
        /* Looking for the leader would make the number of calls differ from run to run. */
        for (int waited = 0; self->rank > 0 && waited < milliseconds && access(path.text, F_OK);
             waited++)
            usleep(1000);
        struct {
            shmcoll_status status;
            bool struck;
        } all[RANKS] = {0}, mine = {0};
        mine.status = WITH_FAULTS(
            shmcoll_team_join(name, self->rank, RANKS, milliseconds / 1e3, &self->team));
        mine.struck = faults_first_victim() != NULL;
        REQUIRE((mine.status == SHMCOLL_OK) == (self->team != NULL));
        exchange_between_processes(process, &mine, all, sizeof mine);

        int joined = 0, late = 0;
        for (int rank = 0; rank < RANKS; rank++) {
            joined += all[rank].status == SHMCOLL_OK;
            late += all[rank].status == SHMCOLL_ERR_TIMEOUT;
        }
        REQUIRE(joined == RANKS || late || (joined == 0 && all[faults->rank].struck));
        if (joined == RANKS)
            use_team(self);
        shmcoll_team_free(self->team);
        if (joined == RANKS || all[faults->rank].struck)
            break;
        /* The machine was merely busy. */
        faults_arm(self->rank == faults->rank ? failing_call : 0, faults->lasting);
    }
    REQUIRE(access(path.text, F_OK) != 0);
    return false;
}

static void set_up_with_a_fault(test_rank *process)
{
    member self = {.rank = process->host.rank, .size = RANKS};
    snprintf(self.run, sizeof self.run, "call %d fails on rank %d", failing_call, faults->rank);
    this_member = &self;
    const int descriptors = count_descriptors();
    umask(0277); /* so that segments need fchmod */
    REQUIRE(shmcoll_setting_set("SHMCOLL_WAIT", "yield") == SHMCOLL_OK);
    REQUIRE(shmcoll_setting_set("SHMCOLL_BCAST_BUFFER", "64K") == SHMCOLL_OK);
    REQUIRE(shmcoll_setting_set("SHMCOLL_REDUCE_BUFFER", "64K") == SHMCOLL_OK);
    if (self.rank == faults->rank)
        faults_arm(failing_call, faults->lasting);

    const bool has_ledger = faults->set_up(process, &self);
    if (faults_first_victim())
        snprintf(victim, NAME_MAX, " %s ", faults_first_victim());

    faults_arm(0, false);
    REQUIRE(make_and_use_team(process, &self) == SHMCOLL_OK);
    meet(process);
    REQUIRE(shmcoll_node_query().used_bytes == 0);
    REQUIRE(count_mapped_segments() == has_ledger);
    REQUIRE(count_descriptors() == descriptors && !faults_name_left());
    /* A leak checker runs at exit, and is slow. These two ranks see both sides of a failure. */
    if (!faults->lasting && self.rank != 1)
        exit(0);
}

static void fail_each_call(void **state)
{
    faults = *state;
    victim = mmap(NULL, NAME_MAX, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(victim != MAP_FAILED);
    char unreached[256];
    snprintf(unreached, sizeof unreached, " %s ", faults->must_fail);

    for (failing_call = 1;; failing_call++) {
        victim[0] = '\0';
        fflush(NULL);
        run_processes(RANKS, set_up_with_a_fault);
        assert_string_equal(printed, "");
        if (!victim[0])
            break;
        char *found = strstr(unreached, victim);
        if (found)
            memset(found, ' ', strlen(victim));
    }
    assert_string_equal(unreached + strspn(unreached, " "), "");
    print_message("%d calls failed in turn\n", failing_call - 1);
    munmap(victim, NAME_MAX);
}

#define ON_ANY_RANK "malloc calloc aligned_alloc shm_open fstat mmap fallocate hwloc_topology_load"
#define ON_THE_LEADER ON_ANY_RANK " getrandom flock fchmod ftruncate"

int main(void)
{
    const struct CMUnitTest tests[] = {
        {"one_call_fails_on_the_leader", fail_each_call,
         .initial_state = &(series){set_up_through_host, 0, false, ON_THE_LEADER}},
        {"one_call_fails_on_another_rank", fail_each_call,
         .initial_state = &(series){set_up_through_host, 2, false, ON_ANY_RANK}},
        {"calls_keep_failing_on_the_leader", fail_each_call,
         .initial_state = &(series){set_up_through_host, 0, true, ON_THE_LEADER}},
        {"calls_keep_failing_on_another_rank", fail_each_call,
         .initial_state = &(series){set_up_through_host, 1, true, ON_ANY_RANK}},
        {"one_call_fails_on_the_leader_of_a_named_team", fail_each_call,
         .initial_state = &(series){set_up_by_name, 0, false, ON_THE_LEADER " link"}},
        {"one_call_fails_on_another_rank_of_a_named_team", fail_each_call,
         .initial_state = &(series){set_up_by_name, 2, false, ON_ANY_RANK " open pread"}},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
