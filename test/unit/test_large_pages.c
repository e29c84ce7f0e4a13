/* A node with 256 ranks and pages of 64 KiB, under the default limit. */
#include <sys/statvfs.h>
#include <unistd.h>

#include "coll/call.h"
#include "threads.h"

enum { KIB = 1024, MIB = 1024 * KIB, RANKS = 256, IDLE_TEAMS = 20, SKIPPED = 77 };

/* The linker sends the engine's question here. */
long real_sysconf(int name) __asm__("__real_sysconf");
long pretend_sysconf(int name) __asm__("__wrap_sysconf");
long pretend_sysconf(int name)
{
    return name == _SC_PAGESIZE ? 64 * KIB : real_sysconf(name);
}

static void chunks_stay_long_beside_idle_teams(member *self)
{
    static const shmcoll_reduction sum = {SHMCOLL_SUM, SHMCOLL_UINT8, .apply = NULL};
    int members[RANKS];
    shmcoll_team *teams[IDLE_TEAMS + 1];
    uint8_t *data = calloc(MIB, 1);
    REQUIRE(data);
    for (int rank = 0; rank < RANKS; rank++)
        members[rank] = rank;
    /* Each has had cells. */
    for (uint64_t i = 0; i <= IDLE_TEAMS; i++) {
        REQUIRE(shmcoll_team_open(&self->host, i, members, &teams[i]) == SHMCOLL_OK);
        REQUIRE(shmcoll_bcast(teams[i], data, 8 * KIB, NULL, 0) == SHMCOLL_OK);
        REQUIRE(teams[i]->bulk.region.slabs);
        meet_all(self);
    }

    shmcoll_call call;
    const shmcoll_data all = {.buffer = data, .bytes = MIB};
    const shmcoll_collective allreduce = {SHMCOLL_ALLREDUCE, 0, all, all, &sum};
    data[MIB - 1] = self->rank < 7;
    REQUIRE(shmcoll_call_init(&call, teams[IDLE_TEAMS], &allreduce) == SHMCOLL_OK);
    REQUIRE(shmcoll_call_run(&call) == SHMCOLL_OK && data[MIB - 1] == 7);
    REQUIRE(call.chunking.chunk_bytes >= 32 * KIB);

    for (size_t i = 0; i <= IDLE_TEAMS; i++)
        shmcoll_team_free(teams[i]);
    free(data);
}

int main(void)
{
    struct statvfs mount;
    if (capped_ranks(RANKS) < RANKS || sizeof(void *) < 8 || statvfs("/dev/shm", &mount) != 0 ||
        (uint64_t) mount.f_bavail * mount.f_frsize < UINT64_C(2048) * MIB)
        return SKIPPED;
    const struct CMUnitTest tests[] = {
        TEAM_TEST(RANKS, chunks_stay_long_beside_idle_teams, .pool = true, .no_team = true,
                  .roomy = true, .machine = "pack:2 group:4 [numa] l3:4 core:8 pu:1")};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
