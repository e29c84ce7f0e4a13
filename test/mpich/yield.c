/* Preloaded into the ranks of the tests. MPICH never yields while it waits, so with more ranks than
 * cores each message takes a time slice. Its network poll over libfabric's tcp provider ends in
 * epoll_wait, and here a poll that finds nothing gives the core away. */
#include <sched.h>
#include <stddef.h>
#include <sys/epoll.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int epoll_wait(int set, struct epoll_event *events, int most, int timeout)
{
    const int found = epoll_pwait(set, events, most, timeout, NULL);
    if (found == 0 && timeout == 0)
        sched_yield();
    return found;
}
