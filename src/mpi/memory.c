/* Puts the program's own buffers where its peers can reach them. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: for dladdr; MPICH does not set it */
#endif
#include <dlfcn.h>
#include <stdio.h>

#include "mpi/comm.h"
#include "mpi/heap/heap.h"

/* Written while MPI starts. */
static bool has_peers;

void shmcoll_mpi_memory_begin(const shmcoll_host *node)
{
    static const shmcoll_heap heap = {shmcoll_alloc_shared, shmcoll_shared_size, shmcoll_free};
    has_peers = node->size > 1 && !shmcoll_mpi_may_get_gpu_buffers();
    if (!has_peers || !shmcoll_mpi_setting("SHMCOLL_HEAP"))
        return;
    void *program = dlopen(NULL, RTLD_LAZY);
    __typeof__(shmcoll_heap_start) *start = dlsym(program, "shmcoll_heap_start");
    dlclose(program);
    /* The heap calls the engine until the process ends, so this library must never be unloaded. */
    Dl_info self;
    if (start && dladdr(&heap, &self))
        dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    if (start)
        start(&heap);
    else if (node->rank == 0)
        fputs("shmcoll: SHMCOLL_HEAP has no effect without libshmcoll-heap.so in LD_PRELOAD; "
              "\"shmcoll run --heap\" puts it there\n",
              stderr);
}

void *shmcoll_mpi_memory_alloc(MPI_Aint bytes)
{
    enum { LEAST_BYTES = 16 << 10 }; /* no shorter message goes directly */
    return has_peers && bytes >= LEAST_BYTES ? shmcoll_alloc_shared((size_t) bytes) : NULL;
}

bool shmcoll_mpi_memory_free(void *memory)
{
    if (shmcoll_shared_size(memory) == 0)
        return false;
    shmcoll_free(memory);
    return true;
}
