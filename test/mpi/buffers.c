/* Buffers in shared memory, from MPI_Alloc_mem or from malloc, used as programs use any others. The
 * driver turns the kernel's copy off, so a direct call shows that they are shared. */
#include "harness.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 100000, BYTES = COUNT * sizeof(int) };

static void sum_in(int *values)
{
    const int size = size_of(MPI_COMM_WORLD);
    REQUIRE(values != NULL, "no memory");
    for (int i = 0; i < COUNT; i++)
        values[i] = i + rank_in(MPI_COMM_WORLD);
    IN_SHM(MPI_Allreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    for (int i = 0; i < COUNT; i++)
        REQUIRE(values[i] == i * size + size * (size - 1) / 2, "element %d is %d", i, values[i]);
}

static void survives_a_child(int *values)
{
    int status = 0;
    values[COUNT - 1] = 1;
    const pid_t child = fork();
    if (child == 0)
        _exit(values[COUNT - 1]++ == 1 ? 0 : 1);
    REQUIRE(waitpid(child, &status, 0) == child && status == 0, "the child saw other data");
    REQUIRE(values[COUNT - 1] == 1, "the child changed its parent's data");
}

/* For two ranks. */
static void serves_the_host(int *values)
{
    const int rank = rank_in(MPI_COMM_WORLD);
    MPI_Win window;
    values[COUNT - 1] = rank;
    MPI_Sendrecv_replace(values, COUNT, MPI_INT, !rank, 0, !rank, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    REQUIRE(values[COUNT - 1] == !rank, "the message is wrong");
    MPI_Win_create(values, BYTES, sizeof *values, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&rank, 1, MPI_INT, !rank, 7, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    REQUIRE(values[7] == !rank, "the window is wrong");
    MPI_Win_free(&window);
}

static void alloc_mem(void)
{
    int *values, *few, *hinted;
    MPI_Info hints;
    MPI_Info_create(&hints);
    MPI_Alloc_mem(BYTES, hints, &hinted);
    MPI_Alloc_mem(8, MPI_INFO_NULL, &few);
    for (int round = 0; round < 3; round++) {
        MPI_Alloc_mem((MPI_Aint) BYTES << 4 * round, MPI_INFO_NULL, &values);
        sum_in(values);
        serves_the_host(values);
        survives_a_child(values);
        sum_in(values);
        MPI_Free_mem(values);
    }
    MPI_Free_mem(few);
    MPI_Free_mem(hinted);
    MPI_Info_free(&hints);
}

static int *reset_in_child;

/* As a library's handler may, which was registered before the first large allocation. */
static void use_heap_in_child(void)
{
    void *volatile block = malloc(BYTES);
    free(block);
    if (reset_in_child)
        reset_in_child[0] = -1;
}

static void heap(void)
{
    void *aligned = NULL;
    REQUIRE(posix_memalign(&aligned, 64, BYTES) == 0, "no memory");
    int *blocks[] = {malloc(BYTES), aligned_alloc(128, BYTES), memalign(4096, BYTES), aligned,
                     realloc(NULL, BYTES)};
    for (size_t i = 0; i < LENGTH(blocks); i++) {
        sum_in(blocks[i]);
        REQUIRE(malloc_usable_size(blocks[i]) >= BYTES, "block %zu is too short", i);
    }
    serves_the_host(blocks[0]);
    reset_in_child = blocks[0];
    survives_a_child(blocks[0]);
    REQUIRE(blocks[0][0] != -1, "a handler in the child changed its parent's data");
    const int last = blocks[1][COUNT - 1], second = blocks[2][1];
    REQUIRE((blocks[1] = realloc(blocks[1], 9 * BYTES)) && blocks[1][COUNT - 1] == last,
            "growing lost data");
    REQUIRE((blocks[2] = realloc(blocks[2], 8)) && blocks[2][1] == second, "shrinking lost data");
    for (size_t i = 0; i < LENGTH(blocks); i++)
        free(blocks[i]);

    /* It gets the pages of one of those. */
    int *zeros = calloc(COUNT, sizeof *zeros);
    for (int i = 0; zeros && i < COUNT; i++)
        REQUIRE(((volatile int *) zeros)[i] == 0, "element %d is not zero", i);
    sum_in(zeros);
    free(zeros);
    REQUIRE(posix_memalign(&aligned, MIB, BYTES) == 0 && (uintptr_t) aligned % MIB == 0,
            "it is not aligned");
    free(aligned);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"alloc-mem", alloc_mem, MPI_THREAD_SINGLE},
        {"heap", heap, MPI_THREAD_SINGLE},
    };
    if (argc > 1 && strcmp(argv[1], "heap") == 0)
        pthread_atfork(NULL, NULL, use_heap_in_child);
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
