! Hides how the three bindings differ. The Makefile defines BINDING_<name>.
#if defined(BINDING_mpi_f08)
#define USE_MPI use mpi_f08
#define INCLUDE_MPI
#define HANDLE(kind) type(kind)
#elif defined(BINDING_mpi)
#define USE_MPI use mpi
#define INCLUDE_MPI
#define HANDLE(kind) integer
#else
#define USE_MPI
#define INCLUDE_MPI include 'mpif.h'
#define HANDLE(kind) integer
#endif
