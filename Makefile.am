ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/include -I$(top_srcdir)/src $(HWLOC_CFLAGS) \
	$(CMOCKA_CFLAGS) -DSHMCOLL_SYSCONFDIR='"$(sysconfdir)"'
AM_CFLAGS = $(SHMCOLL_CFLAGS) -pthread

# maint/lint gives these to clang-tidy, for every file.
lint_flags = -std=c11 -I$(abs_builddir) $(AM_CPPFLAGS) $(MPI_CPPFLAGS) $(cli_defines)

# Each folder's Makefile.mk adds to these.
noinst_PROGRAMS =
unit_tests =
lib_LTLIBRARIES = libshmcoll.la
noinst_LTLIBRARIES = libengine.la
noinst_HEADERS =
check_LTLIBRARIES =
check_PROGRAMS =
TESTS =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md LICENSE .ci .clang-format .clang-tidy doc maint src/libshmcoll.map test/apps \
	test/install

include src/Makefile.mk
include src/mpi/Makefile.mk
include src/tools/Makefile.mk
include test/cli/Makefile.mk
include test/perf/Makefile.mk
include test/unit/Makefile.mk
include test/Makefile.mk
include test/fortran/Makefile.mk
include test/preload/Makefile.mk
include test/hosts/Makefile.mk
include examples/Makefile.mk
include doc/Makefile.mk
include doc/man3/Makefile.mk
include packaging/Makefile.mk

# The engine with its internal names visible, for the tools.
libengine_la_SOURCES = $(engine_sources)
libengine_la_LIBADD = $(HWLOC_LIBS)

# It has the prefix in it, which a new configure may change.
site_file_object = src/config/site_file.lo
$(site_file_object): Makefile

# The same with its assertions on, for the unit tests.
check_LTLIBRARIES += libasserting.la
libasserting_la_SOURCES = $(engine_sources)
libasserting_la_CPPFLAGS = $(AM_CPPFLAGS) -DSHMCOLL_ASSERTIONS
libasserting_la_LIBADD = $(HWLOC_LIBS)

# The objects of libengine, showing only what shmcoll.h declares.
libshmcoll_la_SOURCES =
libshmcoll_la_LIBADD = libengine.la
libshmcoll_la_LDFLAGS = -version-info $(SHMCOLL_SO_VERSION) -Wl,--no-undefined \
	-Wl,--version-script=$(srcdir)/src/libshmcoll.map -Wl,-Bsymbolic-functions
EXTRA_libshmcoll_la_DEPENDENCIES = src/libshmcoll.map

include_HEADERS = include/shmcoll.h

# Another MPI's back end may still be in these folders.
uninstall-hook:
	for folder in '$(libdir)/shmcoll' '$(pkglibexecdir)' '$(docdir)' '$(cmakedir)' \
	    '$(moduledir)' '$(preload_moduledir)'; do \
	    rmdir '$(DESTDIR)'"$$folder" 2>/dev/null || true; \
	done

dist-hook:
	find '$(distdir)' -name __pycache__ -prune -exec rm -rf {} +

# A build for another MPI is checked with that MPI.
AM_DISTCHECK_CONFIGURE_FLAGS = MPICC='$(MPICC)' MPIEXEC='$(MPIEXEC)'
