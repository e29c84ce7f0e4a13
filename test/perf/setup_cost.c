/* What a short-lived communicator costs: MPI_Comm_dup, some allreduces of one double, and
 * MPI_Comm_free. Run it with and without the library. Prints "allreduces nanoseconds" for each
 * number of allreduces, as the median of several batches of cycles. */
#include <stdio.h>
#include <stdlib.h>

#include <mpi.h>

enum { BATCHES = 21, CYCLES = 100 };

static double time_batch(int allreduces)
{
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (int cycle = 0; cycle < CYCLES; cycle++) {
        MPI_Comm comm;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        for (int call = 0; call < allreduces; call++) {
            const double one = 1;
            double sum;
            MPI_Allreduce(&one, &sum, 1, MPI_DOUBLE, MPI_SUM, comm);
        }
        MPI_Comm_free(&comm);
    }
    return (MPI_Wtime() - start) * 1e9 / CYCLES;
}

static int ascending(const void *left, const void *right)
{
    const double a = *(const double *) left, b = *(const double *) right;
    return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
    static const int allreduces[] = {0, 1, 20, 200};
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (size_t i = 0; i < sizeof allreduces / sizeof *allreduces; i++) {
        double times[BATCHES];
        for (int batch = 0; batch < BATCHES; batch++)
            times[batch] = time_batch(allreduces[i]);
        qsort(times, BATCHES, sizeof *times, ascending);
        if (rank == 0)
            printf("%d %.0f\n", allreduces[i], times[BATCHES / 2]);
    }
    MPI_Finalize();
    return EXIT_SUCCESS;
}
