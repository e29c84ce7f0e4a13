/* Each function here needs a --wrap option in Makefile.mk. */
#include "faults.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <hwloc.h>

#include "member.h"

enum { MOST_NAMES = 64 };

static int calls_left;
static bool lasts, enabled;
static const char *victim;
static char names[MOST_NAMES][NAME_MAX];
static int name_count;

void faults_arm(int n, bool lasting)
{
    calls_left = n;
    lasts = lasting;
}

void faults_enable(bool enable)
{
    enabled = enable;
}

const char *faults_first_victim(void)
{
    return victim;
}

static bool strikes(const char *function, int error)
{
    if (!enabled || !(victim ? lasts : --calls_left == 0))
        return false;
    if (!victim)
        victim = function;
    errno = error;
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAPPER(type, name, parameters)                      \
    type real_##name parameters __asm__("__real_" #name);    \
    type failing_##name parameters __asm__("__wrap_" #name); \
    type failing_##name parameters
#define FAILING(type, name, parameters, arguments, result, error)      \
    WRAPPER(type, name, parameters)                                    \
    {                                                                  \
        return strikes(#name, error) ? result : real_##name arguments; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
FAILING(void *, malloc, (size_t a), (a), NULL, ENOMEM)
FAILING(void *, calloc, (size_t a, size_t b), (a, b), NULL, ENOMEM)
FAILING(void *, realloc, (void *a, size_t b), (a, b), NULL, ENOMEM)
FAILING(void *, aligned_alloc, (size_t a, size_t b), (a, b), NULL, ENOMEM)
FAILING(void *, __sched_cpualloc, (size_t a), (a), NULL, ENOMEM)
FAILING(int, sched_getaffinity, (pid_t a, size_t b, cpu_set_t *c), (a, b, c), -1, EPERM)
FAILING(FILE *, fopen, (const char *a, const char *b), (a, b), NULL, EMFILE)
FAILING(DIR *, opendir, (const char *a), (a), NULL, EMFILE)
FAILING(int, stat, (const char *a, struct stat *b), (a, b), -1, EACCES)
FAILING(int, fstat, (int a, struct stat *b), (a, b), -1, ENOMEM)
FAILING(int, fstatvfs, (int a, struct statvfs *b), (a, b), -1, ENOSYS)
FAILING(int, link, (const char *a, const char *b), (a, b), -1, ENOSPC)
FAILING(ssize_t, pread, (int a, void *b, size_t c, off_t d), (a, b, c, d), -1, EIO)
FAILING(int, flock, (int a, int b), (a, b), -1, ENOLCK)
FAILING(int, fchmod, (int a, mode_t b), (a, b), -1, EPERM)
FAILING(int, ftruncate, (int a, off_t b), (a, b), -1, ENOSPC)
FAILING(int, fallocate, (int a, int b, off_t c, off_t d), (a, b, c, d), -1, ENOSPC)
FAILING(int, getrlimit, (int a, struct rlimit *b), (a, b), -1, EPERM)
FAILING(ssize_t, getrandom, (void *a, size_t b, unsigned c), (a, b, c), -1, ENOSYS)
FAILING(int, madvise, (void *a, size_t b, int c), (a, b, c), -1, EINVAL)
FAILING(void *, mmap, (void *a, size_t b, int c, int d, int e, off_t f), (a, b, c, d, e, f), MAP_FAILED, ENOMEM)
FAILING(int, hwloc_topology_init, (hwloc_topology_t *a), (a), -1, ENOMEM)
FAILING(int, hwloc_topology_load, (hwloc_topology_t a), (a), -1, ENOMEM)
FAILING(hwloc_bitmap_t, hwloc_bitmap_alloc, (void), (), NULL, ENOMEM)
/* clang-format on */

/* The engine creates no file this way, so there is no mode to pass on. */
WRAPPER(int, open, (const char *path, int flags, ...))
{
    return strikes("open", EMFILE) ? -1 : real_open(path, flags);
}

WRAPPER(int, shm_open, (const char *name, int flags, mode_t mode))
{
    if (strikes("shm_open", EMFILE))
        return -1;
    if (flags & O_CREAT) {
        REQUIRE(name_count < MOST_NAMES);
        snprintf(names[name_count++], sizeof *names, "%s", name);
    }
    return real_shm_open(name, flags, mode);
}

bool faults_name_left(void)
{
    for (int i = 0; i < name_count; i++)
        if (real_shm_open(names[i], O_RDONLY, 0) >= 0)
            return true;
    return false;
}
