/* Binds the host's functions, and finds out which MPI it is and how it behaves. */
#include "mpi/preload/backend.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

shmcoll_host_functions shmcoll_pmpi;

/* Written only by shmcoll_host_attach(). */
static struct {
    void *library;
    bool has_hook;
    bool reserves_vcis;
    bool enables_ft;
    /* Open MPI's own variables, or NULL. */
    const bool *ft_enabled;
    const volatile int *dynamic_communicators;
} host;

/* The program is searched first: if it has a copy of the MPI's variable, the MPI uses that copy. */
static void *find(const char *name)
{
    void *symbol = dlsym(RTLD_DEFAULT, name);
    return symbol ? symbol : dlsym(host.library, name);
}

#ifdef OPEN_MPI
void *shmcoll_front_find_object(shmcoll_pointer *known, const char *name)
{
    void *object = find(name);
    shmcoll_pointer_store_release(known, object); /* every thread stores the same */
    return object;
}
#endif

/* ---- Which MPI it is ---- */

/* A release whose source we have not read may differ in the ways that its ABI leaves open. */
static bool is_known(const char *version)
{
#if defined(OPEN_MPI)
    return (shmcoll_starts_with(version, "Open MPI v4.") ||
            shmcoll_starts_with(version, "Open MPI v5.")) &&
           shmcoll_pmpi.Base_reduce_local;
#elif defined(MPICH_NUMVERSION)
    return strstr(version, "MPICH") || strstr(version, "MVAPICH") ||
           shmcoll_starts_with(version, "Intel(R) MPI");
#else
    return shmcoll_starts_with(version, "MPICH");
#endif
}

/* MPICH calls its hooks with its global mutex held, if it has one, and aborts when they call it.
 * Only ch4 has finer locks, unless it was configured otherwise. */
static bool has_global_lock(const char *version)
{
    static const char option[] = "-enable-thread-cs=";
    const char *line = strstr(version, "Device:");
    const char *choice = strstr(version, option);
    char device[4] = "";
    if (!line || sscanf(line, "Device: %3s", device) != 1 || strcmp(device, "ch4") != 0)
        return true;
    return choice && !shmcoll_starts_with(choice + strlen(option), "per-vci") &&
           !shmcoll_starts_with(choice + strlen(option), "default");
}

/* Whether one of MPICH's control variables is set to a true or nonzero value. */
static bool cvar_is_on(const char *name)
{
    static const char *const prefixes[] = {"MPIR_CVAR_", "MPIR_PARAM_", "MPICH_"};
    for (size_t i = 0; i < sizeof prefixes / sizeof prefixes[0]; i++) {
        char variable[64];
        snprintf(variable, sizeof variable, "%s%s", prefixes[i], name);
        const char *value = getenv(variable);
        if (value)
            return strtol(value, NULL, 0) != 0 || strcasecmp(value, "true") == 0 ||
                   strcasecmp(value, "yes") == 0 || strcasecmp(value, "on") == 0;
    }
    return false;
}

const char *shmcoll_host_attach(void *mpi)
{
    host.library = mpi;
#define BIND(name, symbol) (shmcoll_pmpi.name = (__typeof__(shmcoll_pmpi.name)) dlsym(mpi, symbol))
#define NEEDED(name)                \
    if (!BIND(name, "PMPI_" #name)) \
        return "it has no PMPI_" #name;
#define OPTIONAL(name, symbol, ...) BIND(name, symbol);
#include "mpi/preload/host.def"

    /* Long enough for any ABI, since the host may turn out not to have ours. */
    char version[32768] = "";
    int length = 0;
    shmcoll_pmpi.Get_library_version(version, &length);
    if (!is_known(version))
        return "it is not a release that shmcoll knows";

    host.has_hook =
        shmcoll_pmpi.Progress_register || (shmcoll_pmpi.Async_start && !has_global_lock(version));
    host.reserves_vcis = shmcoll_pmpi.Stream_progress && cvar_is_on("CH4_RESERVE_VCIS");
    host.enables_ft = cvar_is_on("ENABLE_FT");
    host.ft_enabled = find("ompi_ftmpi_enabled");
    host.dynamic_communicators = find("ompi_comm_num_dyncomm");
    return NULL;
}

/* ---- How it behaves ---- */

bool shmcoll_host_has_hook(void)
{
    return host.has_hook;
}

bool shmcoll_host_survives_deaths(void)
{
    return host.enables_ft || (host.ft_enabled && *host.ft_enabled);
}

bool shmcoll_host_needs_all_calls(shmcoll_mpi_reason *reason)
{
    if (!shmcoll_mpi_common_settings()->enabled)
        *reason = SHMCOLL_MPI_DISABLED;
    /* A death may fail an exchange of set-up on some ranks only, and they could then not agree. */
    else if (shmcoll_host_survives_deaths())
        *reason = SHMCOLL_MPI_FAULT_TOLERANCE;
    /* A stream, which needs a reserved VCI, moves only in the host's calls on its communicator.
     * Those cannot be told apart: MPIX_Comm_get_stream reads past an array if there are several. */
    else if (host.reserves_vcis)
        *reason = SHMCOLL_MPI_STREAMS;
    else
        return false;
    return true;
}

bool shmcoll_host_may_have_other_jobs(void)
{
    return !host.dynamic_communicators || *host.dynamic_communicators != 0;
}

bool shmcoll_front_accepts_shorter_bcasts(void)
{
#ifdef OPEN_MPI
    return true;
#else
    return false;
#endif
}

/* A host that cannot be asked, such as libmpi_abi, counts if it is linked to a GPU's runtime. */
bool shmcoll_front_uses_gpu(void)
{
    static const char *const queries[] = {"MPIX_Query_cuda_support", "MPIX_Query_hip_support",
                                          "MPIX_Query_rocm_support", "MPIX_Query_ze_support"};
    static const char *const runtimes[] = {"cuInit", "cudaMalloc", "hipMalloc", "zeInit"};

    bool asked = false;
    for (size_t i = 0; i < sizeof queries / sizeof queries[0]; i++) {
        int (*supports)(void) = (int (*)(void)) find(queries[i]);
        if (supports && supports())
            return true;
        asked |= supports != NULL;
    }
    for (size_t i = 0; !asked && i < sizeof runtimes / sizeof runtimes[0]; i++)
        if (dlsym(host.library, runtimes[i]))
            return true;
    return false;
}
