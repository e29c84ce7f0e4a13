#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "private_shm.h"
#include "sys/segment.h"

enum { BYTES = 1 << 16, MIB = 1 << 20 };

static const char *path_of(const shmcoll_segment_id *segment_id)
{
    static char path[96];
    snprintf(path, sizeof path, "/dev/shm/shmcoll-%u-%016" PRIx64 "%016" PRIx64,
             (unsigned) geteuid(), segment_id->nonce[0], segment_id->nonce[1]);
    return path;
}

static bool named(const shmcoll_segment_id *segment_id)
{
    return access(path_of(segment_id), F_OK) == 0;
}

static int open_descriptors(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

static void sealing_leaves_only_the_mapping(test_rank *self)
{
    (void) self;
    const int before = open_descriptors();
    shmcoll_segment made, opened, late;
    struct stat file;
    umask(0777);
    CHECK(shmcoll_segment_create(&made, BYTES) == SHMCOLL_OK);
    CHECK(fcntl(made.descriptor, F_GETFD) & FD_CLOEXEC);
    CHECK(shmcoll_segment_open(&opened, &made.segment_id) == SHMCOLL_OK);
    CHECK(shmcoll_segment_reserve(&opened, 0, BYTES) == SHMCOLL_OK);
    CHECK(stat(path_of(&made.segment_id), &file) == 0);
    CHECK((file.st_mode & ALLPERMS) == 0600 && file.st_blocks * 512 >= BYTES);

    shmcoll_segment_seal(&opened);
    CHECK(named(&made.segment_id));
    shmcoll_segment_seal(&made);
    CHECK(!named(&made.segment_id));
    CHECK(shmcoll_segment_open(&late, &made.segment_id) == SHMCOLL_DECLINED_APART);
    CHECK(open_descriptors() == before);
    made.base[BYTES - 1] = 42;
    CHECK(opened.base[0] == 0 && opened.base[BYTES - 1] == 42);
    shmcoll_segment_close(&made);
    shmcoll_segment_close(&made);
    CHECK(open_descriptors() == before);
}

static void a_file_that_is_not_as_promised_is_refused(test_rank *self)
{
    (void) self;
    shmcoll_segment made, opened;
    CHECK(shmcoll_segment_create(&made, BYTES) == SHMCOLL_OK);
    const int before = open_descriptors();
    shmcoll_segment_id larger = made.segment_id;
    larger.bytes *= 2;
    CHECK(shmcoll_segment_open(&opened, &larger) == SHMCOLL_DECLINED_SYSTEM);
    CHECK(fchmod(made.descriptor, 0640) == 0);
    CHECK(shmcoll_segment_open(&opened, &made.segment_id) == SHMCOLL_DECLINED_SYSTEM);
    CHECK(fchmod(made.descriptor, 0600) == 0);
    if (fchown(made.descriptor, geteuid() + 1, (gid_t) -1) == 0)
        CHECK(shmcoll_segment_open(&opened, &made.segment_id) == SHMCOLL_DECLINED_SYSTEM);
    CHECK(open_descriptors() == before && named(&made.segment_id));
    shmcoll_segment_close(&made);
}

static void resource_limits_decline_without_a_signal(test_rank *self)
{
    (void) self;
    shmcoll_segment made, other;
    CHECK(shmcoll_segment_create(&made, MIB) == SHMCOLL_OK);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){BYTES, BYTES}) == 0);
    CHECK(shmcoll_segment_reserve(&made, 0, MIB) == SHMCOLL_OK);
    CHECK(shmcoll_segment_create(&other, MIB) == SHMCOLL_DECLINED_SYSTEM);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    CHECK(shmcoll_segment_create(&other, BYTES) == SHMCOLL_DECLINED_SYSTEM);
    shmcoll_segment_close(&made);
}

static shmcoll_segment_id abandon_segment(void)
{
    int channel[2];
    CHECK(pipe(channel) == 0);
    const pid_t child = fork();
    shmcoll_segment segment;
    if (child == 0) {
        CHECK(shmcoll_segment_create(&segment, BYTES) == SHMCOLL_OK);
        CHECK(write(channel[1], &segment.segment_id, sizeof segment.segment_id) > 0);
        raise(SIGKILL);
    }
    CHECK(waitpid(child, NULL, 0) == child);
    CHECK(read(channel[0], &segment.segment_id, sizeof segment.segment_id) > 0);
    return segment.segment_id;
}

static void the_sweep_takes_the_dead_and_spares_the_living(test_rank *self)
{
    (void) self;
    const shmcoll_segment_id before_first_create = abandon_segment();
    shmcoll_segment living;
    CHECK(shmcoll_segment_create(&living, BYTES) == SHMCOLL_OK);
    CHECK(!named(&before_first_create));

    char similar[128];
    snprintf(similar, sizeof similar, "%s.txt", path_of(&living.segment_id));
    CHECK(write_line(similar, ""));
    const shmcoll_segment_id dead = abandon_segment();
    shmcoll_names_sweep();
    CHECK(unlink(similar) == 0 && !named(&dead) && named(&living.segment_id));
    shmcoll_segment_close(&living);
}

static void creation_survives_constant_sweeping(test_rank *self)
{
    meet(self);
    for (int round = 0; round < 5000; round++) {
        shmcoll_segment segment;
        if (self->host.rank > 0) {
            shmcoll_names_sweep();
            continue;
        }
        CHECK(shmcoll_segment_create(&segment, BYTES) == SHMCOLL_OK && named(&segment.segment_id));
        shmcoll_segment_close(&segment);
    }
}

static void half_of_a_small_mount_is_left_to_the_host(test_rank *self)
{
    const int mount_mib = self->host.rank == 0 ? 32 : 64;
    mount_private_shm(self->host.rank == 0 ? "size=32m" : "size=64m");
    shmcoll_segment promised, segment;
    CHECK(shmcoll_segment_create(&promised, MIB) == SHMCOLL_OK);
    int made = 0;
    shmcoll_status status;
    while ((status = shmcoll_segment_create(&segment, MIB)) == SHMCOLL_OK) {
        CHECK(shmcoll_segment_reserve(&segment, 0, MIB) == SHMCOLL_OK);
        memset(segment.base, 1, MIB);
        shmcoll_segment_seal(&segment);
        made++;
    }
    CHECK(status == SHMCOLL_DECLINED_FULL && made == mount_mib / 2);
    CHECK(shmcoll_segment_reserve(&promised, 0, MIB) == SHMCOLL_DECLINED_FULL);
}

static void a_mount_without_a_size_is_usable(test_rank *self)
{
    (void) self;
    mount_private_shm("size=0");
    shmcoll_segment segment;
    CHECK(shmcoll_segment_create(&segment, 3 * MIB) == SHMCOLL_OK);
    CHECK(shmcoll_segment_reserve(&segment, 0, 3 * MIB) == SHMCOLL_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROCESS_TEST(1, sealing_leaves_only_the_mapping),
        PROCESS_TEST(1, a_file_that_is_not_as_promised_is_refused),
        PROCESS_TEST(1, resource_limits_decline_without_a_signal),
        PROCESS_TEST(1, the_sweep_takes_the_dead_and_spares_the_living),
        PROCESS_TEST(2, creation_survives_constant_sweeping),
        PROCESS_TEST(2, half_of_a_small_mount_is_left_to_the_host),
        PROCESS_TEST(1, a_mount_without_a_size_is_usable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
