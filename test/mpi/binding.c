/* Linked into a program, this makes its process seem bound to the CPU that TEST_CPU names, which
 * may be one of a made-up machine. */
#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum { MADE_UP_CPUS = 64 };

long sysconf(int name)
{
    if (name == _SC_NPROCESSORS_ONLN && getenv("TEST_CPU"))
        return MADE_UP_CPUS;
    return ((__typeof__(sysconf) *) dlsym(RTLD_NEXT, __func__))(name);
}

int sched_getaffinity(pid_t pid, size_t cpusetsize, cpu_set_t *cpuset)
{
    const int result =
        ((__typeof__(sched_getaffinity) *) dlsym(RTLD_NEXT, __func__))(pid, cpusetsize, cpuset);
    const char *cpu = getenv("TEST_CPU");
    if (result == 0 && cpu) {
        CPU_ZERO_S(cpusetsize, cpuset);
        CPU_SET_S(strtoul(cpu, NULL, 10), cpusetsize, cpuset);
    }
    return result;
}
