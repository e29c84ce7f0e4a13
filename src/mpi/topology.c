/* From a communicator's virtual topology to the neighbours of its team. */
#include <stdlib.h>

#include "mpi/plan.h"

shmcoll_mpi_topology *shmcoll_mpi_topology_read(MPI_Comm handle)
{
    int source_count, destination_count;
    const int kind = shmcoll_front_neighbor_counts(handle, &source_count, &destination_count);
    const size_t count = (size_t) source_count + (size_t) destination_count;
    shmcoll_mpi_topology *topology = malloc(sizeof *topology + count * sizeof(shmcoll_neighbor));
    int *ranks = malloc((2 * count + 1) * sizeof *ranks);
    if (!topology || !ranks) {
        free(topology);
        free(ranks);
        return NULL;
    }
    *topology =
        (shmcoll_mpi_topology){.exists = kind != MPI_UNDEFINED,
                               .sources = {topology->all, source_count},
                               .destinations = {topology->all + source_count, destination_count}};
    if (count > 0)
        shmcoll_front_neighbors(handle, ranks, ranks + source_count, ranks + count);

    for (size_t i = 0; i < count; i++) {
        const bool is_source = i < (size_t) source_count;
        /* On a grid, what is sent downwards arrives from above, even where both are one rank. In a
         * graph, repeated edges match in the order of the lists. */
        const int direction = is_source ? (int) i ^ 1 : (int) i - source_count;
        topology->all[i] =
            (shmcoll_neighbor){ranks[i] == MPI_PROC_NULL ? SHMCOLL_NO_NEIGHBOR : ranks[i],
                               kind == MPI_CART ? direction : 0};
        (is_source ? &topology->sources : &topology->destinations)->has_edges |=
            ranks[i] != MPI_PROC_NULL;
    }
    free(ranks);
    return topology;
}
