/* A serial library that brings its own stand-ins for MPI, as sequential MUMPS does. For load.py. */
#include <stdio.h>

int MPI_Finalize(void);
int shmcoll_test_module(int argc, char **argv);

/* Weak, so that no compiler binds the call below to it. */
__attribute__((weak)) int MPI_Finalize(void)
{
    puts("stub");
    return 0;
}

int shmcoll_test_module(int argc, char **argv)
{
    (void) argc;
    (void) argv;
    return MPI_Finalize();
}
