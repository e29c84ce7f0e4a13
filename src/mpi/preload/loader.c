/* Finds the MPI that the process has loaded, and loads the back end for its ABI.
 *
 * Linking to an MPI would replace the program's own, and a reference to one of its symbols would
 * stop every other program from starting. So nothing is looked for until an MPI function is
 * called, by which time even Python has loaded its MPI. */
#include "mpi/preload/bind.h"

#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/atomic.h"

/* Its address identifies an MPI library: every MPI has it, and no tool has reason to wrap it. */
static const char mpi_marker[] = "PMPI_Get_version";

/* That function in the first MPI that was called. Set once. */
static shmcoll_pointer chosen_marker;

/* Written once, under `once`. */
static pthread_once_t once = PTHREAD_ONCE_INIT;
static void *mpi;
static void *backend;

/* ---- The host ---- */

typedef struct {
    int skip;
    char path[PATH_MAX];
} object_query;

static bool in_same_object(const void *one, const void *other)
{
    Dl_info first;
    Dl_info second;
    return dladdr(one, &first) && dladdr(other, &second) && first.dli_fbase == second.dli_fbase;
}

static int copy_path(struct dl_phdr_info *object, size_t size, void *context)
{
    (void) size;
    object_query *query = context;
    if (query->skip-- > 0)
        return 0;
    snprintf(query->path, sizeof query->path, "%s", object->dlpi_name);
    return 1;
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

/* dlsym also searches what a library depends on, and one ABI may be built on another. */
static void *defined_by_mpi(const char *name)
{
    void *symbol = dlsym(mpi, name);
    return in_same_object(symbol, dlsym(mpi, mpi_marker)) ? symbol : NULL;
}

/* Libraries of other ABIs have this function too, and answer -1. The standard fixes the name of a
 * library that has its ABI. */
static bool has_standard_abi(const char *mpi_path)
{
    static const char stem[] = "libmpi_abi.";
    int (*get_version)(int *, int *) =
        (int (*)(int *, int *)) defined_by_mpi("MPI_Abi_get_version");
    int major = 0;
    int minor = 0;
    return strncmp(basename(mpi_path), stem, strlen(stem)) == 0 && get_version &&
           get_version(&major, &minor) == 0 && major == 1;
}

/* MPICH's and Open MPI's are recognised by a symbol that their mpi.h refers to. The back end may
 * still refuse the release. */
static const char *abi_of_mpi(const char *mpi_path)
{
    if (has_standard_abi(mpi_path))
        return "standard";
    if (defined_by_mpi("MPIR_Dup_fn"))
        return "mpich";
    return defined_by_mpi("ompi_mpi_comm_world") ? "openmpi" : NULL;
}

/* The next in line comes first, so that a profiler that is preloaded after us keeps working. */
static void *host_function(const char *name)
{
    void *next = dlsym(RTLD_NEXT, name);
    return next ? next : dlsym(mpi, name);
}

/* ---- The back end ---- */

/* The directory that really holds this library, whatever links lead to it. */
static bool find_own_directory(char directory[PATH_MAX])
{
    Dl_info self;
    if (!dladdr(&once, &self))
        return false;

    /* The file's name may be relative to a directory that the program has since left. */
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

/* If the folder is PREFIX/lib, the length of PREFIX; or else -1. */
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

    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    shmcoll_backend_attacher *attach =
        library ? (shmcoll_backend_attacher *) dlsym(library, "shmcoll_backend_attach") : NULL;
    const char *obstacle = attach ? attach(mpi, host_function) : dlerror();
    if (obstacle)
        complain(mpi_path, obstacle);
    else
        backend = library;
}

static void load(void)
{
    Dl_info library;
    dladdr(shmcoll_pointer_load_acquire(&chosen_marker), &library);
    mpi = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (!mpi)
        return;

    const char *abi = abi_of_mpi(library.dli_fname);
    char directory[PATH_MAX];
    if (!abi)
        complain(library.dli_fname, "its ABI is not one that shmcoll knows");
    else if (!find_own_directory(directory))
        complain(library.dli_fname, "the preloaded library cannot find its own directory");
    else
        open_backend(library.dli_fname, abi, directory);
}

/* ---- Targets ---- */

static bool loaded_before(const void *one, const void *other)
{
    Dl_info info;
    struct link_map *first = NULL;
    struct link_map *second = NULL;
    if (!dladdr1(one, &info, (void **) &first, RTLD_DL_LINKMAP) ||
        !dladdr1(other, &info, (void **) &second, RTLD_DL_LINKMAP))
        return false;
    while (first && first != second)
        first = first->l_next;
    return first != NULL;
}

/* What the caller finds in itself and in the libraries that it was linked to, apart from us. */
static void *find_in(void *scope, const char *name)
{
    void *symbol = scope ? dlsym(scope, name) : NULL;
    return symbol && in_same_object(symbol, &once) ? dlsym(RTLD_NEXT, name) : symbol;
}

/* A function of that name from a library that is no MPI, if the dynamic linker would have bound the
 * caller to it. An MPI may have become global only after the caller was loaded. */
static void *find_stub(void *scope, const char *name)
{
    void *own = find_in(scope, mpi_marker) ? NULL : find_in(scope, name);
    void *global = dlsym(RTLD_NEXT, name);
    return own && (!global || loaded_before(own, global)) ? own : NULL;
}

/* Loads the back end if that has not been done. False if the marker is another MPI's, or none. */
static bool is_ours(void *marker)
{
    if (!marker)
        return false;
    shmcoll_pointer_compare_and_swap(&chosen_marker, NULL, marker);
    pthread_once(&once, load);
    return mpi && shmcoll_pointer_load_acquire(&chosen_marker) == marker;
}

static void *find_in_mpi(void *scope, const char *name, const void *caller)
{
    void *marker = dlsym(RTLD_NEXT, mpi_marker);
    if (!marker && !(marker = find_in(scope, mpi_marker)))
        marker = find_anywhere(mpi_marker);
    if (!is_ours(marker)) {
        void *own = find_in(scope, name);
        return own ? own : find_anywhere(name);
    }
    /* When the MPI itself calls PMPI_X, that is part of a call that has passed us already. Not so
     * for MPI_X: a tail call in one of the program's callbacks only seems to come from the MPI. */
    if (name[0] == 'P' && in_same_object(caller, marker))
        return host_function(name);
    char ours[64];
    snprintf(ours, sizeof ours, "shmcoll_%s", name);
    void *function = backend ? dlsym(backend, ours) : NULL;
    return function ? function : host_function(name);
}

void *shmcoll_loader_resolve(const char *name, const void *caller, const char *path)
{
    void *scope = path ? dlopen(path[0] ? path : NULL, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *function = find_stub(scope, name);
    /* The answer is remembered by the caller's address. So keep the caller from being unloaded,
     * unless any object that is later loaded at that address would get the same answer. */
    const bool same_for_all = !function && dlsym(RTLD_NEXT, mpi_marker);
    if (!function)
        function = find_in_mpi(scope, name, caller);
    if (scope && same_for_all)
        dlclose(scope);
    if (!function) {
        fprintf(stderr, "shmcoll: the program called %s, which no loaded library has\n", name);
        _exit(127);
    }
    dlerror(); /* the program must not find our failed look-ups there */
    return function;
}

/* True for MPI_X if the MPI's symbols are global, and no stub was loaded before it. */
bool shmcoll_loader_is_for_all(const char *name)
{
    void *marker = dlsym(RTLD_NEXT, mpi_marker);
    const bool for_all = name[0] != 'P' && marker && in_same_object(find_anywhere(name), marker);
    dlerror();
    return for_all;
}
