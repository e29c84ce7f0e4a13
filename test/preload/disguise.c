/* Preloaded after the library, this passes for the process's MPI, and leaves the work to the real
 * one that it is linked to. TEST_LIBRARY_VERSION is what it says of itself.
 *
 * With WITHOUT_MARK it is like Open MPI 6: the symbols that show its ABI lie in another library,
 * and it has the standard's MPI_Abi_get_version without having that ABI. */
#include <stdio.h>
#include <stdlib.h>

int PMPI_Initialized(int *flag);
int PMPI_Get_version(int *major, int *minor);
int PMPI_Get_library_version(char *version, int *length);
int MPI_Abi_get_version(int *major, int *minor);
int MPIR_Dup_fn(int comm, int key, void *extra, void *value, void *copy, int *kept);

int PMPI_Get_version(int *major, int *minor)
{
    *major = 4;
    PMPI_Initialized(minor); /* keeps the real MPI among what this depends on */
    return 0;
}

int PMPI_Get_library_version(char *version, int *length)
{
    const char *text = getenv("TEST_LIBRARY_VERSION");
    *length = snprintf(version, 256, "%s", text ? text : "");
    return 0;
}

#ifdef WITHOUT_MARK
int MPI_Abi_get_version(int *major, int *minor)
{
    *major = *minor = -1;
    return 0;
}
#else
int MPIR_Dup_fn(int comm, int key, void *extra, void *value, void *copy, int *kept)
{
    (void) comm, (void) key, (void) extra;
    *(void **) copy = value;
    *kept = 1;
    return 0;
}
#endif
