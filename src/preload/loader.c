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

/* A function that every MPI has, and that no tool has a reason to take over. */
static const char mpi_mark[] = "PMPI_Get_version";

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

static bool in_same_object(const void *one, const void *other)
{
    Dl_info first;
    Dl_info second;
    return dladdr(one, &first) && dladdr(other, &second) && first.dli_fbase == second.dli_fbase;
}

/* The first definition that is not ours, even in an object that was loaded privately; or NULL.
 * Objects are fetched one by one, because dlopen inside dl_iterate_phdr would take the dynamic
 * linker's locks in the wrong order. */
static void *find_anywhere(const char *name)
{
    for (int index = 0;; index++) {
        object_query query = {.skip = index};
        if (dl_iterate_phdr(copy_path, &query) == 0)
            return NULL;
        void *object = dlopen(query.path[0] ? query.path : NULL, RTLD_LAZY | RTLD_NOLOAD);
        if (!object)
            continue;
        void *function = dlsym(object, name);
        dlclose(object);
        if (function && !in_same_object(function, &once))
            return function;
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

    /* dlsym also searches what a library depends on, and one ABI may be built on another. */
    for (size_t i = 0; i < sizeof marks / sizeof marks[0]; i++)
        if (in_same_object(dlsym(mpi, marks[i].symbol), dlsym(mpi, mpi_mark)))
            return marks[i].abi;
    return NULL;
}

/* The next in line comes first, so that a profiler that is preloaded after us keeps working. */
static void *host_function(const char *name)
{
    void *next = dlsym(RTLD_NEXT, name);
    if (next)
        return next;
    return mpi ? dlsym(mpi, name) : find_anywhere(name);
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

static void complain(const char *mpi_path, const char *obstacle)
{
    if (launched_first())
        fprintf(stderr, "shmcoll: not in use with %s: %s\n", mpi_path, obstacle);
}

/* What an installation's library folder says of its prefix: the length of that, or -1. */
static int prefix_length(const char *path, size_t folder_length)
{
    static const char lib[] = "/lib";
    const size_t length = folder_length - strlen(lib);
    return folder_length >= strlen(lib) && strncmp(path + length, lib, strlen(lib)) == 0
               ? (int) length
               : -1;
}

static void say_how_to_build(const char *mpi_path, const char *abi, const char *directory)
{
    const char *name = strcmp(abi, "standard") == 0 ? "mpicc_abi" : "mpicc";
    const char *slash = strrchr(mpi_path, '/');
    int length = slash ? prefix_length(mpi_path, (size_t) (slash - mpi_path)) : -1;
    char wrapper[PATH_MAX];
    snprintf(wrapper, sizeof wrapper, "%.*s/bin/%s", length, mpi_path, name);
    if (length < 0 || access(wrapper, X_OK) != 0)
        snprintf(wrapper, sizeof wrapper, "/path/to/its/%s", name);

    length = prefix_length(directory, strlen(directory));
    char advice[3 * PATH_MAX];
    snprintf(advice, sizeof advice,
             "the %s back end is missing; to add it, run in shmcoll's source: "
             "./configure --%s=%.*s MPICC=%s && make install",
             abi, length < 0 ? "libdir" : "prefix", length, directory, wrapper);
    complain(mpi_path, advice);
}

static void open_backend(const char *mpi_path, const char *abi, const char *directory)
{
    /* Until they are installed, libtool keeps all libraries side by side in .libs. */
    char path[2 * PATH_MAX];
    bool installed = strcmp(basename(directory), ".libs") != 0;
    snprintf(path, sizeof path, "%s/%s%s.so", directory, installed ? "shmcoll/" : "", abi);
    if (access(path, F_OK) != 0) {
        if (installed)
            say_how_to_build(mpi_path, abi, directory);
        else
            complain(mpi_path, "this build is for another ABI; configure one with its MPICC");
        return;
    }

    /* The back end is not linked to an MPI, and Python loads its own privately. */
    dlopen(mpi_path, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    shmcoll_backend_binder *bind =
        library ? (shmcoll_backend_binder *) dlsym(library, "shmcoll_backend_bind") : NULL;
    if (!bind) {
        complain(mpi_path, dlerror());
        return;
    }
    bind(host_function);
    backend = library;
}

static void load(void)
{
    Dl_info library;
    if (dladdr(find_anywhere(mpi_mark), &library))
        mpi = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    /* Serial programs bring stubs with MPI's names, and want to hear nothing from us. */
    if (!mpi)
        return;

    const char *abi = abi_of_mpi();
    char directory[PATH_MAX];
    if (!abi)
        complain(library.dli_fname, "its ABI is not MPICH's, Open MPI's or the standard's");
    else if (!find_own_directory(directory))
        complain(library.dli_fname, "the preloaded library cannot find its own directory");
    else
        open_backend(library.dli_fname, abi, directory);
}

/* ---- Targets ---- */

void *shmcoll_loader_host(const char *name)
{
    pthread_once(&once, load);
    void *function = host_function(name);
    if (!function) {
        fprintf(stderr, "shmcoll: the program called %s, which no loaded library has\n", name);
        _exit(127);
    }
    return function;
}

void *shmcoll_loader_resolve(const char *name)
{
    pthread_once(&once, load);
    char ours[64];
    snprintf(ours, sizeof ours, "shmcoll_%s", name);
    void *function = backend ? dlsym(backend, ours) : NULL;
    return function ? function : shmcoll_loader_host(name);
}

void *shmcoll_loader_foremost(const char *name)
{
    return dlsym(RTLD_DEFAULT, name);
}
