/* MPI cannot be asked where a buffer lies, so a loaded GPU runtime has to serve as the warning. */
#include <link.h>
#include <string.h>

#include "mpi/front.h"

static const char *const runtimes[] = {"libcuda.so", "libcudart.so", "libamdhip64.so",
                                       "libhsa-runtime64.so", "libze_loader.so"};

static int is_runtime(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void) size;
    (void) unused;
    const char *slash = strrchr(library->dlpi_name, '/');
    const char *name = slash ? slash + 1 : library->dlpi_name;
    for (size_t i = 0; i < sizeof runtimes / sizeof runtimes[0]; i++)
        if (strncmp(name, runtimes[i], strlen(runtimes[i])) == 0)
            return true;
    return false;
}

bool shmcoll_front_uses_gpu(void)
{
    return dl_iterate_phdr(is_runtime, NULL) != 0;
}
