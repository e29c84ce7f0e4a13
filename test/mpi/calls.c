#include "calls.h"

/* Blocks repeat after a prime number of elements. That makes them quick to fill, and data from the
 * wrong cell still differs. */
enum { PERIOD = 1021, MAX_EXTENT = 16, MARGIN = 128 };

static const char *const names[OPERATION_COUNT] = {
    "barrier",    "bcast",     "reduce",    "allreduce",      "allgather",
    "allgatherv", "gather",    "gatherv",   "scatter",        "scatterv",
    "alltoall",   "alltoallv", "alltoallw", "reduce_scatter", "reduce_scatter_block",
    "scan",       "exscan"};

/* ---- What the ranks agree on ---- */

static bool is_gather(const call *c)
{
    return c->operation >= ALLGATHER && c->operation <= GATHERV;
}

static bool is_scatter(const call *c)
{
    return c->operation == SCATTER || c->operation == SCATTERV;
}

static bool is_alltoall(const call *c)
{
    return c->operation >= ALLTOALL && c->operation <= ALLTOALLW;
}

static bool has_displacements(const call *c)
{
    const operation op = c->operation;
    return op == ALLGATHERV || op == GATHERV || op == SCATTERV || op == ALLTOALLV ||
           op == ALLTOALLW;
}

/* Of the block that goes from one rank to another. */
static int count_between(const call *c, int from, int to)
{
    if (!has_displacements(c) && c->operation != REDUCE_SCATTER)
        return c->count;
    if (is_gather(c))
        to = from;
    else if (!is_alltoall(c))
        from = to;
    if (from == c->root && to == c->root)
        return c->count;
    /* In place, a rank receives from each peer as much as it sends there. */
    const bool swapped = c->in_place && from > to;
    const uint64_t dice = noise(c->key, swapped ? to * MOST_RANKS + from : from * MOST_RANKS + to);
    return dice % 4 ? (int) (dice / 4 % ((uint64_t) c->count + 1)) : 0;
}

/* ---- Buffers ---- */

static size_t own_choice(const call *c, const side *s, size_t which, size_t bound)
{
    return noise(c->key + 1 + 2 * (uint64_t) c->rank + (s == &c->in), which) % bound;
}

/* Data that is only moved may be described differently by each rank and on each side. */
static const element_kind *choose_kind(const call *c, const side *s, int peer)
{
    const bool only_moved =
        c->operation == BCAST || is_gather(c) || is_scatter(c) || is_alltoall(c);
    const size_t which = c->operation == ALLTOALLW ? 100 + peer : 100;
    return only_moved && c->kind->twin && own_choice(c, s, which, 2) ? c->kind->twin : c->kind;
}

/* Lays out the first `blocks` of the side's counts: where MPI allows it, in any order and with
 * gaps. */
static void open_side(const call *c, side *s, int blocks)
{
    int order[MOST_RANKS] = {0};
    for (int i = 0; i < blocks; i++) {
        const int other = has_displacements(c) ? (int) own_choice(c, s, i, i + 1) : i;
        order[i] = order[other];
        order[other] = i;
    }
    size_t end = 0;
    for (int i = 0; i < blocks; i++) {
        const int peer = order[i];
        const element_kind *kind = s->kind[peer] = choose_kind(c, s, peer);
        if (blocks > 1 && has_displacements(c))
            end += own_choice(c, s, 200 + i, 3) * kind->extent;
        s->types[peer] = kind->type;
        s->offsets[peer] = end;
        s->displacements[peer] = (int) (c->operation == ALLTOALLW ? end : end / kind->extent);
        s->large_counts[peer] = s->counts[peer];
        s->large_displacements[peer] = s->displacements[peer];
        end += s->counts[peer] * kind->extent;
    }

    /* Mostly whole elements from malloc's alignment, sometimes any byte. */
    size_t skew = own_choice(c, s, 300, 64);
    if (own_choice(c, s, 301, 4))
        skew -= skew % c->kind->extent;
    s->defined = s->bytes = 2 * MARGIN + skew + end;
    s->from_mpi =
        shmcoll_test_given("alloc-mem") && noise(c->key, 900 + c->rank * 2 + (s == &c->in)) % 4;
    if (s->from_mpi && MPI_Alloc_mem((MPI_Aint) s->bytes, MPI_INFO_NULL, &s->memory) == MPI_SUCCESS)
        memset(s->memory, UNTOUCHED, s->bytes);
    else
        s->memory = untouched_memory(s->bytes);
    s->expected = untouched_memory(s->bytes);
    s->start = s->memory + MARGIN + skew;
}

static void open_one(const call *c, side *s, int count)
{
    s->counts[0] = count;
    open_side(c, s, 1);
}

static void open_each(const call *c, side *s, bool sent)
{
    for (int peer = 0; peer < c->size; peer++)
        s->counts[peer] = sent ? count_between(c, c->rank, peer) : count_between(c, peer, c->rank);
    open_side(c, s, c->size);
}

/* What ranks `first` to `last` have for rank `to`, combined. */
typedef struct {
    int first;
    int last;
    int to;
} source;

static void write_block(const call *c, const element_kind *kind, char *block, int count,
                        source from)
{
    char period[PERIOD * MAX_EXTENT];
    const size_t length = count < PERIOD ? count : PERIOD;
    const uint64_t stream = c->key + 1000 + (uint64_t) from.to * MOST_RANKS;
    memset(period, UNTOUCHED, length * kind->extent);
    for (size_t i = 0; i < length; i++) {
        uint32_t value = noise(stream + from.first, i) & c->kind->mask;
        for (int owner = from.first + 1; owner <= from.last; owner++)
            value = c->kind->combine(value, noise(stream + owner, i) & c->kind->mask);
        kind->store(period + i * kind->extent, value);
    }
    const size_t step = length * kind->extent;
    for (size_t at = 0, end = count * kind->extent; at < end; at += step)
        memcpy(block + at, period, end - at < step ? end - at : step);
}

static char *expected_start(const side *s)
{
    return s->expected + (s->start - s->memory);
}

static void expect(const call *c, side *s, int block, source from)
{
    REQUIRE(s->kind[block] != NULL, "block %d has not been laid out", block);
    write_block(c, s->kind[block], expected_start(s) + s->offsets[block], s->counts[block], from);
}

/* Puts this rank's data for `to` into a block, and expects it to stay. */
static void load(const call *c, side *s, int block, int to)
{
    const size_t at = s->offsets[block];
    expect(c, s, block, (source){c->rank, c->rank, to});
    memcpy(s->start + at, expected_start(s) + at, s->counts[block] * s->kind[block]->extent);
}

static void load_each(const call *c, side *s)
{
    open_each(c, s, true);
    for (int peer = 0; peer < c->size; peer++)
        load(c, s, peer, peer);
}

/* ---- Preparing each family of operations ---- */

static bool holds_all(const call *c)
{
    return c->rank == c->root || c->operation == ALLGATHER || c->operation == ALLGATHERV;
}

/* Each returns whether this rank passes MPI_IN_PLACE. */
static bool prepare_bcast(call *c)
{
    open_one(c, &c->out, c->count);
    if (c->rank == c->root)
        load(c, &c->out, 0, 0);
    expect(c, &c->out, 0, (source){c->root, c->root, 0});
    return false;
}

static bool prepare_reduction(call *c)
{
    const bool receives = c->operation != REDUCE || c->rank == c->root;
    const int last = c->operation == SCAN     ? c->rank
                     : c->operation == EXSCAN ? c->rank - 1
                                              : c->size - 1;
    open_one(c, &c->in, c->count);
    open_one(c, &c->out, c->count);
    load(c, c->in_place && receives ? &c->out : &c->in, 0, 0);
    if (receives && last >= 0)
        expect(c, &c->out, 0, (source){0, last, 0});
    /* The output matters at the root only, so the others may pass anything. */
    if (!receives && c->in_place)
        c->out.start = NULL;
    return c->in_place && receives;
}

static bool prepare_gather(call *c)
{
    open_one(c, &c->in, count_between(c, c->rank, c->root));
    load(c, &c->in, 0, 0);
    if (!holds_all(c))
        return false;
    open_each(c, &c->out, false);
    if (c->in_place)
        load(c, &c->out, c->rank, 0);
    for (int peer = 0; peer < c->size; peer++)
        expect(c, &c->out, peer, (source){peer, peer, 0});
    return c->in_place;
}

static bool prepare_scatter(call *c)
{
    if (holds_all(c))
        load_each(c, &c->in);
    if (holds_all(c) && c->in_place)
        return true;
    open_one(c, &c->out, count_between(c, c->root, c->rank));
    expect(c, &c->out, 0, (source){c->root, c->root, c->rank});
    return false;
}

static bool prepare_alltoall(call *c)
{
    load_each(c, c->in_place ? &c->out : &c->in);
    if (!c->in_place)
        open_each(c, &c->out, false);
    for (int peer = 0; peer < c->size; peer++)
        expect(c, &c->out, peer, (source){peer, peer, c->rank});
    return c->in_place;
}

static bool prepare_reduce_scatter(call *c)
{
    const int count = count_between(c, 0, c->rank);
    load_each(c, &c->in);
    if (c->in_place) {
        load_each(c, &c->out);
        c->out.defined = c->out.start - c->out.memory + count * c->kind->extent;
    } else {
        open_one(c, &c->out, count);
    }
    write_block(c, c->kind, expected_start(&c->out), count, (source){0, c->size - 1, c->rank});
    return c->in_place;
}

static bool prepare(call *c)
{
    if (c->operation == BARRIER)
        return false;
    if (c->operation == BCAST)
        return prepare_bcast(c);
    if (!has_many_blocks(c->operation))
        return prepare_reduction(c);
    if (is_gather(c))
        return prepare_gather(c);
    if (is_scatter(c))
        return prepare_scatter(c);
    return is_alltoall(c) ? prepare_alltoall(c) : prepare_reduce_scatter(c);
}

/* ---- Calling ---- */

/* What MPI ignores is null. */
#define TYPE(s) ((s)->memory ? (s)->types[0] : MPI_DATATYPE_NULL)
#define ARRAY(s, array) ((s)->memory ? (s)->array : NULL)
#define EVEN(s) (s)->counts[0], TYPE(s)
#define UNEVEN(s, counts, at) ARRAY(s, counts), ARRAY(s, at)

#define CASE(NAME, Name, Iname, suffix, ...)                                                  \
    case NAME:                                                                                \
        return c->nonblocking                                                                 \
                   ? ON_PATH(c->path, MPI_##Iname##suffix(__VA_ARGS__, c->comm, &c->request)) \
                   : ON_PATH(c->path, MPI_##Name##suffix(__VA_ARGS__, c->comm));

/* clang-format off */
#define DEFINE_CALL(function, suffix, counts, at)                                                  \
    static int function(call *c, const void *from, void *to)                                       \
    {                                                                                              \
        const side *in = &c->in;                                                                   \
        const side *out = &c->out;                                                                 \
        MPI_Datatype type = c->kind->type;                                                         \
        MPI_Op op = c->kind->op;                                                                   \
        switch (c->operation) {                                                                    \
        CASE(BCAST, Bcast, Ibcast, suffix, to, EVEN(out), c->root)                                 \
        CASE(REDUCE, Reduce, Ireduce, suffix, from, to, c->count, type, op, c->root)               \
        CASE(ALLREDUCE, Allreduce, Iallreduce, suffix, from, to, c->count, type, op)               \
        CASE(ALLGATHER, Allgather, Iallgather, suffix, from, EVEN(in), to, EVEN(out))              \
        CASE(ALLGATHERV, Allgatherv, Iallgatherv, suffix, from, EVEN(in),                          \
             to, UNEVEN(out, counts, at), TYPE(out))                                               \
        CASE(GATHER, Gather, Igather, suffix, from, EVEN(in), to, EVEN(out), c->root)              \
        CASE(GATHERV, Gatherv, Igatherv, suffix, from, EVEN(in),                                   \
             to, UNEVEN(out, counts, at), TYPE(out), c->root)                                      \
        CASE(SCATTER, Scatter, Iscatter, suffix, from, EVEN(in), to, EVEN(out), c->root)           \
        CASE(SCATTERV, Scatterv, Iscatterv, suffix, from, UNEVEN(in, counts, at), TYPE(in),        \
             to, EVEN(out), c->root)                                                               \
        CASE(ALLTOALL, Alltoall, Ialltoall, suffix, from, EVEN(in), to, EVEN(out))                 \
        CASE(ALLTOALLV, Alltoallv, Ialltoallv, suffix, from, UNEVEN(in, counts, at), TYPE(in),     \
             to, UNEVEN(out, counts, at), TYPE(out))                                               \
        CASE(ALLTOALLW, Alltoallw, Ialltoallw, suffix, from, UNEVEN(in, counts, at),               \
             ARRAY(in, types), to, UNEVEN(out, counts, at), out->types)                            \
        CASE(REDUCE_SCATTER, Reduce_scatter, Ireduce_scatter, suffix, from, to, in->counts,        \
             type, op)                                                                             \
        CASE(REDUCE_SCATTER_BLOCK, Reduce_scatter_block, Ireduce_scatter_block, suffix, from, to,  \
             c->count, type, op)                                                                   \
        CASE(SCAN, Scan, Iscan, suffix, from, to, c->count, type, op)                              \
        CASE(EXSCAN, Exscan, Iexscan, suffix, from, to, c->count, type, op)                        \
        default:                                                                                   \
            return c->nonblocking ? ON_PATH(c->path, MPI_Ibarrier(c->comm, &c->request))           \
                                  : ON_PATH(c->path, MPI_Barrier(c->comm));                        \
        }                                                                                          \
    }
/* clang-format on */

/* NOLINTBEGIN(readability-function-*,clang-analyzer-optin.mpi.*) */
DEFINE_CALL(call_with_ints, , counts, displacements)
#if MPI_VERSION >= 4
DEFINE_CALL(call_with_large_counts, _c, large_counts, large_displacements)
#else
#define call_with_large_counts call_with_ints
#endif
/* NOLINTEND(readability-function-*,clang-analyzer-optin.mpi.*) */

/* Some nonblocking calls go to the host whatever the state of their communicator. */
const char *shmcoll_test_path_of_request(const call *c)
{
    const operation which = c->operation;
    const bool has_arrays = which == ALLGATHERV || which == GATHERV || which == SCATTERV ||
                            which == ALLTOALLV || which == ALLTOALLW || which == REDUCE_SCATTER;
    const bool combines = which == REDUCE || which == ALLREDUCE || which >= REDUCE_SCATTER;
    if (!shmcoll_test_host_has_hook())
        return c->path;
    if (has_arrays && shmcoll_test_host_keeps_uneven_requests())
        return "host-request";
    if (!combines || c->kind->op == MPI_SUM || c->kind->op == MPI_MAX || c->count == 0)
        return c->path;
    /* The counts of a reduce_scatter may all come out as 0. */
    return which == REDUCE_SCATTER ? "any" : "user-op";
}

void shmcoll_test_call_issue(call *c)
{
    c->rank = rank_in(c->comm);
    c->size = size_of(c->comm);
    REQUIRE(c->rank >= 0 && c->rank < c->size && c->size <= MOST_RANKS,
            "at most %d ranks can take part", MOST_RANKS);
    c->in = c->out = (side){0};
    c->request = MPI_REQUEST_NULL;

    /* These go to the host, and MPICH overruns its buffers if their elements have holes. */
    if (c->nonblocking && c->kind->twin && c->kind->twin->op == c->kind->op &&
        c->kind->twin->extent < c->kind->extent &&
        (c->operation == REDUCE_SCATTER || c->operation == REDUCE_SCATTER_BLOCK))
        c->kind = c->kind->twin;
    const bool in_place = prepare(c);
    if (c->nonblocking)
        c->path = shmcoll_test_path_of_request(c);
    const void *from = in_place && !is_scatter(c) ? MPI_IN_PLACE : c->in.start;
    void *to = in_place && is_scatter(c) ? MPI_IN_PLACE : c->out.start;
    const int error =
        noise(c->key, 999) % 3 ? call_with_ints(c, from, to) : call_with_large_counts(c, from, to);
    REQUIRE(error == MPI_SUCCESS, "%s returned %d", names[c->operation], error);
}

static void check_side(const call *c, side *s)
{
    if (s->memory && memcmp(s->memory, s->expected, s->defined) != 0) {
        size_t at = 0;
        while (s->memory[at] == s->expected[at])
            at++;
        REQUIRE(false, "%s%s of %d %s, root %d%s, key %llu: the %s is wrong at byte %td",
                c->nonblocking ? "i" : "", names[c->operation], c->count, c->kind->name, c->root,
                c->in_place ? ", in place" : "", (unsigned long long) c->key,
                s == &c->in ? "input" : "output",
                s->memory + at - (s->start ? s->start : s->memory));
    }
    if (s->from_mpi)
        MPI_Free_mem(s->memory);
    else
        free(s->memory);
    free(s->expected);
}

void shmcoll_test_call_check(call *c)
{
    check_side(c, &c->in);
    check_side(c, &c->out);
}
