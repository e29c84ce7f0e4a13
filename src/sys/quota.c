/* Finds the CPU quota of this process's cgroup, and whether a node's ranks exceed their quotas. */
#include "sys/cpus.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "util/text.h"

/* The cgroup that has this process's CPU controller. */
typedef struct {
    bool version_1;
    char path[PATH_MAX]; /* within its hierarchy */
} membership;

static FILE *open_in(const char *directory, const char *name)
{
    char path[PATH_MAX];
    const int length = snprintf(path, sizeof path, "%s/%s", directory, name);
    return length < (int) sizeof path ? fopen(path, "re") : NULL;
}

static bool lists_cpu(shmcoll_strview controllers)
{
    while (controllers.length > 0)
        if (shmcoll_strview_find(shmcoll_strview_split(&controllers, ','), "cpu") >= 0)
            return true;
    return false;
}

/* Lines are "id:controllers:path". Version 2 names no controllers, and has those that version 1
 * has not taken. */
static bool read_membership(const char *root, membership *member)
{
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file)
        return false;
    char line[PATH_MAX];
    while (!member->version_1 && fgets(line, sizeof line, file)) {
        shmcoll_strview path = shmcoll_strview_trim(line);
        shmcoll_strview_split(&path, ':');
        const shmcoll_strview controllers = shmcoll_strview_split(&path, ':');
        member->version_1 = lists_cpu(controllers);
        if (member->version_1 || controllers.length == 0)
            snprintf(member->path, sizeof member->path, "%.*s", (int) path.length, path.start);
    }
    fclose(file);
    return member->path[0] == '/';
}

/* Takes the next field of a line of mountinfo, where a space or a backslash is written as \ooo. */
static void take_path(shmcoll_strview *line, char path[PATH_MAX])
{
    const shmcoll_strview field = shmcoll_strview_split(line, ' ');
    size_t length = 0;
    for (size_t i = 0; i < field.length && length + 1 < PATH_MAX; i++) {
        const char *c = field.start + i;
        if (*c == '\\' && i + 3 < field.length) {
            path[length++] = (char) ((c[1] - '0') * 64 + (c[2] - '0') * 8 + (c[3] - '0'));
            i += 3;
        } else {
            path[length++] = *c;
        }
    }
    path[length] = '\0';
}

/* `line` is "id parent device subtree mount-point ... - type source options". If it mounts the
 * member's cgroup, gives that directory, and the length of the part that is the mount point. */
static bool locate(const char *line, const char *root, const membership *member,
                   char directory[PATH_MAX], size_t *top)
{
    const char *type = strstr(line, member->version_1 ? " - cgroup " : " - cgroup2 ");
    if (!type || (member->version_1 && !lists_cpu(shmcoll_strview_trim(strrchr(type, ' ')))))
        return false;

    shmcoll_strview fields = shmcoll_strview_trim(line);
    for (int skipped = 0; skipped < 3; skipped++)
        shmcoll_strview_split(&fields, ' ');
    char path[PATH_MAX];
    take_path(&fields, path);
    const size_t hidden = strcmp(path, "/") == 0 ? 0 : strlen(path);
    if (strncmp(member->path, path, hidden) != 0)
        return false;
    const char *below = member->path + hidden;
    if (*below != '/' && *below != '\0')
        return false;

    take_path(&fields, path);
    *top = strlen(root) + strlen(path);
    return snprintf(directory, PATH_MAX, "%s%s%s", root, path, below[0] && below[1] ? below : "") <
           PATH_MAX;
}

/* Stops at the first thing that is not a number, such as "max" or "-1". */
static void read_numbers(const char *directory, const char *name, int64_t *numbers, int count)
{
    FILE *file = open_in(directory, name);
    if (!file)
        return;
    char line[64];
    shmcoll_strview rest = shmcoll_strview_trim(fgets(line, sizeof line, file));
    int64_t number = 0;
    for (int i = 0; i < count && shmcoll_strview_take_number(&rest, &number); i++)
        numbers[i] = number;
    fclose(file);
}

static int64_t read_cpus(const char *directory, bool version_1)
{
    enum { ALLOWED, PERIOD };
    int64_t microseconds[2] = {0, 0};
    if (version_1) {
        read_numbers(directory, "cpu.cfs_quota_us", &microseconds[ALLOWED], 1);
        if (microseconds[ALLOWED] > 0)
            read_numbers(directory, "cpu.cfs_period_us", &microseconds[PERIOD], 1);
    } else {
        read_numbers(directory, "cpu.max", microseconds, 2);
    }
    if (microseconds[PERIOD] == 0)
        return SHMCOLL_NO_QUOTA;
    const int64_t cpus = microseconds[ALLOWED] / microseconds[PERIOD];
    return cpus > 0 ? cpus : 1;
}

/* Climbs to the mount point. Of equal quotas the outer one counts, since more ranks share it. */
static shmcoll_quota read_tightest(char *directory, size_t top, bool version_1)
{
    shmcoll_quota quota = {SHMCOLL_NO_QUOTA, 0};
    for (;;) {
        const int64_t cpus = read_cpus(directory, version_1);
        struct stat group;
        if (cpus != SHMCOLL_NO_QUOTA && cpus <= quota.cpus && stat(directory, &group) == 0)
            quota = (shmcoll_quota){cpus, group.st_ino};
        char *slash = strrchr(directory + top, '/');
        if (!slash)
            return quota;
        *slash = '\0';
    }
}

shmcoll_quota shmcoll_quota_read(const char *root)
{
    shmcoll_quota quota = {SHMCOLL_NO_QUOTA, 0};
    membership member = {0};
    FILE *mounts = read_membership(root, &member) ? open_in(root, "proc/self/mountinfo") : NULL;
    if (!mounts)
        return quota;

    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, mounts) > 0) {
        char directory[PATH_MAX];
        size_t top = 0;
        if (locate(line, root, &member, directory, &top)) {
            quota = read_tightest(directory, top, member.version_1);
            break;
        }
    }
    free(line);
    fclose(mounts);
    return quota;
}

bool shmcoll_quotas_crowded(const shmcoll_quota *quotas, int ranks)
{
    for (int rank = 0; rank < ranks; rank++) {
        if (quotas[rank].cpus >= ranks)
            continue;
        int sharing = 0;
        for (int other = 0; other < ranks; other++)
            sharing += quotas[other].group == quotas[rank].group;
        if (sharing > quotas[rank].cpus)
            return true;
    }
    return false;
}
