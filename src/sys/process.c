/* Identifies processes by id and start time from /proc, and tests whether one has ended. */
#include "sys/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* As proc_pid_stat(5) numbers them. */
enum { STATE_FIELD = 3, THREADS_FIELD = 20, STARTED_FIELD = 22 };

typedef struct {
    uint64_t started;
    bool zombie;
} proc_stat;

static bool read_stat(const char *path, proc_stat *found)
{
    char text[1024];
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    const ssize_t length = read(descriptor, text, sizeof text - 1);
    close(descriptor);
    text[length > 0 ? length : 0] = '\0';

    const char *field[STARTED_FIELD + 1];
    const char *at = strrchr(text, ')'); /* the command's name may hold anything */
    for (int number = STATE_FIELD; number <= STARTED_FIELD; number++) {
        at = at ? strchr(at, ' ') : NULL;
        if (!at)
            return false;
        field[number] = ++at;
    }
    /* A process whose first thread has ended looks like a zombie while its others run on. */
    *found = (proc_stat){.started = strtoull(field[STARTED_FIELD], NULL, 10),
                         .zombie = *field[STATE_FIELD] == 'Z' &&
                                   strtol(field[THREADS_FIELD], NULL, 10) <= 1};
    return true;
}

static shmcoll_process read_self(void)
{
    shmcoll_process self = {.id = getpid()};
    proc_stat own;
    struct stat ids, clocks = {0};

    /* Not /proc/self/stat, where an emulator may make up a start time that peers do not see. The
     * file is missing if /proc was mounted for another PID namespace. */
    char path[48];
    snprintf(path, sizeof path, "/proc/self/task/%" PRId64 "/stat", self.id);
    /* Older kernels have no time namespaces. */
    if (read_stat(path, &own) && stat("/proc/self/ns/pid", &ids) == 0 &&
        (stat("/proc/self/ns/time", &clocks) == 0 || errno == ENOENT)) {
        self.namespaces = (uint64_t) clocks.st_ino << 32 ^ (uint64_t) ids.st_ino;
        self.started = own.started;
    }
    return self;
}

/* Cached, since reading /proc would take a seventh of a team's set-up time. The cache lasts at most
 * a second, since a restore from a checkpoint changes the values. */
shmcoll_process shmcoll_process_self(void)
{
    static _Thread_local shmcoll_process kept;
    static _Thread_local time_t kept_at;
    const time_t now = time(NULL);
    if (now != kept_at || kept.id != getpid() || !kept.namespaces) {
        kept = read_self();
        kept_at = now;
    }
    return kept;
}

static bool looks_ended(const shmcoll_process *process)
{
    char path[48];
    proc_stat found;
    snprintf(path, sizeof path, "/proc/%" PRId64 "/stat", process->id);
    if (read_stat(path, &found))
        return found.zombie || found.started != process->started;
    return kill((pid_t) process->id, 0) != 0 && errno == ESRCH;
}

bool shmcoll_process_ended(const shmcoll_process *other, const shmcoll_process *self)
{
    if (!other->namespaces || other->namespaces != self->namespaces || other->id == self->id ||
        !looks_ended(other))
        return false;
    /* A restore from a checkpoint changes all start times, so that every process seems to have
     * ended. The answer therefore counts only if this process's own identity is unchanged. */
    const shmcoll_process now = read_self();
    return memcmp(&now, self, sizeof now) == 0;
}

static pid_t own_id;

static void read_own_id(void)
{
    own_id = getpid();
}

static void track_own_id(void)
{
    read_own_id();
    pthread_atfork(NULL, NULL, read_own_id);
}

pid_t shmcoll_process_id(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, track_own_id);
    return own_id;
}
