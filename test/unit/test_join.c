/* Joining a team by name. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <math.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "private_shm.h"
#include "sys/segment.h"
#include "team/team.h"
#include "threads.h"
#include "trials.h"

#define SHORTLY 0.05

static char name[32];
static shmcoll_shm_path path;

static bool named(void)
{
    struct stat file;
    return lstat(path.text, &file) == 0;
}

static void await_name(void)
{
    while (!named())
        usleep(200);
}

static void join_and_add(const char *as, int rank, int size, int32_t value)
{
    const shmcoll_reduction sum = {.op = SHMCOLL_SUM, .type = SHMCOLL_INT32};
    shmcoll_team *team;
    int32_t total;
    if (shmcoll_team_join(as, rank, size, INFINITY, &team) != SHMCOLL_OK)
        FAIL_RANK("%s", shmcoll_last_error());
    CHECK(shmcoll_allreduce(team, &value, &total, 1, &sum, NULL) == SHMCOLL_OK);
    CHECK(total == size * value && calls_of(team, "allreduce", NULL) == 1);
    shmcoll_team_free(team);
}

static void expect_failure(int rank, int size, double seconds, shmcoll_status expected,
                           const char *words)
{
    shmcoll_team *team;
    const shmcoll_status status = shmcoll_team_join(name, rank, size, seconds, &team);
    if (status != expected || team || !strstr(shmcoll_last_error(), words))
        FAIL_RANK("rank %d got %d, \"%s\"", rank, status, shmcoll_last_error());
}

/* A process that waits in the team's set-up for ranks that have not come. */
static pid_t start_waiting(int rank, int size)
{
    const pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        shmcoll_team *team;
        _exit(shmcoll_team_join(name, rank, size, HANG_SECONDS, &team) != SHMCOLL_OK);
    }
    return child;
}

static void end(pid_t child)
{
    CHECK(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
}

static void a_name_serves_again_at_once(test_rank *self)
{
    const int lowest_free = dup(0);
    close(lowest_free);
    for (int round = 0; round < 20; round++) {
        if (round % 5 == self->host.rank)
            usleep(3000);
        join_and_add(name, (self->host.rank + round) % self->host.size, self->host.size, round);
    }
    CHECK(!named() && dup(0) == lowest_free);
}

static void threads_join_too(member *self)
{
    for (int round = 0; round < 5; round++)
        join_and_add(name, self->rank, self->size, round);
}

static void teams_of_different_names_never_meet(test_rank *self)
{
    char longest[SHMCOLL_LABEL_MOST_BYTES + 1] = "";
    const int job = self->host.rank % 2;
    memset(longest, '.', SHMCOLL_LABEL_MOST_BYTES);
    *stpcpy(longest, name) = '.';
    longest[SHMCOLL_LABEL_MOST_BYTES - 1] = job ? 'a' : 'b';
    for (int round = 0; round < 20; round++)
        join_and_add(longest, self->host.rank / 2, self->host.size / 2, 100 * job + round);
}

static void the_time_limit_names_who_is_missing(test_rank *self)
{
    const int rank = self->host.rank;
    if (rank == 0) {
        expect_failure(1, 2, SHORTLY, SHMCOLL_ERR_TIMEOUT, "rank 0 did not come");
        expect_failure(0, 2, SHORTLY, SHMCOLL_ERR_TIMEOUT, "rank 1 did not come");
        CHECK(!named());
    }
    meet(self);
    if (rank == 0) {
        expect_failure(0, 3, INFINITY, SHMCOLL_ERR_PEER, "rank 1 gave up while rank 2");
    } else {
        await_name();
        expect_failure(1, 3, 10 * SHORTLY, SHMCOLL_ERR_TIMEOUT, "rank 2 did not come");
    }
    meet(self);
    join_and_add(name, rank, 2, 1);
}

static void an_intruder_is_refused_and_does_no_harm(test_rank *self)
{
    (void) self;
    const pid_t leader = start_waiting(0, 3);
    await_name();
    expect_failure(0, 3, INFINITY, SHMCOLL_ERR_JOIN, "another process is rank 0");
    expect_failure(1, 2, INFINITY, SHMCOLL_ERR_MISMATCH, "size of 2, but rank 0 gives 3");

    /* Whichever twin is second fails, and the team then forms with the first. */
    start_waiting(1, 3);
    start_waiting(1, 3);
    int status;
    const pid_t second = wait(&status);
    CHECK(second != leader && WIFEXITED(status) && WEXITSTATUS(status) == 1);
    start_waiting(2, 3);
    for (int rank = 0; rank < 3; rank++)
        CHECK(wait(&status) > 0 && status == 0);
}

static void leave_stale_name(void)
{
    const pid_t leader = start_waiting(0, 2);
    await_name();
    shmcoll_names_sweep();
    CHECK(named());
    end(leader);
}

static void a_dead_leaders_name_is_swept(test_rank *self)
{
    for (int round = 0; round < 10; round++) {
        if (self->host.rank == 0)
            leave_stale_name();
        meet(self);
        join_and_add(name, self->host.rank, self->host.size, round);
    }
    if (self->host.rank == 0) {
        leave_stale_name();
        shmcoll_names_sweep();
        CHECK(!named());
    }
}

static void a_death_while_joining_is_an_error(test_rank *self)
{
    (void) self;
    for (int victim = 0; victim < 2; victim++) {
        if (fork() == 0) {
            /* Long enough for both to be in, whatever the load. */
            signal(SIGALRM, SIG_DFL);
            alarm(1);
            join_and_add(name, victim, 3, 1);
        }
        expect_failure(1 - victim, 3, HANG_SECONDS, SHMCOLL_ERR_PEER,
                       victim ? "rank 1 has died" : "rank 0 has died");
        CHECK(wait(NULL) > 0);
    }
    CHECK(!named());
}

static void expect_refusal(const char *words)
{
    for (int rank = 0; rank < 2; rank++)
        expect_failure(rank, 2, INFINITY, SHMCOLL_ERR_JOIN, words);
    shmcoll_names_sweep();
    CHECK(strstr(shmcoll_last_error(), path.text) && remove(path.text) == 0);
}

static void plant(const char *at, mode_t mode, uint32_t first_word)
{
    const int file = open(at, O_WRONLY | O_CREAT | O_EXCL, mode);
    CHECK(write(file, &first_word, sizeof first_word) > 0 && fchmod(file, mode) == 0);
    close(file);
}

static void a_planted_file_is_refused_and_left_alone(test_rank *self)
{
    (void) self;
    plant(path.text, 0600, 0);
    expect_refusal("shmcoll did not make it");
    plant(path.text, 0666, SHMCOLL_LABEL_MAGIC);
    expect_refusal("mode 0600");
    CHECK(mkfifo(path.text, 0600) == 0);
    expect_refusal("not a regular file");
    CHECK(mkdir(path.text, 0700) == 0);
    expect_refusal("directory");
    CHECK(symlink("nowhere", path.text) == 0);
    expect_refusal("it is a link");

    plant(path.text, 0600, SHMCOLL_LABEL_MAGIC);
    if (chown(path.text, geteuid() + 1, (gid_t) -1) == 0)
        expect_refusal("another user");
    unlink(path.text);
}

static void another_layout_is_refused(test_rank *self)
{
    (void) self;
    const pid_t leader = start_waiting(0, 2);
    await_name();
    const uint32_t version = UINT32_MAX;
    CHECK(pwrite(open(path.text, O_WRONLY), &version, sizeof version, sizeof(uint32_t)) > 0);
    expect_failure(1, 2, INFINITY, SHMCOLL_ERR_JOIN, "another version");
    end(leader);
    shmcoll_names_sweep();
}

static void another_user_can_neither_open_nor_join(test_rank *self)
{
    enum { NOBODY = 65534 };
    if (geteuid() != 0)
        _exit(SKIPPED);
    if (self->host.rank == 1) {
        if (seteuid(NOBODY) != 0)
            _exit(SKIPPED);
        await_name();
        CHECK(open(path.text, O_RDONLY) < 0);
        expect_failure(1, 2, SHORTLY, SHMCOLL_ERR_TIMEOUT, "rank 0 did not come");
        join_and_add(name, 0, 1, 1);
        CHECK(seteuid(0) == 0);
    }
    join_and_add(name, self->host.rank, 2, 1);
}

static void a_full_dev_shm_is_an_error(test_rank *self)
{
    (void) self;
    mount_private_shm("size=4k");
    expect_failure(0, 2, INFINITY, SHMCOLL_ERR_JOIN, "too full");
}

static void ranks_on_one_cpu_are_crowded(test_rank *self)
{
    cpu_set_t allowed, one;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    CPU_ZERO(&one);
    for (int cpu = 0; CPU_COUNT(&one) == 0; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            CPU_SET(cpu, &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    shmcoll_team *team;
    CHECK(shmcoll_team_join(name, self->host.rank, 2, INFINITY, &team) == SHMCOLL_OK);
    CHECK(team->wait.mode == SHMCOLL_WAIT_YIELD);
    shmcoll_team_free(team);
}

/* As container runtimes do. */
static bool refuse_single_copy(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    const struct sock_fprog filter = {COUNT_OF(rules), rules};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

static void no_operation_needs_single_copy(test_rank *process)
{
    member self = {.rank = process->host.rank, .size = process->host.size};
    this_member = &self;
    if (self.rank == 1) {
        if (!refuse_single_copy())
            _exit(SKIPPED);
        CHECK(process_vm_readv(getpid(), NULL, 0, NULL, 0, 0) < 0 && errno == EPERM);
    }
    meet(process);
    CHECK(shmcoll_team_join(name, self.rank, self.size, INFINITY, &self.team) == SHMCOLL_OK);
    for (int call = 0; call < 8 * OPERATIONS; call++)
        trial_play(&self, (shmcoll_operation) (call % OPERATIONS), (uint32_t) call,
                   call % self.size, 1 << 20);
    CHECK(calls_of(self.team, "alltoall", "batched") > 0);
    shmcoll_team_free(self.team);
}

static void bad_arguments_are_refused(test_rank *self)
{
    (void) self;
    char long_name[SHMCOLL_LABEL_MOST_BYTES + 2] = "";
    memset(long_name, 'a', sizeof long_name - 1);
    const char *names[] = {NULL, "", "a/b", "../a", "a b", "%s", long_name};
    shmcoll_team *team;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        CHECK(shmcoll_team_join(names[i], 0, 1, 1, &team) == SHMCOLL_ERR_ARGUMENT);
        CHECK(!team && strstr(shmcoll_last_error(), "name must be"));
    }
    CHECK(shmcoll_team_join(name, 0, 1, 1, NULL) == SHMCOLL_ERR_ARGUMENT);
    expect_failure(-1, 2, 1, SHMCOLL_ERR_ARGUMENT, "not in a team");
    expect_failure(2, 2, 1, SHMCOLL_ERR_ARGUMENT, "not in a team");
    expect_failure(0, 0, 1, SHMCOLL_ERR_ARGUMENT, "not in a team");
    expect_failure(0, 1, 0, SHMCOLL_ERR_ARGUMENT, "time limit");
    expect_failure(0, 1, NAN, SHMCOLL_ERR_ARGUMENT, "time limit");
}

int main(void)
{
    snprintf(name, sizeof name, "join-%d", (int) getpid());
    path = shmcoll_path_of_label(name);
    const struct CMUnitTest tests[] = {
        PROCESS_TEST(1, a_name_serves_again_at_once),
        PROCESS_TEST(5, a_name_serves_again_at_once),
        TEAM_TEST(4, threads_join_too, .no_team = true),
        TEAM_TEST(70, threads_join_too, .no_team = true),
        PROCESS_TEST(4, teams_of_different_names_never_meet),
        PROCESS_TEST(2, the_time_limit_names_who_is_missing),
        PROCESS_TEST(1, an_intruder_is_refused_and_does_no_harm),
        PROCESS_TEST(4, a_dead_leaders_name_is_swept),
        PROCESS_TEST(1, a_death_while_joining_is_an_error),
        PROCESS_TEST(1, a_planted_file_is_refused_and_left_alone),
        PROCESS_TEST(1, another_layout_is_refused),
        PROCESS_TEST(2, another_user_can_neither_open_nor_join),
        PROCESS_TEST(1, a_full_dev_shm_is_an_error),
        PROCESS_TEST(2, ranks_on_one_cpu_are_crowded),
        PROCESS_TEST(3, no_operation_needs_single_copy),
        PROCESS_TEST(1, bad_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
