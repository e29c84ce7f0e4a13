/* Telling whether another process has ended, with no descriptor held and no help from it. */
#ifndef SHMCOLL_SYS_PROCESS_H
#define SHMCOLL_SYS_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    /* The PID and time namespaces, which give the other two their meaning; 0 if unknown. */
    uint64_t namespaces;
    uint64_t started; /* in clock ticks since boot; tells a process from a later one with its id */
    int64_t id;
} shmcoll_process;

shmcoll_process shmcoll_process_self(void);

/* getpid() without the system call. */
pid_t shmcoll_process_id(void);

/* True only if that is certain. `self` is what shmcoll_process_self gave at about the time when
 * `other` was taken. */
bool shmcoll_process_ended(const shmcoll_process *other, const shmcoll_process *self);

#endif
