/* A serial library that brings its own stand-ins for MPI, as sequential MUMPS does. For load.py. */
#include <stdio.h>

int MPI_Finalize(void);
int MPI_Comm_size(int comm, int *size);
int MPI_Allreduce(const int *in, int *out, int count, int type, int op, int comm);
int shmcoll_test_solve(int value);
int shmcoll_test_module(int argc, char **argv);

/* Weak, so that no compiler binds the calls below to them. The library takes over the first and the
 * last, but not the second. */
__attribute__((weak)) int MPI_Allreduce(const int *in, int *out, int count, int type, int op,
                                        int comm)
{
    (void) count, (void) type, (void) op, (void) comm;
    *out = *in;
    return 0;
}

__attribute__((weak)) int MPI_Comm_size(int comm, int *size)
{
    (void) comm;
    *size = 1;
    return 0;
}

__attribute__((weak)) int MPI_Finalize(void)
{
    puts("stub");
    return 0;
}

int shmcoll_test_solve(int value)
{
    int size = 0;
    int sum = 0;
    MPI_Comm_size(0, &size);
    MPI_Allreduce(&value, &sum, 1, 0, 0, 0);
    return sum * size;
}

int shmcoll_test_module(int argc, char **argv)
{
    (void) argc;
    (void) argv;
    return MPI_Finalize();
}
