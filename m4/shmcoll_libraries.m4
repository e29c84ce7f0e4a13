# SHMCOLL_CHECK_LIBRARIES
# Finds hwloc and the parts of libc that glibc before 2.34 kept apart. cmocka is optional.
AC_DEFUN([SHMCOLL_CHECK_LIBRARIES], [
    m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([install pkg-config, then run autoreconf again])])
    PKG_PROG_PKG_CONFIG
    PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.0], [],
        [AC_MSG_ERROR([hwloc 2 was not found. Install it (Debian: libhwloc-dev), or add the folder
that holds hwloc.pc to PKG_CONFIG_PATH.])])

    AC_SEARCH_LIBS([shm_open], [rt], [], [AC_MSG_ERROR([the C library has no shm_open])])
    AC_SEARCH_LIBS([fegetmode], [m], [], [AC_MSG_ERROR([the C library has no fegetmode])])
    AC_SEARCH_LIBS([dlopen], [dl], [], [AC_MSG_ERROR([the C library has no dlopen])])

    PKG_CHECK_MODULES([CMOCKA], [cmocka],
        [shmcoll_cmocka_summary=yes],
        [shmcoll_cmocka_summary="no, cmocka was not found (Debian: libcmocka-dev)"])
    AM_CONDITIONAL([HAVE_CMOCKA], [test "$shmcoll_cmocka_summary" = yes])
])

# SHMCOLL_CHECK_ATOMICS
# Only the headers of libatomic_ops are used. The probe is linked without its library, which is
# where emulated operations would come from.
AC_DEFUN([SHMCOLL_CHECK_ATOMICS], [
    AC_CHECK_HEADER([atomic_ops.h], [],
        [AC_MSG_ERROR([atomic_ops.h was not found. Install libatomic_ops (Debian:
libatomic-ops-dev), or add its include folder to CPPFLAGS.])])

    AC_MSG_CHECKING([whether libatomic_ops uses native instructions])
    shmcoll_saved_CPPFLAGS=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS -std=c11 -D_GNU_SOURCE -I$srcdir/src"
    AC_LINK_IFELSE(
        [AC_LANG_PROGRAM([[#include "util/atomic.h"]],
            [[static shmcoll_word word;
              shmcoll_store_release(&word, shmcoll_fetch_add(&word, 1));
              return shmcoll_compare_and_swap(&word, shmcoll_load_acquire(&word), 1);]])],
        [AC_MSG_RESULT([yes])],
        [AC_MSG_RESULT([no])
         AC_MSG_ERROR([libatomic_ops would emulate atomics with locks, which processes cannot
share. Choose a compiler or CPU target that has compare-and-swap; config.log has the details.])])
    CPPFLAGS=$shmcoll_saved_CPPFLAGS
])
