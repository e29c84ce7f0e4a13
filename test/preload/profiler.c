/* The smallest profiler. An optimising compiler turns its last call into a jump. */
#include <stdio.h>

#include <mpi.h>

int MPI_Barrier(MPI_Comm comm)
{
    fputs("profiler: barrier\n", stderr);
    return PMPI_Barrier(comm);
}
