# SHMCOLL_CHECK_MPI
# Sets MPI_CPPFLAGS, MPI_LIBS, MPI_ABI, MPIEXEC and the conditional HAVE_MPI. The wrapper is only
# asked for its flags: the libraries must not be linked to an MPI, and the compiler that a wrapper
# names need not be installed. MPI_LIBS is for test programs.
AC_DEFUN([SHMCOLL_CHECK_MPI], [
    AC_ARG_VAR([MPICC], [MPI's C compiler wrapper, or "no" to build the engine alone])
    AC_ARG_VAR([MPIEXEC], [the launcher for the tests; by default the one beside MPICC])

    AS_IF([test -z "$MPICC"], [AC_PATH_PROGS([MPICC], [mpicc.mpich mpicc])])
    AS_CASE([$MPICC],
        [""], [AC_MSG_ERROR([no mpicc was found. Install MPICH (Debian: libmpich-dev), name a
wrapper with MPICC=/path/to/mpicc, or build the engine alone with MPICC=no.])],
        [no], [shmcoll_mpi_summary="none, so there is no library to preload"],
        [_SHMCOLL_MPI_FLAGS
         _SHMCOLL_MPI_ABI
         _SHMCOLL_MPI_LAUNCHER
         shmcoll_mpi_summary="$MPICC ($MPI_ABI ABI)"])

    AC_SUBST([MPI_CPPFLAGS])
    AC_SUBST([MPI_LIBS])
    AC_SUBST([MPI_ABI])
    AM_CONDITIONAL([HAVE_MPI], [test "$MPICC" != no])
])

AC_DEFUN([_SHMCOLL_MPI_FLAGS], [
    AC_MSG_CHECKING([for the flags of $MPICC])
    shmcoll_mpi_command=`$MPICC -show 2>&AS_MESSAGE_LOG_FD` ||
        AC_MSG_ERROR(["$MPICC -show" failed. MPICC must name an MPI's C compiler wrapper.])
    MPI_CPPFLAGS=
    MPI_LIBS=
    dnl Intel MPI's wrapper puts its paths in quotes.
    for shmcoll_word in `AS_ECHO(["$shmcoll_mpi_command"]) | tr -d "\\"'"`; do
        AS_CASE([$shmcoll_word],
            [-I* | -D*], [MPI_CPPFLAGS="$MPI_CPPFLAGS $shmcoll_word"],
            [-L/usr/lib* | -l* | -pthread], [MPI_LIBS="$MPI_LIBS $shmcoll_word"],
            [-L*], [MPI_LIBS="$MPI_LIBS $shmcoll_word -Wl,-rpath,${shmcoll_word@%:@-L}"])
    done
    AC_MSG_RESULT([$MPI_CPPFLAGS $MPI_LIBS])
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
    AC_COMPILE_IFELSE(
        [AC_LANG_SOURCE([[#include <mpi.h>
                          _Static_assert(MPI_COMM_WORLD == 0x44000000, "MPICH's handle");]])],
        [MPI_ABI=mpich
         AC_MSG_RESULT([$MPI_ABI])],
        [AC_MSG_RESULT([unknown])
         AC_MSG_ERROR([$MPICC does not have MPICH's ABI, the only one with a back end. Name
another wrapper with MPICC=/path/to/mpicc (Debian: mpicc.mpich, from libmpich-dev).])])

    CPPFLAGS=$shmcoll_saved_CPPFLAGS
    LIBS=$shmcoll_saved_LIBS
])

# Only the launcher that belongs to the wrapper will do: another starts each rank as its own job.
AC_DEFUN([_SHMCOLL_MPI_LAUNCHER], [
    AC_MSG_CHECKING([for the launcher of the MPI])
    AS_IF([test -z "$MPIEXEC"], [
        shmcoll_launcher=`command -v "$MPICC" | sed -n 's|mpicc\(@<:@^/@:>@*\)$|mpiexec\1|p'`
        MPIEXEC=`command -v "$shmcoll_launcher"`
    ])
    AC_MSG_RESULT([${MPIEXEC:-none}])
    AS_IF([test -z "$MPIEXEC"],
        [AC_MSG_WARN([the MPI tests will be skipped; name a launcher with MPIEXEC=...])])
])
