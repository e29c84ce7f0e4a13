/* A creator holds a lock on its file for as long as the file has a name. The kernel drops the lock
 * when the process dies, so a name that can be locked is rubbish, in whichever PID namespace its
 * creator lived. A sweep may also catch a name between its creation and its locking; it removes
 * names only while it holds their lock, so the creator notices, and tries another name. */
#include "shm/segment.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/atomic.h"
#include "base/clock.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14; older kernels refuse it */
#endif

#define NAME_PREFIX "shmcoll-%ju-"

enum {
    NAME_BYTES = 64,
    NONCE_DIGITS = 32,
    MODE = 0600,
    CREATE_ATTEMPTS = 16,
    MOST_LEFT_FOR_HOST = 512 << 20,
    /* A signal undoes a whole fallocate, so under a profiler's timer a long one would never end. */
    RESERVE_STEP = 1 << 20
};

/* Nonzero once this process need not sweep. Publishes nothing. */
static shmcoll_word swept;

size_t shmcoll_page_bytes(void)
{
    return (size_t) sysconf(_SC_PAGESIZE);
}

uint64_t shmcoll_round_to_pages(uint64_t bytes)
{
    const uint64_t page = shmcoll_page_bytes();
    return (bytes + page - 1) / page * page;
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

static void make_name(char name[NAME_BYTES], const shmcoll_ticket *ticket, uid_t user)
{
    snprintf(name, NAME_BYTES, "/" NAME_PREFIX "%016" PRIx64 "%016" PRIx64, (uintmax_t) user,
             ticket->nonce[0], ticket->nonce[1]);
}

static shmcoll_status decline_for(int error)
{
    return error == ENOSPC || error == EDQUOT ? SHMCOLL_DECLINED_FULL : SHMCOLL_DECLINED_SYSTEM;
}

/* Hosts map sparse files and die of SIGBUS if a page cannot be had later, so their needs do not
 * show yet. Half of a small mount stays free for them. */
static bool leaves_room(int descriptor, uint64_t bytes)
{
    struct statvfs mount;
    if (fstatvfs(descriptor, &mount) != 0 || mount.f_blocks == 0)
        return true; /* no known size; reserving will tell */
    const uint64_t half = (uint64_t) mount.f_blocks * mount.f_frsize / 2;
    const uint64_t for_host = half < MOST_LEFT_FOR_HOST ? half : MOST_LEFT_FOR_HOST;
    return (uint64_t) mount.f_bavail * mount.f_frsize >= for_host + bytes;
}

/* Growing a file past RLIMIT_FSIZE raises SIGXFSZ. Reserving pages inside it does not. */
static bool may_grow_to(size_t bytes)
{
    struct rlimit limit;
    return bytes <= PTRDIFF_MAX && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
           (limit.rlim_cur == RLIM_INFINITY || bytes <= limit.rlim_cur);
}

static shmcoll_status map(shmcoll_segment *segment)
{
    void *base = mmap(NULL, (size_t) segment->ticket.bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                      segment->descriptor, 0);
    if (base == MAP_FAILED)
        return SHMCOLL_DECLINED_SYSTEM;
    segment->base = base;
    return SHMCOLL_OK;
}

/* Makes a locked, empty file under a fresh name. */
static shmcoll_status claim_name(shmcoll_segment *segment)
{
    for (int attempt = 0; attempt < CREATE_ATTEMPTS; attempt++) {
        char name[NAME_BYTES];
        shmcoll_make_nonce(segment->ticket.nonce);
        make_name(name, &segment->ticket, geteuid());
        segment->descriptor = shm_open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, MODE);
        if (segment->descriptor < 0) {
            if (errno == EEXIST || errno == EINTR)
                continue;
            return decline_for(errno);
        }
        segment->open = segment->creator = true;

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

static shmcoll_status create(shmcoll_segment *segment, size_t bytes)
{
    if (!may_grow_to(bytes))
        return SHMCOLL_DECLINED_SYSTEM;
    const shmcoll_status status = claim_name(segment);
    if (status != SHMCOLL_OK)
        return status;
    if (!leaves_room(segment->descriptor, bytes))
        return SHMCOLL_DECLINED_FULL;
    while (ftruncate(segment->descriptor, (off_t) bytes) != 0)
        if (errno != EINTR)
            return decline_for(errno);
    return map(segment);
}

shmcoll_status shmcoll_segment_create(shmcoll_segment *segment, size_t bytes)
{
    if (shmcoll_compare_and_swap(&swept, 0, 1))
        shmcoll_segment_sweep();

    *segment = (shmcoll_segment){.ticket.bytes = bytes};
    const shmcoll_status status = create(segment, bytes);
    if (status != SHMCOLL_OK)
        shmcoll_segment_close(segment);
    return status;
}

static shmcoll_status open_existing(shmcoll_segment *segment)
{
    const uid_t user = geteuid();
    char name[NAME_BYTES];
    make_name(name, &segment->ticket, user);
    segment->descriptor = shm_open(name, O_RDWR | O_CLOEXEC, 0);
    if (segment->descriptor < 0)
        return errno == ENOENT ? SHMCOLL_DECLINED_APART : SHMCOLL_DECLINED_SYSTEM;
    segment->open = true;

    struct stat file;
    if (fstat(segment->descriptor, &file) != 0 || file.st_uid != user ||
        file.st_mode != (S_IFREG | MODE) || (uint64_t) file.st_size != segment->ticket.bytes ||
        segment->ticket.bytes > PTRDIFF_MAX)
        return SHMCOLL_DECLINED_SYSTEM;
    return map(segment);
}

shmcoll_status shmcoll_segment_open(shmcoll_segment *segment, const shmcoll_ticket *ticket)
{
    *segment = (shmcoll_segment){.ticket = *ticket};
    const shmcoll_status status = open_existing(segment);
    if (status != SHMCOLL_OK)
        shmcoll_segment_close(segment);
    return status;
}

/* Returns 0 or an errno value. */
static int allocate(int descriptor, size_t offset, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        const size_t step = bytes - done < RESERVE_STEP ? bytes - done : RESERVE_STEP;
        if (fallocate(descriptor, 0, (off_t) (offset + done), (off_t) step) == 0)
            done += step;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

shmcoll_status shmcoll_segment_reserve(shmcoll_segment *segment, size_t offset, size_t bytes)
{
    /* Asked again, since other segments may have been promised the same room. */
    if (!leaves_room(segment->descriptor, bytes))
        return SHMCOLL_DECLINED_FULL;
    const int error = allocate(segment->descriptor, offset, bytes);
    if (error != 0 && error != EOPNOTSUPP)
        return decline_for(error);

    /* One call in place of a fault per page. Where there is no fallocate, it also reserves. */
    const bool populated = madvise(segment->base + offset, bytes, MADV_POPULATE_WRITE) == 0;
    return error == 0 || populated ? SHMCOLL_OK : SHMCOLL_DECLINED_SYSTEM;
}

void shmcoll_segment_seal(shmcoll_segment *segment)
{
    if (!segment->open)
        return;
    if (segment->creator) {
        char name[NAME_BYTES];
        make_name(name, &segment->ticket, geteuid());
        shm_unlink(name);
    }
    close(segment->descriptor);
    segment->open = false;
}

void shmcoll_segment_close(shmcoll_segment *segment)
{
    shmcoll_segment_seal(segment);
    if (segment->base)
        munmap(segment->base, (size_t) segment->ticket.bytes);
    memset(segment, 0, sizeof *segment);
}

static void remove_if_abandoned(int directory, const char *name, uid_t user)
{
    const int descriptor = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return;
    struct stat file;
    if (fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode) && file.st_uid == user &&
        flock(descriptor, LOCK_EX | LOCK_NB) == 0)
        unlinkat(directory, name, 0);
    close(descriptor);
}

void shmcoll_segment_sweep(void)
{
    DIR *directory = opendir("/dev/shm");
    if (!directory)
        return;
    const uid_t user = geteuid();
    char prefix[NAME_BYTES];
    const size_t length = (size_t) snprintf(prefix, sizeof prefix, NAME_PREFIX, (uintmax_t) user);

    for (const struct dirent *entry = readdir(directory); entry; entry = readdir(directory)) {
        const char *name = entry->d_name;
        if (strncmp(name, prefix, length) == 0 && strlen(name + length) == NONCE_DIGITS &&
            strspn(name + length, "0123456789abcdef") == NONCE_DIGITS)
            remove_if_abandoned(dirfd(directory), name, user);
    }
    closedir(directory);
}

void shmcoll_segment_skip_sweep(void)
{
    shmcoll_store_relaxed(&swept, 1);
}
