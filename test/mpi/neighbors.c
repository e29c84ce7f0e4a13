/* The neighbourhood collectives, on grids and graphs. Each rank works out what it must receive from
 * the standard's rules, and not from what the host does. */
#include "harness.h"

enum { MOST_EDGES = 32, NO_VALUE = -1 };

typedef enum { ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, ALLTOALLW, OPERATIONS } operation;

typedef struct {
    MPI_Comm comm;
    int source_count, destination_count;
    int sources[MOST_EDGES], destinations[MOST_EDGES];
    int blocks[MOST_EDGES]; /* for each source: which of its blocks arrives here */
} graph;

static int count_of(operation which, int usual, int rank, int block)
{
    if (which == ALLGATHER || which == ALLTOALL)
        return usual;
    return (int) (noise((uint64_t) rank, which == ALLGATHERV ? 0 : (uint64_t) block) % 3) * usual /
           2;
}

static int value_of(operation which, int rank, int block, int i)
{
    return (int) (noise((uint64_t) rank * MOST_EDGES + (which < ALLTOALL ? 0 : (uint64_t) block),
                        (uint64_t) i) %
                  1000000);
}

/* One side's arguments. Uneven blocks lie backwards, and in alltoallw every other one has gaps. */
typedef struct {
    int *data;
    int counts[MOST_EDGES], places[MOST_EDGES], steps[MOST_EDGES];
    MPI_Aint offsets[MOST_EDGES];
    MPI_Datatype types[MOST_EDGES];
    size_t length;
} side;

static MPI_Datatype spaced_int;

static side lay_out(operation which, int usual, int count, const int *ranks, const int *blocks)
{
    side made = {.length = (size_t) (2 * count + 1) * (size_t) usual};
    made.data = malloc((made.length + 1) * sizeof *made.data);
    REQUIRE(made.data != NULL, "no memory");
    for (size_t i = 0; i < made.length; i++)
        made.data[i] = NO_VALUE;
    for (int i = 0; i < count; i++) {
        const bool is_even = which == ALLGATHER || which == ALLTOALL;
        made.counts[i] =
            ranks[i] == MPI_PROC_NULL ? usual : count_of(which, usual, ranks[i], blocks[i]);
        made.places[i] = is_even ? i * usual : 2 * (count - 1 - i) * usual;
        made.offsets[i] = made.places[i] * (MPI_Aint) sizeof(int);
        made.steps[i] = which == ALLTOALLW && i % 2 ? 2 : 1;
        made.types[i] = made.steps[i] == 2 ? spaced_int : MPI_INT;
    }
    return made;
}

#define CALL(name, ...)                                            \
    if (blocking) {                                                \
        IN_SHM(MPI_Neighbor_##name(__VA_ARGS__, comm));            \
    } else {                                                       \
        IN_SHM(MPI_Ineighbor_##name(__VA_ARGS__, comm, &request)); \
        MPI_Wait(&request, MPI_STATUS_IGNORE);                     \
    }                                                              \
    break

static void call(operation which, bool blocking, int usual, const side *in, const side *out,
                 MPI_Comm comm)
{
    MPI_Request request;
    switch (which) {
    case ALLGATHER:
        CALL(allgather, in->data, usual, MPI_INT, out->data, usual, MPI_INT);
    case ALLGATHERV:
        CALL(allgatherv, in->data, in->counts[0], MPI_INT, out->data, out->counts, out->places,
             MPI_INT);
    case ALLTOALL:
        CALL(alltoall, in->data, usual, MPI_INT, out->data, usual, MPI_INT);
    case ALLTOALLV:
        CALL(alltoallv, in->data, in->counts, in->places, MPI_INT, out->data, out->counts,
             out->places, MPI_INT);
    default:
        CALL(alltoallw, in->data, in->counts, in->offsets, in->types, out->data, out->counts,
             out->offsets, out->types);
    }
}

static void exchange(const graph *edges, operation which, bool blocking, int usual)
{
    int own[MOST_EDGES], numbers[MOST_EDGES];
    for (int i = 0; i < MOST_EDGES; i++) {
        own[i] = rank_in(edges->comm);
        numbers[i] = i;
    }
    const int sent = which < ALLTOALL ? 1 : edges->destination_count;
    const side in = lay_out(which, usual, sent, own, numbers);
    const side out = lay_out(which, usual, edges->source_count, edges->sources, edges->blocks);
    for (int block = 0; block < sent; block++)
        for (int i = 0; i < in.counts[block]; i++)
            in.data[in.places[block] + i * in.steps[block]] = value_of(which, own[0], block, i);

    call(which, blocking, usual, &in, &out, edges->comm);

    for (int block = 0; block < edges->source_count; block++) {
        for (int i = 0; edges->sources[block] != MPI_PROC_NULL && i < out.counts[block]; i++) {
            int *got = &out.data[out.places[block] + i * out.steps[block]];
            REQUIRE(*got == value_of(which, edges->sources[block], edges->blocks[block], i),
                    "operation %d: element %d of block %d is wrong", (int) which, i, block);
            *got = NO_VALUE;
        }
    }
    for (size_t i = 0; i < out.length; i++)
        REQUIRE(out.data[i] == NO_VALUE, "operation %d wrote int %zu", (int) which, i);
    free(in.data);
    free(out.data);
}

static void exchange_all(graph *edges)
{
    static const int counts[] = {2, 0, 300, 150000};
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced_int);
    MPI_Type_commit(&spaced_int);
    for (size_t i = 0; i < LENGTH(counts); i++) {
        for (operation which = 0; which < OPERATIONS; which++) {
            exchange(edges, which, true, counts[i]);
            /* Where the host takes the call, it may match repeated edges in another order. */
            if (shmcoll_test_host_has_hook() && (which == ALLGATHER || which == ALLTOALL ||
                                                 !shmcoll_test_host_keeps_uneven_requests()))
                exchange(edges, which, false, counts[i]);
        }
    }
    MPI_Type_free(&spaced_int);
    MPI_Comm_free(&edges->comm);
}

/* The last dimension has size 1, and with an even number of ranks another has size 2. */
static void grids(void)
{
    const int size = size_of(MPI_COMM_WORLD);
    const int sizes[] = {size % 2 ? size : size / 2, size % 2 ? 1 : 2, 1};
    for (int periodic = 0; periodic < 3; periodic++) {
        graph edges = {.source_count = 6, .destination_count = 6};
        MPI_Cart_create(MPI_COMM_WORLD, 3, sizes,
                        (int[]){periodic > 0, periodic == 1, periodic == 1}, 0, &edges.comm);
        for (int i = 0; i < edges.source_count; i += 2) {
            MPI_Cart_shift(edges.comm, i / 2, 1, &edges.sources[i], &edges.sources[i + 1]);
            edges.blocks[i] = i + 1;
            edges.blocks[i + 1] = i;
        }
        exchange_all(&edges);
    }
}

/* Each rank lists its neighbours in ascending order. The last rank of three or more has none. */
static int count_edges(int from, int to, bool symmetric)
{
    const int size = size_of(MPI_COMM_WORLD);
    if (size > 2 && (from == size - 1 || to == size - 1))
        return 0;
    return (symmetric ? from + to + 1 : 2 * from + to + 1) % 3;
}

static graph list_edges(int rank, bool symmetric)
{
    graph edges = {0};
    for (int peer = 0; peer < size_of(MPI_COMM_WORLD); peer++) {
        int before = 0;
        for (int to = 0; to < rank; to++)
            before += count_edges(peer, to, symmetric);
        for (int copy = 0; copy < count_edges(peer, rank, symmetric); copy++) {
            edges.blocks[edges.source_count] = before + copy;
            edges.sources[edges.source_count++] = peer;
        }
        for (int copy = 0; copy < count_edges(rank, peer, symmetric); copy++)
            edges.destinations[edges.destination_count++] = peer;
    }
    return edges;
}

static void graphs(void)
{
    const int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    static const int weights[MOST_EDGES];
    graph edges = list_edges(rank, false);
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, edges.source_count, edges.sources, weights,
                                   edges.destination_count, edges.destinations, weights,
                                   MPI_INFO_NULL, 0, &edges.comm);
    exchange_all(&edges);

    int ends[MOST_EDGES], all[MOST_EDGES * MOST_EDGES], count = 0;
    for (int each = 0; each < size; each++) {
        const graph theirs = list_edges(each, true);
        memcpy(&all[count], theirs.sources, (size_t) theirs.source_count * sizeof *all);
        ends[each] = count += theirs.source_count;
    }
    edges = list_edges(rank, true);
    MPI_Graph_create(MPI_COMM_WORLD, size, ends, all, 0, &edges.comm);
    exchange_all(&edges);
}

static void no_topology(void)
{
    int in = 0, out[2];
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    IN_SHM(MPI_Barrier(MPI_COMM_WORLD));
    REQUIRE(ON_PATH("invalid", MPI_Neighbor_allgather(&in, 1, MPI_INT, out, 1, MPI_INT,
                                                      MPI_COMM_WORLD)) != MPI_SUCCESS,
            "a communicator without a topology was accepted");
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {{"grids", grids, MPI_THREAD_SINGLE},
                                         {"graphs", graphs, MPI_THREAD_SINGLE},
                                         {"no-topology", no_topology, MPI_THREAD_SINGLE}};
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
