EXTRA_DIST += test/preload/preload_cases.py test/preload/load.py test/preload/with_mpi4py.py

if HAVE_MPI
TESTS += test/preload/preload_cases.py

test_modules = test/preload/module.la test/preload/profiler.la test/preload/stubs.la \
	test/preload/disguise.la test/preload/unmarked.la
check_LTLIBRARIES += $(test_modules)
$(mpi_programs_target): $(test_modules)

# Without -rpath, Libtool makes an archive of what is not installed.
test_module_ldflags = -module -shared -avoid-version -rpath /nowhere

test_preload_module_la_CPPFLAGS = $(mpi_program_cppflags)
test_preload_module_la_LIBADD = $(mpi_program_ldadd) -ldl
test_preload_module_la_LDFLAGS = $(test_module_ldflags)
test_preload_profiler_la_CPPFLAGS = $(mpi_program_cppflags)
test_preload_profiler_la_LIBADD = $(MPI_LIBS)
test_preload_profiler_la_LDFLAGS = $(test_module_ldflags)
test_preload_stubs_la_LDFLAGS = $(test_module_ldflags)
test_preload_disguise_la_LIBADD = $(MPI_LIBS)
test_preload_disguise_la_LDFLAGS = $(test_module_ldflags)
test_preload_unmarked_la_SOURCES = test/preload/disguise.c
test_preload_unmarked_la_CPPFLAGS = -DWITHOUT_MARK
test_preload_unmarked_la_LIBADD = $(MPI_LIBS)
test_preload_unmarked_la_LDFLAGS = $(test_module_ldflags)
endif
