/* Linking to an MPI would replace the program's own, and a reference to one of its symbols would
 * stop every other program from starting. So nothing is looked for until an MPI function is
 * called, by which time even Python has loaded its MPI. */
#include "preload/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload/bind.h"

/* Written once, under `once`. */
static pthread_once_t once = PTHREAD_ONCE_INIT;
static void *mpi;
static void *backend;

/* ---- The host ---- */

typedef struct {
    int skip;
    char path[PATH_MAX];
} object_query;

static int copy_path(struct dl_phdr_info *object, size_t size, void *context)
{
    (void) size;
    object_query *query = context;
    if (query->skip-- > 0)
        return 0;
    snprintf(query->path, sizeof query->path, "%s", object->dlpi_name);
    return 1;
}

/* The path of the loaded MPI, or NULL. Objects are fetched one by one, because dlopen inside
 * dl_iterate_phdr would take the dynamic linker's locks in the wrong order. */
static const char *find_mpi(void)
{
    for (int index = 0;; index++) {
        object_query query = {.skip = index};
        if (dl_iterate_phdr(copy_path, &query) == 0)
            return NULL;
        void *object = dlopen(query.path[0] ? query.path : NULL, RTLD_LAZY | RTLD_NOLOAD);
        if (!object)
            continue;
        /* A function that every MPI has, and that no tool has a reason to take over. */
        void *function = dlsym(object, "PMPI_Get_version");
        dlclose(object);
        Dl_info owner;
        if (function && dladdr(function, &owner))
            return owner.dli_fname;
    }
}

/* Told by a symbol that the ABI's mpi.h refers to. Several libraries of the other ABIs have the
 * standard ABI's functions too, so that one comes last. */
static const char *abi_of_mpi(void)
{
    static const struct {
        const char *symbol;
        const char *abi;
    } marks[] = {{"MPIR_Dup_fn", "mpich"},
                 {"ompi_mpi_comm_world", "openmpi"},
                 {"MPI_Abi_get_version", "standard"}};

    Dl_info library;
    Dl_info mark;
    if (!dladdr(dlsym(mpi, "PMPI_Get_version"), &library))
        return NULL;
    for (size_t i = 0; i < sizeof marks / sizeof marks[0]; i++) {
        /* dlsym also searches what a library depends on, and one ABI may be built on another. */
        void *symbol = dlsym(mpi, marks[i].symbol);
        if (symbol && dladdr(symbol, &mark) && mark.dli_fbase == library.dli_fbase)
            return marks[i].abi;
    }
    return NULL;
}

/* The next in line comes first, so that a profiler that is preloaded after us keeps working. */
static void *host_function(const char *name)
{
    void *next = dlsym(RTLD_NEXT, name);
    return next || !mpi ? next : dlsym(mpi, name);
}

/* ---- The back end ---- */

/* The directory that really holds this library, whatever links lead to it. */
static bool find_own_directory(char directory[PATH_MAX])
{
    Dl_info self;
    if (!dladdr(&once, &self))
        return false;

    /* The name may be relative to a directory that the program has left; the origin is not. */
    char origin[PATH_MAX];
    void *handle = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle)
        return false;
    bool known = dlinfo(handle, RTLD_DI_ORIGIN, origin) == 0;
    dlclose(handle);

    char path[2 * PATH_MAX];
    if (!known || snprintf(path, sizeof path, "%s/%s", origin, basename(self.dli_fname)) < 0 ||
        !realpath(path, directory))
        return false;
    *strrchr(directory, '/') = '\0';
    return true;
}

/* Returns NULL, or what stood in the way. */
static const char *open_backend(const char *mpi_path)
{
    const char *abi = abi_of_mpi();
    if (!abi)
        return "its ABI is unknown";
    char directory[PATH_MAX];
    if (!find_own_directory(directory))
        return "the preloaded library cannot find its own directory";

    /* Until they are installed, libtool keeps all libraries side by side in .libs. */
    char path[2 * PATH_MAX];
    bool installed = strcmp(basename(directory), ".libs") != 0;
    snprintf(path, sizeof path, "%s/%s%s.so", directory, installed ? "shmcoll/" : "", abi);

    /* The back end is not linked to an MPI, and Python loads its own privately. */
    if (access(path, F_OK) == 0)
        dlopen(mpi_path, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    shmcoll_backend_binder *bind =
        library ? (shmcoll_backend_binder *) dlsym(library, "shmcoll_backend_bind") : NULL;
    if (!bind)
        return dlerror();
    bind(host_function);
    backend = library;
    return NULL;
}

/* So that a job prints one line, and not one per rank. MPI cannot be asked yet. */
static bool launched_first(void)
{
    static const char *const variables[] = {"PMIX_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK"};
    for (size_t i = 0; i < sizeof variables / sizeof variables[0]; i++) {
        const char *rank = getenv(variables[i]);
        if (rank)
            return strcmp(rank, "0") == 0;
    }
    return true;
}

static void load(void)
{
    const char *mpi_path = find_mpi();
    if (mpi_path)
        mpi = dlopen(mpi_path, RTLD_LAZY | RTLD_NOLOAD);
    /* Serial programs bring stubs with MPI's names, and want to hear nothing from us. */
    if (!mpi)
        return;
    const char *obstacle = open_backend(mpi_path);
    if (obstacle && launched_first())
        fprintf(stderr, "shmcoll: no back end for %s, so it runs all collectives itself (%s)\n",
                mpi_path, obstacle);
}

void *shmcoll_loader_resolve(const char *name)
{
    pthread_once(&once, load);

    char ours[64];
    snprintf(ours, sizeof ours, "shmcoll_%s", name);
    void *function = backend ? dlsym(backend, ours) : NULL;
    if (!function)
        function = host_function(name);
    if (!function) {
        fprintf(stderr, "shmcoll: the program called %s, which no loaded library has\n", name);
        _exit(127);
    }
    return function;
}
