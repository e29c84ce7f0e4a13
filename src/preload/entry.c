/* The entry points of the library that is preloaded: MPI_X for C, and PMPI_X for Fortran. */
#include <stdint.h>

#include "base/atomic.h"
#include "preload/bind.h"
#include "preload/fortran.h"
#include "preload/loader.h"

/* A handle is an int or a pointer. Either travels in one register or stack slot, and is passed on
 * untouched, so one definition serves every ABI. */
typedef uintptr_t MPI_Comm;
typedef uintptr_t MPI_Datatype;
typedef uintptr_t MPI_Errhandler;
typedef uintptr_t MPI_Info;
typedef uintptr_t MPI_Op;
typedef uintptr_t MPI_Request;
typedef uintptr_t MPI_Session;
typedef struct MPI_Status MPI_Status;
typedef intptr_t MPI_Aint;
typedef int64_t MPI_Count;

/* The release store pairs with the acquire loads of the same slot: a thread that sees the target
 * sees a bound back end. */
static inline void *target_of(shmcoll_pointer *slot, void *(*find)(const char *), const char *name)
{
    void *target = shmcoll_pointer_load_acquire(slot);
    if (!target) {
        target = find(name);
        shmcoll_pointer_store_release(slot, target);
    }
    return target;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* Loads a pointer and jumps to it. The first call is a function of its own, so that the later ones
 * need no stack frame. */
#define C_ENTRY(name, parameters, arguments)                                            \
    static shmcoll_pointer name##_target;                                               \
                                                                                        \
    __attribute__((noinline)) static int name##_first parameters                        \
    {                                                                                   \
        void *target = target_of(&name##_target, shmcoll_loader_resolve, "MPI_" #name); \
        return ((name##_function *) target) arguments;                                  \
    }                                                                                   \
                                                                                        \
    int MPI_##name parameters                                                           \
    {                                                                                   \
        void *target = shmcoll_pointer_load_acquire(&name##_target);                    \
        return (target ? (name##_function *) target : name##_first) arguments;          \
    }

/* A call from the host's Fortran library goes wherever a C program's would; any other goes to the
 * host. That library has converted the handles, MPI_IN_PLACE and MPI_BOTTOM by then, so nothing
 * here depends on the binding, on the compiler or on how it spells names. */
#define FORTRAN_ENTRY(name, parameters, arguments)                                        \
    int PMPI_##name parameters                                                            \
    {                                                                                     \
        static shmcoll_pointer as_from_c;                                                 \
        static shmcoll_pointer host;                                                      \
        void *target = shmcoll_fortran_library_has(__builtin_return_address(0))           \
                           ? target_of(&as_from_c, shmcoll_loader_foremost, "MPI_" #name) \
                           : target_of(&host, shmcoll_loader_host, "PMPI_" #name);        \
        return shmcoll_as_caller(((name##_function *) target) arguments);                 \
    }

#define HOOK(name, parameters, arguments)                   \
    typedef int name##_function parameters;                 \
    SHMCOLL_EXPORT name##_function MPI_##name, PMPI_##name; \
    C_ENTRY(name, parameters, arguments)                    \
    FORTRAN_ENTRY(name, parameters, arguments)

/* NOLINTEND(bugprone-macro-parentheses) */

#include "preload/entries.def"
