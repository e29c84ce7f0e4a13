/* Seeded random sequences of collectives with nothing between them, so that ranks run ahead of one
 * another and cells are reused while the operation, the root, the size and the algorithm change.
 *
 *   window=N   most calls are nonblocking, and are waited for N at a time
 *   folded=P   only reductions that are not empty, and they take the path P
 *   alloc-mem=1  most buffers, but not on all ranks alike, are from MPI_Alloc_mem
 *   across=N   the job has several nodes, and SHMCOLL_MULTI_NODE is N */
#include "calls.h"

#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

static uint64_t seed;

/* All ranks draw the same numbers. */
static size_t draw(size_t bound)
{
    static uint64_t drawn;
    return noise(seed, drawn++) % bound;
}

/* Thresholds lie at powers of two and at multiples of a line's payload, so half of the sizes fall
 * within an element of those. The others are spread over every order of magnitude. */
static int draw_count(size_t extent, size_t max_bytes)
{
    size_t orders = 1;
    while ((size_t) 1 << orders <= max_bytes)
        orders++;
    const size_t power = (size_t) 1 << draw(orders);
    size_t bytes = power + draw(power);
    if (draw(2))
        bytes = draw(4) ? power : (48 + 4 * draw(4)) * (1 + draw(16));
    const int count = (int) ((bytes < max_bytes ? bytes : max_bytes) / extent + draw(3)) - 1;
    return count < 0 ? 0 : count;
}

static operation draw_operation(void)
{
    /* The first four have more algorithms, and between nodes the others only go to the host. */
    const size_t odds = shmcoll_test_given("across") ? 16 : 2;
    return (operation) draw(draw(odds) ? ALLREDUCE + 1 : OPERATION_COUNT);
}

static const char *path_across_nodes(const call *c)
{
    if (c->operation > ALLREDUCE)
        return "multi-node";
    if (c->operation == BARRIER || c->count == 0)
        return "shm";
    int type_size;
    MPI_Type_size(c->kind->type, &type_size);
    if (c->count * type_size > shmcoll_test_number("across"))
        return "multi-node-size";
    int commutes;
    MPI_Op_commutative(c->kind->op, &commutes);
    const bool ordered = c->operation != BCAST && !commutes;
    for (int rank = 1; ordered && rank < size_of(c->comm); rank++)
        if (shmcoll_test_node_of(rank) < shmcoll_test_node_of(rank - 1))
            return "multi-node-order";
    return "shm";
}

static void adapt_to_nodes(call *c)
{
    /* An empty call that is left to the host is not counted. */
    if (c->operation > ALLREDUCE && c->count == 0)
        c->count = 1;
    c->path = path_across_nodes(c);
    /* MPICH 4.0 crashes on this. */
    if (c->operation == REDUCE && c->root != 0 && strcmp(c->path, "shm") != 0)
        c->in_place = false;
}

static void make_reduction(call *c)
{
    static const operation reductions[] = {REDUCE, ALLREDUCE, REDUCE_SCATTER, REDUCE_SCATTER_BLOCK,
                                           SCAN,   EXSCAN};
    c->operation = reductions[draw(LENGTH(reductions))];
    c->count += c->count == 0;
    c->path = shmcoll_test_text("folded");
}

/* Neighbouring ranks wait in opposite orders. */
static void finish_all(call *calls, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        call *c = &calls[rank_in(MPI_COMM_WORLD) % 2 ? count - 1 - i : i];
        MPI_Wait(&c->request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.*) */
        shmcoll_test_call_check(c);
    }
}

static void run_calls(const element_kind *kinds, size_t kind_count, size_t window)
{
    const int size = size_of(MPI_COMM_WORLD);
    const size_t max_bytes = shmcoll_test_number("bytes");
    const int calls = shmcoll_test_number("calls");
    call *pending = untouched_memory((window + 1) * sizeof *pending);
    size_t pending_count = 0;
    operation which = BARRIER;
    int root = 0;
    int slow_rank = 0;

    for (int number = 0; number < calls; number++) {
        /* Runs of one operation from one root let some ranks get so far ahead as to fill a ring. */
        if (number % 128 < 96 || number % 32 == 0) {
            which = number < OPERATION_COUNT ? (operation) number : draw_operation();
            root = (int) draw(size);
        }
        if (number % 32 == 0)
            slow_rank = (int) draw(size);

        call *c = &pending[pending_count];
        *c = (call){MPI_COMM_WORLD, "shm", draw(SIZE_MAX), which, .root = root};
        c->kind = &kinds[draw(kind_count)];
        c->count = draw_count(c->kind->extent, max_bytes / (has_many_blocks(which) ? size : 1));
        c->in_place = draw(3) == 0;
        c->nonblocking = window > 0 && draw(5) != 0;
        if (shmcoll_test_given("across"))
            adapt_to_nodes(c);
        if (shmcoll_test_given("folded"))
            make_reduction(c);
        if (c->count == 0 && c->operation != BARRIER && shmcoll_test_built_in())
            c->path = "empty"; /* MPICH may answer it before the library sees it */

        if (draw(8) == 0 && rank_in(MPI_COMM_WORLD) == slow_rank)
            sleep_microseconds(500);
        shmcoll_test_call_issue(c);
        if (!c->nonblocking) {
            shmcoll_test_call_check(c);
        } else if (++pending_count == window) {
            finish_all(pending, window);
            pending_count = 0;
        }
    }
    finish_all(pending, pending_count);
    free(pending);
}

static void random_calls(void)
{
    const size_t window = shmcoll_test_given("window") ? shmcoll_test_number("window") : 0;
    if (window > 0 && !shmcoll_test_ready_for_requests())
        return;
    seed = shmcoll_test_number("seed");
    /* Fresh pages for each call would take most of the time. */
    mallopt(M_MMAP_THRESHOLD, 32 * MIB);
    mallopt(M_TRIM_THRESHOLD, 256 * MIB);

    element_kinds kinds;
    shmcoll_test_kinds_create(&kinds);
    run_calls(kinds.kind, shmcoll_test_number("ordered") ? kinds.count : kinds.commutative_count,
              window);
    shmcoll_test_kinds_free(&kinds);
}

/* ---- A long run ---- */

/* Without shared pages: each peer's ring is mapped bit by bit, as it is first read. */
static size_t resident_bytes(void)
{
    malloc_trim(0);
    char text[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    REQUIRE(file && fgets(text, sizeof text, file), "cannot read /proc/self/statm");
    fclose(file);
    char *next;
    (void) strtoull(text, &next, 10);
    const size_t resident = strtoull(next, &next, 10);
    return (resident - strtoull(next, NULL, 10)) * (size_t) sysconf(_SC_PAGESIZE);
}

/* Mostly short messages, for the sake of their number. The calls are too many to announce. */
static void soak(void)
{
    enum { SHORT_BYTES = 256, LONG_BYTES = 256 * KIB };
    const int rank = rank_in(MPI_COMM_WORLD);
    const int size = size_of(MPI_COMM_WORLD);
    const int calls = shmcoll_test_number("calls");
    element_kinds kinds;
    size_t heap = 0;
    size_t resident = 0;
    seed = shmcoll_test_number("seed");
    shmcoll_test_kinds_create(&kinds);

    shmcoll_test_speak_as(rank ? rank : -1);
    for (int number = 0; number < calls; number++) {
        if (number == calls / 10) {
            heap = mallinfo2().uordblks;
            resident = resident_bytes();
        }
        call c = {MPI_COMM_WORLD, "shm", draw(SIZE_MAX), .operation = draw_operation()};
        c.kind = &kinds.kind[draw(kinds.count)];
        c.count = draw_count(c.kind->extent, draw(256) ? SHORT_BYTES : LONG_BYTES);
        c.root = (int) draw(size);
        c.in_place = draw(3) == 0;
        shmcoll_test_call_issue(&c);
        shmcoll_test_call_check(&c);
    }
    shmcoll_test_speak_as(rank);

    /* malloc's caches count as in use, and the last pages of scratch space are touched late. */
    const size_t heap_after = mallinfo2().uordblks;
    const size_t resident_after = resident_bytes();
    REQUIRE(heap_after <= heap + 256 * KIB, "the heap grew from %zu to %zu", heap, heap_after);
    REQUIRE(resident_after <= resident + MIB, "memory grew from %zu to %zu", resident,
            resident_after);
    if (rank == 0)
        printf("heap %zu -> %zu, resident %zu -> %zu\n", heap, heap_after, resident,
               resident_after);
    shmcoll_test_kinds_free(&kinds);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"random", random_calls, MPI_THREAD_SINGLE},
        {"soak", soak, MPI_THREAD_SINGLE},
    };
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
