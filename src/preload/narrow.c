#include "preload/narrow.h"

#include <limits.h>

/* The host refuses a negative count, unless MPI has it ignore that argument on this rank. */
static int narrow_count(MPI_Count count)
{
    return count < 0 || count > INT_MAX ? -1 : (int) count;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define HOOK(...)
#define COUNT(count) narrow_count(count)
#define LARGE(name, operation, parameters, arguments) \
    static int narrow_##operation parameters          \
    {                                                 \
        return shmcoll_next.name arguments;           \
    }
#include "preload/entries.def"
/* NOLINTEND(bugprone-macro-parentheses) */

void shmcoll_narrow_fill_in(shmcoll_host_functions *host)
{
#define HOOK(...)
#define LARGE(name, operation, ...) \
    if (!host->name##_c)            \
        host->name##_c = narrow_##operation;
#include "preload/entries.def"
}
