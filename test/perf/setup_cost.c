/* What a short-lived communicator costs: MPI_Comm_dup, some allreduces of one double, and
 * MPI_Comm_free. Prints "allreduces nanoseconds host-nanoseconds ratio" for each number of
 * allreduces, as medians of batches that alternate between the preloaded library and the host's own
 * functions. With no preload both are the same MPI, so compare two launches instead. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include <mpi.h>

enum { BATCHES = 101, CYCLES = 50 };

typedef struct {
    __typeof__(MPI_Comm_split) *split;
    __typeof__(MPI_Comm_dup) *dup;
    __typeof__(MPI_Allreduce) *allreduce;
    __typeof__(MPI_Comm_free) *free;
    MPI_Comm parent;
} side;

/* The parent has an attribute, as MPI_COMM_WORLD does. The host's side has none of the library's.
 */
static void make_parent(side *of)
{
    int key;
    of->split(MPI_COMM_WORLD, 0, 0, &of->parent);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(of->parent, key, NULL);
}

static double time_batch(const side *of, int allreduces)
{
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (int cycle = 0; cycle < CYCLES; cycle++) {
        MPI_Comm comm;
        of->dup(of->parent, &comm);
        for (int call = 0; call < allreduces; call++) {
            const double one = 1;
            double sum;
            of->allreduce(&one, &sum, 1, MPI_DOUBLE, MPI_SUM, comm);
        }
        of->free(&comm);
    }
    return (MPI_Wtime() - start) * 1e9 / CYCLES;
}

static int ascending(const void *left, const void *right)
{
    const double a = *(const double *) left, b = *(const double *) right;
    return (a > b) - (a < b);
}

static double median(double *values)
{
    qsort(values, BATCHES, sizeof *values, ascending);
    return values[BATCHES / 2];
}

int main(int argc, char **argv)
{
    static const int allreduces[] = {0, 1, 8};
    int rank;
    Dl_info mpi;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    dladdr(dlsym(RTLD_DEFAULT, "PMPI_Comm_rank"), &mpi);
    void *own = dlopen(mpi.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    side library = {MPI_Comm_split, MPI_Comm_dup, MPI_Allreduce, MPI_Comm_free, MPI_COMM_NULL};
    side host = {dlsym(own, "PMPI_Comm_split"), dlsym(own, "PMPI_Comm_dup"),
                 dlsym(own, "PMPI_Allreduce"), dlsym(own, "PMPI_Comm_free"), MPI_COMM_NULL};
    make_parent(&library);
    make_parent(&host);

    for (size_t i = 0; i < sizeof allreduces / sizeof *allreduces; i++) {
        double with[BATCHES], without[BATCHES], ratios[BATCHES];
        for (int batch = 0; batch < BATCHES; batch++) {
            with[batch] = time_batch(&library, allreduces[i]);
            without[batch] = time_batch(&host, allreduces[i]);
            ratios[batch] = with[batch] / without[batch];
        }
        if (rank == 0)
            printf("%d %.0f %.0f %.3f\n", allreduces[i], median(with), median(without),
                   median(ratios));
    }
    MPI_Finalize();
    return EXIT_SUCCESS;
}
