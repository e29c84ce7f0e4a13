# A program without an LDADD of its own is a unit test.
LDADD = libasserting.la $(CMOCKA_LIBS)
LOG_COMPILER = timeout --verbose --kill-after=10 300

if HAVE_CMOCKA
check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)
endif

TESTS += test/exports.sh
EXTRA_DIST += test/exports.sh test/mpi/cases.py test/mpi/catalog.py test/mpi/driver.py \
	test/mpi/soak.py \
	test/mpi/cases_algorithms.py test/mpi/cases_checking.py test/mpi/cases_extensions.py \
	test/mpi/cases_jobs.py test/mpi/cases_meaning.py \
	test/mpi/cases_buffers.py test/mpi/cases_lifetimes.py test/mpi/cases_report.py \
	test/mpi/cases_memory.py test/mpi/cases_nodes.py test/mpi/cases_requests.py \
	test/mpi/cases_settings.py test/mpi/cases_survival.py test/mpi/cases_tuning.py

# The driver limits the time of each job that it launches.
TEST_EXTENSIONS = .py
PY_LOG_COMPILER = python3 -B
PY_LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh

# Set these on make's command line to test this build under another MPI.
TEST_PROGRAMS_DIR = $(abs_builddir)/test/mpi
TEST_PRELOAD = $(abs_builddir)/.libs/libshmcoll-mpi.so
AM_TESTS_ENVIRONMENT = export MPIEXEC='$(MPIEXEC)' TEST_PROGRAMS_DIR='$(TEST_PROGRAMS_DIR)' \
	TEST_PRELOAD='$(TEST_PRELOAD)';

mpi_programs = test/mpi/arithmetic test/mpi/communicators test/mpi/datatypes test/mpi/errors \
	test/mpi/large test/mpi/lifetimes test/mpi/buffers test/mpi/typemaps \
	test/mpi/memory test/mpi/nodes test/mpi/sequence test/mpi/sessions \
	test/mpi/blocks test/mpi/checking test/mpi/requests test/mpi/survival test/mpi/waiting \
	test/mpi/extensions test/mpi/neighbors test/mpi/times
gpu_stand_ins = test/mpi/libze_loader.la test/mpi/gpu_aware.la

if HAVE_MPI
check_LTLIBRARIES += test/mpi/libharness.la $(gpu_stand_ins)
check_PROGRAMS += $(mpi_programs)
TESTS += test/mpi/cases.py
endif

.PHONY: mpi-programs
mpi-programs: $(mpi_programs) $(gpu_stand_ins)

# These programs see the MPI and nothing of the library.
mpi_program_cppflags = -D_GNU_SOURCE $(MPI_CPPFLAGS)
mpi_program_ldadd = test/mpi/libharness.la $(MPI_LIBS) -ldl -lm

# -rpath makes Libtool build a shared library although it is never installed.
stand_in_ldflags = -module -shared -avoid-version -rpath $(abs_builddir)
test_mpi_libze_loader_la_SOURCES = test/mpi/gpu_runtime.c
test_mpi_libze_loader_la_LDFLAGS = $(stand_in_ldflags)
test_mpi_gpu_aware_la_SOURCES = test/mpi/gpu_runtime.c
test_mpi_gpu_aware_la_CPPFLAGS = -DGPU_AWARE
test_mpi_gpu_aware_la_LDFLAGS = $(stand_in_ldflags)

test_mpi_libharness_la_SOURCES = test/mpi/harness.c test/mpi/harness.h \
	test/mpi/calls.c test/mpi/calls.h test/mpi/kinds.c
test_mpi_libharness_la_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_arithmetic_SOURCES = test/mpi/arithmetic.c test/mpi/types.def
test_mpi_arithmetic_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_arithmetic_LDADD = $(mpi_program_ldadd)
test_mpi_communicators_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_communicators_LDADD = $(mpi_program_ldadd)
test_mpi_datatypes_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_datatypes_LDADD = $(mpi_program_ldadd)
test_mpi_errors_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_errors_LDADD = $(mpi_program_ldadd)
test_mpi_extensions_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_extensions_LDADD = $(mpi_program_ldadd)
test_mpi_large_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_large_LDADD = $(mpi_program_ldadd)
test_mpi_lifetimes_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_lifetimes_LDADD = $(mpi_program_ldadd)
test_mpi_buffers_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_buffers_LDADD = $(mpi_program_ldadd)
test_mpi_typemaps_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_typemaps_LDADD = $(mpi_program_ldadd)
test_mpi_memory_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_memory_LDADD = $(mpi_program_ldadd)
test_mpi_nodes_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_nodes_LDADD = $(mpi_program_ldadd)
test_mpi_sessions_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_sessions_LDADD = $(mpi_program_ldadd)
test_mpi_blocks_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_blocks_LDADD = $(mpi_program_ldadd)
test_mpi_requests_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_requests_LDADD = $(mpi_program_ldadd)
test_mpi_checking_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_checking_LDADD = $(mpi_program_ldadd)
test_mpi_neighbors_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_neighbors_LDADD = $(mpi_program_ldadd)
test_mpi_sequence_SOURCES = test/mpi/sequence.c test/mpi/binding.c
test_mpi_sequence_LDFLAGS = -Wl,--export-dynamic-symbol=sched_getaffinity,--export-dynamic-symbol=sysconf
test_mpi_sequence_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_sequence_LDADD = $(mpi_program_ldadd)
test_mpi_survival_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_survival_LDFLAGS = -Wl,--export-dynamic-symbol=shm_open
test_mpi_survival_LDADD = $(mpi_program_ldadd)
test_mpi_times_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_times_LDADD = $(mpi_program_ldadd)
test_mpi_waiting_CPPFLAGS = $(mpi_program_cppflags)
test_mpi_waiting_LDADD = $(mpi_program_ldadd)
