/* Creates, maps and reserves segments. names.c explains the lock that protects a segment's name. */
#include "sys/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "util/atomic.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_READ 22 /* Linux 5.14; older kernels refuse both */
#define MADV_POPULATE_WRITE 23
#endif

enum {
    MODE = SHMCOLL_SEGMENT_MODE,
    CREATE_ATTEMPTS = 16,
    MOST_LEFT_FOR_HOST = 512 << 20,
    /* A signal undoes a whole fallocate, so under a profiler's timer a long one would never end. */
    RESERVE_AT_ONCE = 1 << 20
};

/* Nonzero once this process need not sweep. Publishes nothing. */
static shmcoll_word swept;

enum { READ_AND_WRITE = PROT_READ | PROT_WRITE };

size_t shmcoll_page_bytes(void)
{
    return (size_t) sysconf(_SC_PAGESIZE);
}

uint64_t shmcoll_round_to_pages(uint64_t bytes)
{
    const uint64_t page = shmcoll_page_bytes();
    return roundup(bytes, page);
}

void shmcoll_make_nonce(uint64_t nonce[2])
{
    static shmcoll_word serial;
    const size_t bytes = 2 * sizeof nonce[0];
    if (getrandom(nonce, bytes, GRND_NONBLOCK) == (ssize_t) bytes)
        return;
    nonce[0] = shmcoll_now_ns();
    nonce[1] = (uint64_t) getpid() << 32 | shmcoll_fetch_add(&serial, 1);
}

static shmcoll_status decline_for(int error)
{
    return error == ENOSPC || error == EDQUOT ? SHMCOLL_DECLINED_FULL : SHMCOLL_DECLINED_SYSTEM;
}

/* Host MPIs map sparse files in /dev/shm, so the free space does not show what they will need, and
 * they die of SIGBUS if it runs out. So half of the mount, up to 512 MiB, stays free for them. */
static uint64_t room_in(const struct statvfs *mount, uint64_t blocks)
{
    const uint64_t for_host =
        MIN((uint64_t) mount->f_blocks * mount->f_frsize / 2, MOST_LEFT_FOR_HOST);
    /* With no known size, reserving will tell. */
    return mount->f_blocks ? blocks * mount->f_frsize - MIN(for_host, blocks * mount->f_frsize)
                           : UINT64_MAX;
}

static bool leaves_room(int descriptor, uint64_t bytes)
{
    struct statvfs mount;
    return fstatvfs(descriptor, &mount) != 0 || room_in(&mount, mount.f_bavail) >= bytes;
}

uint64_t shmcoll_shm_capacity(void)
{
    struct statvfs mount;
    return statvfs(SHMCOLL_SHM_FOLDER, &mount) == 0 ? room_in(&mount, mount.f_blocks) : UINT64_MAX;
}

uint64_t shmcoll_shm_room(void)
{
    struct statvfs mount;
    return statvfs(SHMCOLL_SHM_FOLDER, &mount) == 0 ? room_in(&mount, mount.f_bavail) : UINT64_MAX;
}

/* Growing a file past RLIMIT_FSIZE raises SIGXFSZ. Reserving pages inside it does not. */
static bool may_grow_to(size_t bytes)
{
    struct rlimit limit;
    return bytes <= PTRDIFF_MAX && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
           (limit.rlim_cur == RLIM_INFINITY || bytes <= limit.rlim_cur);
}

static shmcoll_status map(shmcoll_segment *segment, int access)
{
    void *base =
        mmap(NULL, (size_t) segment->segment_id.bytes, access, MAP_SHARED, segment->descriptor, 0);
    if (base == MAP_FAILED)
        return SHMCOLL_DECLINED_SYSTEM;
    segment->base = base;
    return SHMCOLL_OK;
}

/* Makes a locked, empty file under a fresh name. */
static shmcoll_status claim_name(shmcoll_segment *segment)
{
    for (int attempt = 0; attempt < CREATE_ATTEMPTS; attempt++) {
        shmcoll_make_nonce(segment->segment_id.nonce);
        const shmcoll_shm_path path = shmcoll_path_of_nonce(segment->segment_id.nonce);
        segment->descriptor =
            shm_open(shmcoll_path_name(&path), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, MODE);
        if (segment->descriptor < 0) {
            if (errno == EEXIST || errno == EINTR)
                continue;
            return decline_for(errno);
        }
        segment->open = segment->creator = segment->named = true;

        struct stat file;
        if (flock(segment->descriptor, LOCK_EX | LOCK_NB) == 0 &&
            fstat(segment->descriptor, &file) == 0 && file.st_nlink > 0) {
            /* The umask may have taken the owner's own rights. */
            const bool usable =
                (file.st_mode & ALLPERMS) == MODE || fchmod(segment->descriptor, MODE) == 0;
            return usable ? SHMCOLL_OK : SHMCOLL_DECLINED_SYSTEM;
        }
        shmcoll_segment_seal(segment);
    }
    return SHMCOLL_DECLINED_SYSTEM;
}

static shmcoll_status create(shmcoll_segment *segment, size_t bytes, size_t used_bytes, int access)
{
    if (!may_grow_to(bytes))
        return SHMCOLL_DECLINED_SYSTEM;
    const shmcoll_status status = claim_name(segment);
    if (status != SHMCOLL_OK)
        return status;
    if (!leaves_room(segment->descriptor, used_bytes))
        return SHMCOLL_DECLINED_FULL;
    while (ftruncate(segment->descriptor, (off_t) bytes) != 0)
        if (errno != EINTR)
            return decline_for(errno);
    return map(segment, access);
}

static shmcoll_status sweep_and_create(shmcoll_segment *segment, size_t bytes, size_t used_bytes,
                                       int access)
{
    if (shmcoll_compare_and_swap(&swept, 0, 1))
        shmcoll_names_sweep();

    *segment = (shmcoll_segment){.segment_id.bytes = bytes};
    const shmcoll_status status = create(segment, bytes, used_bytes, access);
    if (status != SHMCOLL_OK)
        shmcoll_segment_close(segment);
    return status;
}

shmcoll_status shmcoll_segment_create(shmcoll_segment *segment, size_t bytes)
{
    return sweep_and_create(segment, bytes, bytes, READ_AND_WRITE);
}

shmcoll_status shmcoll_segment_create_inaccessible(shmcoll_segment *segment, uint64_t bytes)
{
    return sweep_and_create(segment, (size_t) bytes, 0, PROT_NONE);
}

static shmcoll_status open_by_name(shmcoll_segment *segment)
{
    const shmcoll_shm_path path = shmcoll_path_of_nonce(segment->segment_id.nonce);
    segment->descriptor = shm_open(shmcoll_path_name(&path), O_RDWR | O_CLOEXEC, 0);
    if (segment->descriptor < 0)
        return errno == ENOENT ? SHMCOLL_DECLINED_APART : SHMCOLL_DECLINED_SYSTEM;
    segment->open = true;

    struct stat file;
    if (fstat(segment->descriptor, &file) != 0 || file.st_uid != geteuid() ||
        file.st_mode != (S_IFREG | MODE) || (uint64_t) file.st_size != segment->segment_id.bytes ||
        segment->segment_id.bytes > PTRDIFF_MAX)
        return SHMCOLL_DECLINED_SYSTEM;
    return SHMCOLL_OK;
}

shmcoll_status shmcoll_segment_open(shmcoll_segment *segment, const shmcoll_segment_id *segment_id)
{
    *segment = (shmcoll_segment){.segment_id = *segment_id};
    shmcoll_status status = open_by_name(segment);
    if (status == SHMCOLL_OK)
        status = map(segment, READ_AND_WRITE);
    if (status != SHMCOLL_OK)
        shmcoll_segment_close(segment);
    return status;
}

shmcoll_status shmcoll_segment_map_file(shmcoll_segment *segment, int descriptor)
{
    struct stat file;
    *segment = (shmcoll_segment){.descriptor = descriptor, .open = true};
    if (fstat(descriptor, &file) != 0 || (uint64_t) file.st_size > PTRDIFF_MAX)
        return SHMCOLL_DECLINED_SYSTEM;
    segment->segment_id.bytes = (uint64_t) file.st_size;
    return map(segment, READ_AND_WRITE);
}

/* Returns 0 or an errno value. */
static int allocate(int descriptor, size_t offset, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        const size_t part = MIN(bytes - done, RESERVE_AT_ONCE);
        if (fallocate(descriptor, 0, (off_t) (offset + done), (off_t) part) == 0)
            done += part;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

shmcoll_status shmcoll_segment_reserve(shmcoll_segment *segment, size_t offset, size_t bytes)
{
    if (!segment->open && open_by_name(segment) != SHMCOLL_OK)
        return SHMCOLL_DECLINED_SYSTEM;
    /* Checked again, since other segments may have taken the room since this one was created. */
    if (!leaves_room(segment->descriptor, bytes))
        return SHMCOLL_DECLINED_FULL;
    const int error = allocate(segment->descriptor, offset, bytes);
    if (error != 0 && error != EOPNOTSUPP)
        return decline_for(error);

    /* One call in place of a fault per page. Where there is no fallocate, it also reserves. */
    const bool populated = madvise(segment->base + offset, bytes, MADV_POPULATE_WRITE) == 0;
    return error == 0 || populated ? SHMCOLL_OK : SHMCOLL_DECLINED_SYSTEM;
}

void shmcoll_pages_map_ahead(void *address, size_t bytes)
{
    madvise(address, bytes, MADV_POPULATE_READ);
}

shmcoll_status shmcoll_segment_create_sparse(shmcoll_segment *segment, uint64_t bytes,
                                             uint64_t reserved_bytes)
{
    if (bytes > PTRDIFF_MAX)
        return SHMCOLL_DECLINED_SYSTEM;
    const shmcoll_status status =
        sweep_and_create(segment, (size_t) bytes, (size_t) reserved_bytes, READ_AND_WRITE);
    return status == SHMCOLL_OK ? shmcoll_segment_reserve(segment, 0, (size_t) reserved_bytes)
                                : status;
}

/* Before Linux 5.14. A read that cannot get its pages fails, where a store would raise SIGBUS. */
static bool fill_with_zeros(char *address, size_t bytes)
{
    const int zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    ssize_t got = zeros < 0 ? 0 : 1;
    for (size_t done = 0; got > 0 && done < bytes; done += (size_t) got)
        got = TEMP_FAILURE_RETRY(read(zeros, address + done, bytes - done));
    if (zeros >= 0)
        close(zeros);
    return got > 0;
}

shmcoll_status shmcoll_pages_reserve(void *address, size_t bytes)
{
    if (shmcoll_shm_room() < bytes)
        return SHMCOLL_DECLINED_FULL;
    const bool reserved = madvise(address, bytes, MADV_POPULATE_WRITE) == 0 ||
                          (errno == EINVAL && fill_with_zeros(address, bytes));
    return reserved ? SHMCOLL_OK : SHMCOLL_DECLINED_FULL;
}

bool shmcoll_pages_discard(void *address, size_t bytes, int advice)
{
    return madvise(address, bytes, advice) == 0 ||
           (munlock(address, bytes) == 0 && madvise(address, bytes, advice) == 0);
}

void shmcoll_segment_drop_descriptor(shmcoll_segment *segment)
{
    if (segment->open)
        close(segment->descriptor);
    segment->open = false;
}

void shmcoll_segment_remove_name(shmcoll_segment *segment)
{
    const shmcoll_shm_path path = shmcoll_path_of_nonce(segment->segment_id.nonce);
    shm_unlink(shmcoll_path_name(&path));
    segment->named = false;
}

void shmcoll_segment_seal(shmcoll_segment *segment)
{
    if (segment->named)
        shmcoll_segment_remove_name(segment);
    shmcoll_segment_drop_descriptor(segment);
}

void shmcoll_segment_close(shmcoll_segment *segment)
{
    shmcoll_segment_seal(segment);
    if (segment->base)
        munmap(segment->base, (size_t) segment->segment_id.bytes);
    memset(segment, 0, sizeof *segment);
}

void shmcoll_segment_skip_sweep(void)
{
    shmcoll_store_relaxed(&swept, 1);
}
