/* The entry points of the library that is preloaded. Each loads a pointer and jumps to it. */
#include <stdint.h>

#include "base/atomic.h"
#include "preload/bind.h"
#include "preload/loader.h"

/* A handle is an int or a pointer. Either travels in one register or stack slot, and is passed on
 * untouched, so one definition serves every ABI. */
typedef uintptr_t MPI_Comm;
typedef uintptr_t MPI_Datatype;
typedef uintptr_t MPI_Op;
typedef int64_t MPI_Count;

/* The first call is a function of its own, so that the later ones need no stack frame. The release
 * store pairs with the acquire load: a thread that sees the target sees a bound back end. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define HOOK(name, parameters, arguments)                                      \
    typedef int name##_function parameters;                                    \
    SHMCOLL_EXPORT name##_function MPI_##name;                                 \
    static shmcoll_pointer name##_target;                                      \
                                                                               \
    __attribute__((noinline)) static int name##_first parameters               \
    {                                                                          \
        void *target = shmcoll_loader_resolve("MPI_" #name);                   \
        shmcoll_pointer_store_release(&name##_target, target);                 \
        return ((name##_function *) target) arguments;                         \
    }                                                                          \
                                                                               \
    int MPI_##name parameters                                                  \
    {                                                                          \
        void *target = shmcoll_pointer_load_acquire(&name##_target);           \
        return (target ? (name##_function *) target : name##_first) arguments; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#define COLLECTIVE(name, operation, parameters, arguments) HOOK(name, parameters, arguments)
#define LARGE(name, operation, parameters, arguments) HOOK(name##_c, parameters, arguments)
#include "preload/entries.def"
