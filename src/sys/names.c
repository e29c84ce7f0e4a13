/* The names of segments in /dev/shm, and the sweep that removes those left by dead processes.
 *
 * A creator holds an exclusive flock on its file for as long as the file has a name. The kernel
 * drops the lock when the process dies, so a name that can be locked is stale, in whichever PID
 * namespace its creator lived. Others take only shared locks, so none is mistaken for the creator.
 *
 * A sweep may also find a random name between its creation and its locking. It removes a name only
 * while it holds the lock, so the creator either fails to lock or finds the file unlinked, and
 * tries another name. A label is linked to a file that is already locked and filled in. */
#include "sys/segment.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_PREFIX "shmcoll-%ju-"
#define LABEL_PREFIX "team-"

enum { NONCE_DIGITS = 32, OPEN_FLAGS = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC };

shmcoll_shm_path shmcoll_path_of_nonce(const uint64_t nonce[2])
{
    shmcoll_shm_path path;
    snprintf(path.text, sizeof path.text,
             SHMCOLL_SHM_FOLDER "/" NAME_PREFIX "%016" PRIx64 "%016" PRIx64, (uintmax_t) geteuid(),
             nonce[0], nonce[1]);
    return path;
}

shmcoll_shm_path shmcoll_path_of_label(const char *label)
{
    shmcoll_shm_path path;
    snprintf(path.text, sizeof path.text, SHMCOLL_SHM_FOLDER "/" NAME_PREFIX LABEL_PREFIX "%.*s",
             (uintmax_t) geteuid(), SHMCOLL_LABEL_MOST_BYTES, label);
    return path;
}

const char *shmcoll_path_name(const shmcoll_shm_path *path)
{
    return path->text + strlen(SHMCOLL_SHM_FOLDER);
}

bool shmcoll_label_valid(const char *label)
{
    const size_t length =
        strspn(label, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-");
    return length > 0 && length <= SHMCOLL_LABEL_MOST_BYTES && label[length] == '\0';
}

/* Whether the creator has died. If so, the caller has a shared lock until it closes the file. */
static bool abandoned(int descriptor)
{
    return flock(descriptor, LOCK_SH | LOCK_NB) == 0;
}

static const char *flaw_of_labelled(int descriptor, struct stat *file)
{
    uint32_t magic;
    if (fstat(descriptor, file) != 0)
        return strerror(errno);
    if (file->st_uid != geteuid())
        return "it belongs to another user";
    if (file->st_mode != (S_IFREG | SHMCOLL_SEGMENT_MODE))
        return "it is not a regular file of mode 0600";
    if (pread(descriptor, &magic, sizeof magic, 0) != sizeof magic || magic != SHMCOLL_LABEL_MAGIC)
        return "shmcoll did not make it";
    return NULL;
}

/* Removes a stale label, unless it names a newer file by now. An OFD lock, which is independent of
 * flock, keeps other processes from removing it between the test and the unlink. */
static void remove_label(const shmcoll_shm_path *path, int descriptor, const struct stat *file)
{
    struct stat named;
    if (fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 &&
        lstat(path->text, &named) == 0 && named.st_ino == file->st_ino)
        unlink(path->text);
}

int shmcoll_label_open(const shmcoll_shm_path *path, const char **problem)
{
    const int descriptor = open(path->text, O_RDWR | OPEN_FLAGS);
    if (descriptor < 0) {
        *problem = errno == ENOENT ? NULL : errno == ELOOP ? "it is a link" : strerror(errno);
        return -1;
    }
    struct stat file;
    *problem = flaw_of_labelled(descriptor, &file);
    if (!*problem) {
        if (!abandoned(descriptor))
            return descriptor;
        remove_label(path, descriptor, &file);
    }
    close(descriptor);
    return -1;
}

static void sweep_label(const char *label)
{
    const shmcoll_shm_path path = shmcoll_path_of_label(label);
    const char *problem;
    const int descriptor = shmcoll_label_open(&path, &problem);
    if (descriptor >= 0)
        close(descriptor);
}

static void sweep_nonce(int folder, const char *name)
{
    const int descriptor = openat(folder, name, O_RDONLY | OPEN_FLAGS);
    if (descriptor < 0)
        return;
    struct stat file;
    if (fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode) && file.st_uid == geteuid() &&
        abandoned(descriptor))
        unlinkat(folder, name, 0);
    close(descriptor);
}

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

void shmcoll_names_sweep(void)
{
    DIR *folder = opendir(SHMCOLL_SHM_FOLDER);
    if (!folder)
        return;
    char prefix[32];
    snprintf(prefix, sizeof prefix, NAME_PREFIX, (uintmax_t) geteuid());

    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        const char *rest = after_prefix(entry->d_name, prefix);
        if (!rest)
            continue;
        const char *label = after_prefix(rest, LABEL_PREFIX);
        if (label && shmcoll_label_valid(label))
            sweep_label(label);
        else if (strlen(rest) == NONCE_DIGITS && strspn(rest, "0123456789abcdef") == NONCE_DIGITS)
            sweep_nonce(dirfd(folder), entry->d_name);
    }
    closedir(folder);
}
