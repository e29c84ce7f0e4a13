# SHMCOLL_TRY_CFLAG(FLAG)
# Adds FLAG to SHMCOLL_CFLAGS if the compiler takes it without a warning.
AC_DEFUN([SHMCOLL_TRY_CFLAG], [
    AC_MSG_CHECKING([whether $CC accepts $1])
    shmcoll_saved_CFLAGS=$CFLAGS
    CFLAGS="$CFLAGS -Werror $1"
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([[extern int probe; int probe;]])],
        [AC_MSG_RESULT([yes])
         SHMCOLL_CFLAGS="$SHMCOLL_CFLAGS $1"],
        [AC_MSG_RESULT([no])])
    CFLAGS=$shmcoll_saved_CFLAGS
])

# SHMCOLL_CHECK_COMPILER
# Sets SHMCOLL_CFLAGS, the flags that come before the user's CFLAGS.
AC_DEFUN([SHMCOLL_CHECK_COMPILER], [
    SHMCOLL_CFLAGS=
    SHMCOLL_TRY_CFLAG([-std=c11])
    AS_IF([test -z "$SHMCOLL_CFLAGS"], [AC_MSG_ERROR([a C11 compiler is needed; set CC to one])])
    m4_foreach_w([flag], [-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes],
        [SHMCOLL_TRY_CFLAG(flag)])

    dnl A fused multiply and add would make results depend on the CPU.
    SHMCOLL_TRY_CFLAG([-ffp-contract=off])

    dnl A small collective is short enough for an indirect jump to show in its time.
    SHMCOLL_TRY_CFLAG([-fno-semantic-interposition])
    SHMCOLL_TRY_CFLAG([-fno-plt])
    AC_SUBST([SHMCOLL_CFLAGS])
])
