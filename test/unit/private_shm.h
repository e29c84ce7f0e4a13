#ifndef SHMCOLL_TEST_PRIVATE_SHM_H
#define SHMCOLL_TEST_PRIVATE_SHM_H

#include <sched.h>
#include <sys/mount.h>

#include "processes.h"

static inline bool write_line(const char *path, const char *line)
{
    FILE *file = fopen(path, "w");
    if (!file)
        return false;
    fputs(line, file);
    return fclose(file) == 0;
}

static inline bool enter_user_namespace(void)
{
    char users[64], groups[64];
    snprintf(users, sizeof users, "0 %u 1", (unsigned) geteuid());
    snprintf(groups, sizeof groups, "0 %u 1", (unsigned) getegid());
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && write_line("/proc/self/uid_map", users) &&
           write_line("/proc/self/setgroups", "deny") && write_line("/proc/self/gid_map", groups);
}

/* Gives this rank alone an empty /dev/shm, or skips the test where that is not permitted. */
static inline void mount_private_shm(const char *options)
{
    if ((unshare(CLONE_NEWNS) != 0 && !enter_user_namespace()) ||
        mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("tmpfs", "/dev/shm", "tmpfs", 0, options) != 0)
        _exit(SKIPPED);
}

#endif
