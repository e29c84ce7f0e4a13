# SHMCOLL_CHECK_MPI
# Sets MPI_CPPFLAGS, MPI_LIBS, MPI_ABI, MPIEXEC and the conditionals HAVE_MPI and ABI_*; for the
# tests also FC, MPI_FCFLAGS, MPI_FCLIBS and FORTRAN_BINDINGS. The wrappers are only asked for their
# flags: the libraries must not be linked to an MPI, and the compiler that a wrapper names need not
# be installed. MPI_LIBS is for programs.
AC_DEFUN([SHMCOLL_CHECK_MPI], [
    AC_ARG_VAR([MPICC], [MPI's C compiler wrapper, or "no" to build the engine alone])
    AC_ARG_VAR([MPIEXEC], [the launcher for the tests; by default the one beside MPICC])
    AC_ARG_VAR([MPIFORT], [the Fortran wrapper for the tests; by default the one beside MPICC])
    AC_ARG_VAR([FC], [the Fortran compiler for the tests; by default gfortran])
    AC_ARG_VAR([FORTRAN_BINDINGS], [which of "mpif_h mpi mpi_f08" to test; by default all that link])

    AS_IF([test -z "$MPICC"], [AC_PATH_PROGS([MPICC], [mpicc.mpich mpicc])])
    AS_CASE([$MPICC],
        [""], [AC_MSG_ERROR([no mpicc was found. Install MPICH (Debian: libmpich-dev), name a
wrapper with MPICC=/path/to/mpicc, or build the engine alone with MPICC=no.])],
        [no], [shmcoll_mpi_summary="none, so there is no library to preload"],
        [_SHMCOLL_MPI_FLAGS([MPICC], [MPI_CPPFLAGS], [MPI_LIBS])
         _SHMCOLL_MPI_ABI
         _SHMCOLL_MPI_SIBLING([MPIEXEC], [mpiexec])
         AS_IF([test -z "$MPIEXEC"],
             [AC_MSG_WARN([the MPI tests will be skipped; name a launcher with MPIEXEC=...])])
         _SHMCOLL_MPI_FORTRAN
         shmcoll_mpi_summary="$MPICC ($MPI_ABI ABI)"])

    AC_SUBST([MPI_ABI])
    AC_DEFINE_UNQUOTED([SHMCOLL_MPI_CPPFLAGS], ["$MPI_CPPFLAGS"],
        [The flags that choose mpi.h, so that make notices another.])
    AM_CONDITIONAL([HAVE_MPI], [test "$MPICC" != no])
    AM_CONDITIONAL([ABI_MPICH], [test "$MPI_ABI" = mpich])
    AM_CONDITIONAL([ABI_OPENMPI], [test "$MPI_ABI" = openmpi])
    AM_CONDITIONAL([ABI_STANDARD], [test "$MPI_ABI" = standard])
])

# _SHMCOLL_MPI_FLAGS(WRAPPER, FLAGS, LIBS), all three the names of variables
AC_DEFUN([_SHMCOLL_MPI_FLAGS], [
    AC_MSG_CHECKING([for the flags of $$1])
    shmcoll_mpi_command=`$$1 -show 2>&AS_MESSAGE_LOG_FD` ||
        AC_MSG_ERROR(["$$1 -show" failed. $1 must name an MPI's compiler wrapper.])
    $2=
    $3=
    dnl Intel MPI's wrapper puts its paths in quotes.
    for shmcoll_word in `AS_ECHO(["$shmcoll_mpi_command"]) | tr -d "\\"'"`; do
        AS_CASE([$shmcoll_word],
            [-I* | -D*], [$2="$$2 $shmcoll_word"],
            [-L/usr/lib* | -l* | -pthread | -Wl,--allow-shlib-undefined], [$3="$$3 $shmcoll_word"],
            [-L*], [$3="$$3 $shmcoll_word -Wl,-rpath,${shmcoll_word@%:@-L}"])
    done
    AC_MSG_RESULT([$$2 $$3])
    AC_SUBST([$2])
    AC_SUBST([$3])
])

# _SHMCOLL_MPI_ABI_IF(NAME, CONSTANT THAT IS TRUE IN ITS MPI.H ALONE)
AC_DEFUN([_SHMCOLL_MPI_ABI_IF], [
    AS_IF([test -z "$MPI_ABI"], [AC_COMPILE_IFELSE(
        [AC_LANG_SOURCE([[#include <mpi.h>
                          _Static_assert($2, "another ABI");]])],
        [MPI_ABI=$1])])
])

AC_DEFUN([_SHMCOLL_MPI_ABI], [
    shmcoll_saved_CPPFLAGS=$CPPFLAGS
    shmcoll_saved_LIBS=$LIBS
    CPPFLAGS="$MPI_CPPFLAGS $CPPFLAGS"
    LIBS="$MPI_LIBS $LIBS"

    AC_MSG_CHECKING([whether an MPI program links])
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]], [[return MPI_Init(0, 0);]])],
        [AC_MSG_RESULT([yes])],
        [AC_MSG_RESULT([no])
         AC_MSG_ERROR([$CC cannot build an MPI program with the flags of $MPICC. Are the MPI's
headers installed (Debian: libmpich-dev)? config.log has the details.])])

    AC_MSG_CHECKING([for the ABI of the MPI])
    MPI_ABI=
    _SHMCOLL_MPI_ABI_IF([mpich], [MPI_COMM_WORLD == 0x44000000])
    _SHMCOLL_MPI_ABI_IF([openmpi], [sizeof &ompi_mpi_comm_world])
    _SHMCOLL_MPI_ABI_IF([standard], [MPI_ABI_VERSION == 1])
    AC_MSG_RESULT([${MPI_ABI:-unknown}])
    AS_IF([test -z "$MPI_ABI"],
        [AC_MSG_ERROR([$MPICC has neither MPICH's ABI, nor Open MPI's, nor version 1 of the
standard's. Name another wrapper with MPICC=/path/to/mpicc.])])

    CPPFLAGS=$shmcoll_saved_CPPFLAGS
    LIBS=$shmcoll_saved_LIBS
])

# _SHMCOLL_MPI_SIBLING(VARIABLE, PROGRAM)
# Only the program that belongs to MPICC will do: another launcher starts each rank as its own job.
# mpicc.mpich has mpiexec.mpich, while mpicc_abi shares its launcher with mpicc.
AC_DEFUN([_SHMCOLL_MPI_SIBLING], [
    AC_MSG_CHECKING([for the $2 of the MPI])
    AS_IF([test -z "$$1"], [
        shmcoll_sibling=`command -v "$MPICC" |
            sed -n 's|mpicc\(@<:@^/@:>@*\)$|$2\1|; s|mpiexec_abi|mpiexec|; /$2@<:@^\/@:>@*$/p'`
        $1=`command -v "$shmcoll_sibling"`
    ])
    AC_MSG_RESULT([${$1:-none}])
])

# AC_PROG_FC would make every build probe Fortran for Libtool, which only three tests need.
# A module can be read only by the compiler that wrote it, so each binding is tried.
AC_DEFUN([_SHMCOLL_MPI_FORTRAN], [
    _SHMCOLL_MPI_SIBLING([MPIFORT], [mpifort])
    AC_CHECK_PROGS([FC], [gfortran])
    AS_IF([test -n "$MPIFORT" && test -n "$FC"], [
        _SHMCOLL_MPI_FLAGS([MPIFORT], [MPI_FCFLAGS], [MPI_FCLIBS])
        AC_MSG_CHECKING([for the Fortran bindings to test])
        AS_IF([test -z "$FORTRAN_BINDINGS"], [
            for shmcoll_binding in mpif_h mpi mpi_f08; do
                AS_CASE([$shmcoll_binding],
                    [mpif_h], [shmcoll_line="include 'mpif.h'"],
                    [shmcoll_line="use $shmcoll_binding"])
                printf '%s\n' "$shmcoll_line" 'call MPI_Init(i)' end >conftest.f90
                AS_IF([AM_RUN_LOG([$FC $MPI_FCFLAGS -o conftest conftest.f90 $MPI_FCLIBS])],
                    [FORTRAN_BINDINGS="$FORTRAN_BINDINGS $shmcoll_binding"])
            done
            rm -f conftest conftest.f90
        ])
        AC_MSG_RESULT([${FORTRAN_BINDINGS:-none}])
    ])
])
