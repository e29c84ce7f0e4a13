/* Asks the host for a rank's neighbours in a communicator's virtual topology. */
#include "mpi/preload/backend.h"

static int rank_in(MPI_Comm handle)
{
    int rank = 0;
    shmcoll_pmpi.Comm_rank(handle, &rank);
    return rank;
}

int shmcoll_front_neighbor_counts(MPI_Comm handle, int *source_count, int *destination_count)
{
    int kind = MPI_UNDEFINED, count = 0, weighted;
    shmcoll_pmpi.Topo_test(handle, &kind);
    if (kind == MPI_CART)
        shmcoll_pmpi.Cartdim_get(handle, &count);
    else if (kind == MPI_GRAPH)
        shmcoll_pmpi.Graph_neighbors_count(handle, rank_in(handle), &count);
    *source_count = *destination_count = kind == MPI_CART ? 2 * count : count;
    if (kind == MPI_DIST_GRAPH)
        shmcoll_pmpi.Dist_graph_neighbors_count(handle, source_count, destination_count, &weighted);
    return kind;
}

void shmcoll_front_neighbors(MPI_Comm handle, int *sources, int *destinations, int *room)
{
    int source_count, destination_count;
    const int kind = shmcoll_front_neighbor_counts(handle, &source_count, &destination_count);
    if (kind == MPI_DIST_GRAPH) {
        shmcoll_pmpi.Dist_graph_neighbors(handle, source_count, sources, room, destination_count,
                                          destinations, room + source_count);
        return;
    }
    if (kind == MPI_GRAPH)
        shmcoll_pmpi.Graph_neighbors(handle, rank_in(handle), source_count, sources);
    for (int i = 0; kind == MPI_CART && i < source_count; i += 2)
        shmcoll_pmpi.Cart_shift(handle, i / 2, 1, &sources[i], &sources[i + 1]);
    memcpy(destinations, sources, (size_t) source_count * sizeof *sources);
}
