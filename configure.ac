AC_PREREQ([2.69])
AC_INIT([shmcoll], [0.2.0])
AC_CONFIG_SRCDIR([include/shmcoll.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
dnl No source includes this header, because the engine is also compiled inside MPICH. It only
dnl keeps the results of the checks off the compiler's command line.
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

dnl Libtool's current:revision:age for libshmcoll. A release raises revision. One that adds to
dnl shmcoll.h instead raises current and age, and lists the new names under a new version in
dnl src/libshmcoll.map. One that changes or removes something raises current and zeroes age.
AC_SUBST([SHMCOLL_SO_VERSION], [1:0:1])

AC_CANONICAL_HOST
AS_CASE([$host_os], [linux*], [], [AC_MSG_ERROR([shmcoll runs on Linux only, not on $host_os])])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])

SHMCOLL_CHECK_COMPILER
SHMCOLL_CHECK_LIBRARIES
SHMCOLL_CHECK_ATOMICS
SHMCOLL_CHECK_MPI

AC_CONFIG_FILES([Makefile packaging/shmcoll.pc])
AC_OUTPUT

AC_MSG_NOTICE([

  prefix:      $prefix
  MPI:         $shmcoll_mpi_summary
  unit tests:  $shmcoll_cmocka_summary
])
