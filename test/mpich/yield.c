/* Preloaded into the ranks of the tests. MPICH never yields while it waits, so with more ranks than
 * cores each message takes a time slice. Its network poll over libfabric's tcp provider ends in
 * epoll_wait, and here polls that find nothing give the core away. */
#include <dlfcn.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>

/* A real yield keeps the rank runnable, and costs it a time slice for each busy program beside the
 * tests. The shortest sleep does not. */
int sched_yield(void)
{
    return nanosleep(&(struct timespec){.tv_nsec = 1}, NULL);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int epoll_wait(int set, struct epoll_event *events, int most, int timeout)
{
    /* MPICH polls shared memory in the same loop, and that may have much to do. */
    enum { POLLS_PER_YIELD = 16 };
    static _Thread_local unsigned idle_polls;

    const int found = epoll_pwait(set, events, most, timeout, NULL);
    if (found == 0 && timeout == 0 && ++idle_polls % POLLS_PER_YIELD == 0)
        sched_yield();
    return found;
}

/* libfabric's verbs provider reads all of the kernel's symbols in every rank, although another
 * provider is chosen. That is a third of the time of a short test. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
FILE *fopen(const char *path, const char *mode)
{
    FILE *(*next)(const char *, const char *) = NULL;
    *(void **) &next = dlsym(RTLD_NEXT, "fopen");
    return next(strcmp(path, "/proc/kallsyms") == 0 ? "/dev/null" : path, mode);
}
