dnl shmcoll's part of MPICH's configure.ac, read once the device has been configured.

AS_IF([test "$device_name" != ch4],
    [AC_MSG_ERROR([shmcoll is part of the ch4 device, not of $device_name. Use --with-device=ch4:ofi.])])
AM_COND_IF([BUILD_CH4_SHM], [],
    [AC_MSG_ERROR([shmcoll needs ch4's posix module, and this build has none, which is the default
for ch4:ucx. Use --with-device=ch4:ofi --with-ch4-shmmods=auto.])])
AS_IF([test "$pac_have_hwloc" != yes],
    [AC_MSG_ERROR([shmcoll needs hwloc. Use --with-hwloc=PREFIX or --with-hwloc=embedded.])])

dnl Only the headers of libatomic_ops are used. util/atomic.h refuses its lock-based emulation.
AC_MSG_CHECKING([for libatomic_ops with native instructions, which shmcoll needs])
PAC_PUSH_FLAG([CPPFLAGS])
CPPFLAGS="$CPPFLAGS -I$srcdir/src/mpid/ch4/shm/posix/shmcoll"
AC_LINK_IFELSE(
    [AC_LANG_PROGRAM([[#include "util/atomic.h"]],
        [[static shmcoll_word word; return shmcoll_compare_and_swap(&word, 0, 1);]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([shmcoll needs the headers of libatomic_ops (Debian: libatomic-ops-dev), and a CPU
with compare-and-swap. Install them, or add their folder to CPPFLAGS; config.log has the details.])])
PAC_POP_FLAG([CPPFLAGS])

AC_SEARCH_LIBS([shm_open], [rt], [], [AC_MSG_ERROR([shmcoll needs shm_open])])
AC_SEARCH_LIBS([fegetmode], [m], [], [AC_MSG_ERROR([shmcoll needs fegetmode])])
