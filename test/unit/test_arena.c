/* shmcoll_alloc, and how processes reach each other's buffers. */
#include <errno.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/uio.h>

#include "coll/call.h"
#include "member.h"
#include "private_shm.h"

enum { KIB = 1024, MIB = 1024 * KIB, COUNT = 100000 };

static uint64_t shm_in_use(void)
{
    struct statvfs mount;
    CHECK(statvfs("/dev/shm", &mount) == 0);
    return (uint64_t) (mount.f_blocks - mount.f_bfree) * mount.f_frsize;
}

static bool holds(const char *memory, size_t bytes, char value)
{
    return memory[0] == value && memcmp(memory, memory + 1, bytes - 1) == 0;
}

/* ---- Blocks ---- */

static void blocks_never_overlap_and_are_given_back(test_rank *self)
{
    (void) self;
    enum { BLOCKS = 50 };
    char *blocks[BLOCKS] = {0};
    size_t sizes[BLOCKS];
    mount_private_shm("size=2g");
    for (uint32_t round = 0, dice = 1; round < 600; round++) {
        dice = dice * 1664525 + 1013904223;
        const uint32_t i = (dice >> 8) % BLOCKS;
        CHECK(!blocks[i] || holds(blocks[i], sizes[i], (char) i));
        shmcoll_free(blocks[i]);
        sizes[i] = 1 + (dice >> 10) % (UINT32_C(1) << round % 23);
        CHECK((blocks[i] = shmcoll_alloc(sizes[i])) && shmcoll_shared_size(blocks[i]) >= sizes[i]);
        CHECK((uintptr_t) blocks[i] % shmcoll_page_bytes() == 0 &&
              shmcoll_shared_size(blocks[i] + 1) == 0);
        memset(blocks[i], (char) i, sizes[i]);
    }
    for (int i = 0; i < BLOCKS; i++)
        shmcoll_free(blocks[i]);
    shmcoll_free(shmcoll_alloc(100 * MIB));
    CHECK(shmcoll_shared_size(blocks[0]) == 0 && shmcoll_shared_peak() >= 100 * MIB);
    CHECK(shm_in_use() <= 64 * MIB && shmcoll_node_query().peak_bytes == 0);
}

static void locked_blocks_are_given_back(test_rank *self)
{
    (void) self;
    mount_private_shm("size=2g");
    char *memory = shmcoll_alloc_shared(100 * MIB);
    /* A sanitizer turns munlock into nothing. */
    CHECK(memory && (is_sanitized() || mlock(memory, 1) == 0));
    shmcoll_free(memory);
    CHECK(shm_in_use() < MIB);
}

static void require_ordinary(size_t bytes)
{
    char *memory = shmcoll_alloc(bytes);
    CHECK(memory && !shmcoll_alloc_shared(bytes) && shmcoll_shared_size(memory) == 0);
    memset(memory, 1, bytes);
    shmcoll_free(memory);
}

/* Half is the host's, and 64 MiB are the teams'. */
static void memory_is_ordinary_when_dev_shm_is_short(test_rank *self)
{
    (void) self;
    mount_private_shm("size=160m");
    CHECK(shmcoll_shared_size(shmcoll_alloc(10 * MIB)) == 10 * MIB);
    require_ordinary(10 * MIB);
}

static void or_when_address_space_is_limited(test_rank *self)
{
    (void) self;
    const rlim_t plenty = RLIM_INFINITY - 1;
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){plenty, plenty}) == 0);
    require_ordinary(MIB);
}

static char *shared_or_skip(size_t bytes)
{
    char *memory = shmcoll_alloc_shared(bytes);
    if (!memory)
        _exit(SKIPPED);
    return memory;
}

static void a_forked_child_has_a_copy(test_rank *self)
{
    (void) self;
    char *kept = shared_or_skip(MIB), *freed = shared_or_skip(MIB), signal;
    int changed[2], status;
    memset(kept, 'k', MIB);
    memset(freed, 'f', MIB);
    char *guard = shared_or_skip(1);
    CHECK(pipe(changed) == 0 && mprotect(guard, 1, PROT_NONE) == 0);
    shared_or_skip(MIB);
    CHECK(write(changed[1], guard, 1) < 0);
    const pid_t child = fork();
    if (child == 0) {
        CHECK(read(changed[0], &signal, 1) == 1 && holds(kept, MIB, 'k') && holds(freed, MIB, 'f'));
        memset(kept, 'c', MIB);
        shmcoll_free(freed);
        require_ordinary(MIB);
        _exit(0);
    }
    memset(freed, 'p', MIB);
    CHECK(write(changed[1], "", 1) == 1 && waitpid(child, &status, 0) == child && status == 0);
    CHECK(holds(kept, MIB, 'k') && holds(freed, MIB, 'p'));
}

/* ---- Reaching ---- */

/* The linker sends the engine's copies here. They fail once so many have been made. */
static long kernel_copies, kernel_allows = 1L << 30;

#define WRAP(name)                                                                              \
    __typeof__(name) real_##name __asm__("__real_" #name),                                      \
        counted_##name __asm__("__wrap_" #name);                                                \
    ssize_t counted_##name(pid_t process, const struct iovec *local, unsigned long local_count, \
                           const struct iovec *remote, unsigned long remote_count,              \
                           unsigned long flags)                                                 \
    {                                                                                           \
        errno = EPERM;                                                                          \
        return kernel_copies++ < kernel_allows                                                  \
                   ? real_##name(process, local, local_count, remote, remote_count, flags)      \
                   : -1;                                                                        \
    }
WRAP(process_vm_readv)
WRAP(process_vm_writev)

static shmcoll_team *direct_team(const test_rank *self)
{
    shmcoll_team *team;
    CHECK(shmcoll_setting_set("SHMCOLL_ALLREDUCE_ALGORITHM", "direct") == SHMCOLL_OK);
    CHECK(shmcoll_team_create(&self->host, &team) == SHMCOLL_OK);
    return team;
}

/* Returns whether it went directly. */
static bool sum(shmcoll_team *team, int32_t *in, int32_t *out)
{
    static const shmcoll_reduction how = {SHMCOLL_SUM, SHMCOLL_INT32, .apply = NULL};
    const uint64_t *calls = team->selection[SHMCOLL_ALLREDUCE].calls;
    const uint64_t direct = calls[SHMCOLL_ALG_DIRECT],
                   all = direct + calls[SHMCOLL_ALG_SLICED] + calls[SHMCOLL_ALG_EXCHANGE];
    for (int32_t i = 0; i < COUNT; i++)
        in[i] = i + team->rank + (int32_t) all;
    CHECK(shmcoll_allreduce(team, in, out, COUNT, &how, NULL) == SHMCOLL_OK);
    for (int32_t i = 0; i < COUNT; i++)
        CHECK(out[i] == (i + (int32_t) all) * team->size + team->size * (team->size - 1) / 2);
    CHECK(calls[SHMCOLL_ALG_DIRECT] + calls[SHMCOLL_ALG_SLICED] + calls[SHMCOLL_ALG_EXCHANGE] ==
          all + 1);
    return calls[SHMCOLL_ALG_DIRECT] > direct;
}

static int32_t private_in[COUNT], private_out[COUNT];

static void shared_buffers_need_no_kernel(test_rank *self)
{
    shmcoll_team *team = direct_team(self);
    /* Each round's lie beyond what the peers have mapped so far. */
    for (int round = 0; round < 3; round++) {
        int32_t *in = (int32_t *) shared_or_skip(sizeof private_in),
                *out = (int32_t *) shared_or_skip(MIB);
        CHECK(sum(team, in, out) && sum(team, in, in) && kernel_copies == 0);
    }
    shmcoll_team_free(team);
}

static void ordinary_buffers_go_through_the_kernel_unless_in_place(test_rank *self)
{
    shmcoll_team *team = direct_team(self);
    int32_t *in = self->host.rank == 1 ? private_in : (int32_t *) shared_or_skip(sizeof private_in);
    if (!sum(team, private_in, private_out))
        _exit(SKIPPED); /* this kernel forbids it */
    CHECK(kernel_copies > 0 && sum(team, in, private_out) && !sum(team, in, in));
    shmcoll_team_free(team);
}

/* At the probe, at the first read, and at a write. */
static void all_fall_back_when_the_kernel_refuses_one(test_rank *self)
{
    for (long allowed = 0; allowed < 5; allowed++) {
        shmcoll_team *team = direct_team(self);
        kernel_copies = 0;
        kernel_allows = self->host.rank == 1 ? allowed : kernel_allows;
        CHECK(!sum(team, private_in, private_out));
        const long made = kernel_copies;
        CHECK(!sum(team, private_in, private_out) && (allowed < 2 || kernel_copies == made));
        shmcoll_team_free(team);
    }
}

static void or_when_the_setting_forbids_it(test_rank *self)
{
    CHECK(shmcoll_setting_set("SHMCOLL_KERNEL_COPY", "0") == SHMCOLL_OK);
    shmcoll_team *team = direct_team(self);
    CHECK(!sum(team, private_in, private_out) && kernel_copies == 0);
    shmcoll_team_free(team);
}

/* The number of the arena's descriptor now stands for another file. */
static void a_closed_descriptor_is_not_trusted(test_rank *self)
{
    CHECK(shmcoll_setting_set("SHMCOLL_KERNEL_COPY", "0") == SHMCOLL_OK);
    shmcoll_team *team = direct_team(self);
    int32_t *in = (int32_t *) shared_or_skip(sizeof private_in);
    const int other = memfd_create("other", 0);
    CHECK(ftruncate(other, (off_t) shmcoll_arena_own().bytes) == 0);
    CHECK(self->host.rank == 0 || dup2(other, shmcoll_arena_own().descriptor) >= 0);
    CHECK(!sum(team, in, in));
    shmcoll_team_free(team);
}

/* Rank 1 has voted, and is not polled again until rank 0 has lost rank 2 and taken its buffer back.
 */
static void a_call_that_is_given_up_leaves_no_writer_behind(test_rank *self)
{
    const int rank = self->host.rank;
    char *out = shared_or_skip(3 * MIB), *in = shared_or_skip(MIB);
    shmcoll_team *team;
    CHECK(shmcoll_setting_set("SHMCOLL_GATHER_ALGORITHM", "direct") == SHMCOLL_OK);
    CHECK(shmcoll_team_create(&self->host, &team) == SHMCOLL_OK);
    const shmcoll_collective gather = {SHMCOLL_GATHER, 0, .in = {in, MIB}, .out = {out, MIB}};
    CHECK(shmcoll_run(team, &gather) == SHMCOLL_OK);
    memset(in, 'i', MIB);

    shmcoll_call call;
    CHECK(shmcoll_call_init(&call, team, &gather) == SHMCOLL_OK);
    /* The senders offer; the root offers and votes; rank 1 votes; rank 2 votes and copies. */
    static const int turns[] = {1, 2, 0, 1, 2};
    for (size_t turn = 0; turn < sizeof turns / sizeof *turns; turn++) {
        meet(self);
        CHECK(rank != turns[turn] || !shmcoll_call_advance(&call));
    }
    meet(self);
    if (rank == 2)
        shmcoll_team_leave(team);
    if (rank == 0) {
        CHECK(shmcoll_call_run(&call) == SHMCOLL_ERR_PEER);
        memset(out, 'o', 3 * MIB);
    }
    meet(self);
    if (rank == 1) {
        shmcoll_call_advance(&call);
        CHECK(call.copy_failed);
    }
    meet(self);
    CHECK(rank != 0 || holds(out, 3 * MIB, 'o'));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROCESS_TEST(1, blocks_never_overlap_and_are_given_back),
        PROCESS_TEST(1, locked_blocks_are_given_back),
        PROCESS_TEST(1, memory_is_ordinary_when_dev_shm_is_short),
        PROCESS_TEST(1, or_when_address_space_is_limited),
        PROCESS_TEST(1, a_forked_child_has_a_copy),
        PROCESS_TEST(3, shared_buffers_need_no_kernel),
        PROCESS_TEST(3, ordinary_buffers_go_through_the_kernel_unless_in_place),
        PROCESS_TEST(3, all_fall_back_when_the_kernel_refuses_one),
        PROCESS_TEST(2, or_when_the_setting_forbids_it),
        PROCESS_TEST(3, a_call_that_is_given_up_leaves_no_writer_behind),
        PROCESS_TEST(2, a_closed_descriptor_is_not_trusted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
