bin_PROGRAMS = shmcoll
shmcoll_SOURCES = \
	src/tools/cli/bench.c src/tools/cli/bench.h src/tools/cli/bench_launch.c src/tools/cli/bench_output.c \
	src/tools/cli/child.c src/tools/cli/child.h \
	src/tools/cli/command.c src/tools/cli/command.h \
	src/tools/cli/explain.c src/tools/cli/explain.h \
	src/tools/cli/home.c src/tools/cli/home.h \
	src/tools/cli/info.c \
	src/tools/cli/job.c src/tools/cli/job.h \
	src/tools/cli/launch.c src/tools/cli/launch.h \
	src/tools/cli/machine.c src/tools/cli/machine.h \
	src/tools/cli/main.c \
	src/tools/cli/run.c \
	src/tools/cli/save.c src/tools/cli/save.h \
	src/tools/cli/tree.c \
	src/tools/cli/timed.h
contest_sources = src/tools/cli/contest.c src/tools/cli/contest.h
shmcoll_SOURCES += src/tools/cli/tune.c src/tools/cli/tune.h src/tools/cli/tune_file.c $(contest_sources)
shmcoll_CPPFLAGS = $(AM_CPPFLAGS) $(cli_defines)
shmcoll_LDADD = libengine.la

from_bindir = realpath --canonicalize-missing --no-symlinks --relative-to='$(bindir)'
cli_defines = -DCLI_MPI_ABI='"$(MPI_ABI)"' -DCLI_MPIEXEC='"$(MPIEXEC)"' \
	-DCLI_BINDIR='"$(bindir)"' -DCLI_LIBDIR='"$(libdir)"' -DCLI_PKGLIBEXECDIR='"$(pkglibexecdir)"' \
	-DCLI_LIBDIR_FROM_BINDIR=\""`$(from_bindir) '$(libdir)'`"\" \
	-DCLI_PKGLIBEXECDIR_FROM_BINDIR=\""`$(from_bindir) '$(pkglibexecdir)'`"\"
$(shmcoll_OBJECTS): config.status

unit_tests += test/unit/test_contest
test_unit_test_contest_SOURCES = test/unit/test_contest.c $(contest_sources)

if HAVE_MPI
timing_cppflags = -D_GNU_SOURCE -I$(top_srcdir)/src $(MPI_CPPFLAGS)
timing_sources = src/tools/cli/timed.h src/tools/cli/timing.c src/tools/cli/timing.h

noinst_PROGRAMS += src/tools/cli/bench_job
src_tools_cli_bench_job_SOURCES = src/tools/cli/bench_job.c src/tools/cli/ranks.c src/tools/cli/ranks.h $(timing_sources)
src_tools_cli_bench_job_CPPFLAGS = $(timing_cppflags)
src_tools_cli_bench_job_LDADD = $(MPI_LIBS)

noinst_PROGRAMS += src/tools/cli/tune_job
src_tools_cli_tune_job_SOURCES = src/tools/cli/tune_job.c src/tools/cli/ranks.c src/tools/cli/ranks.h $(contest_sources) \
	$(timing_sources)
src_tools_cli_tune_job_CPPFLAGS = $(timing_cppflags) -I$(top_srcdir)/include
src_tools_cli_tune_job_LDADD = libengine.la $(MPI_LIBS)

# Named after its ABI, like the back end, so that each MPI installed into a prefix keeps its own.
pkglibexec_SCRIPTS = src/tools/cli/bench-$(MPI_ABI) src/tools/cli/tune-$(MPI_ABI)
CLEANFILES += $(pkglibexec_SCRIPTS)
src/tools/cli/bench-$(MPI_ABI): src/tools/cli/bench_job$(EXEEXT)
	$(AM_V_GEN)cp -f src/tools/cli/bench_job$(EXEEXT) $@
src/tools/cli/tune-$(MPI_ABI): src/tools/cli/tune_job$(EXEEXT)
	$(AM_V_GEN)cp -f src/tools/cli/tune_job$(EXEEXT) $@

check_PROGRAMS += test/perf/colltime
test_perf_colltime_SOURCES = test/perf/colltime.c $(timing_sources)
test_perf_colltime_CPPFLAGS = $(timing_cppflags)
test_perf_colltime_LDADD = $(MPI_LIBS)

check_PROGRAMS += test/perf/primitives
test_perf_primitives_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
test_perf_primitives_LDADD = libshmcoll.la $(MPI_LIBS)

check_PROGRAMS += test/perf/setup_cost
test_perf_setup_cost_CPPFLAGS = $(MPI_CPPFLAGS)
test_perf_setup_cost_LDADD = $(MPI_LIBS)

check_PROGRAMS += test/perf/single_copy
test_perf_single_copy_SOURCES = test/perf/single_copy.c test/perf/rounds.h $(timing_sources)
test_perf_single_copy_CPPFLAGS = $(timing_cppflags)
test_perf_single_copy_LDADD = $(MPI_LIBS)

check_PROGRAMS += test/perf/floor
test_perf_floor_SOURCES = test/perf/floor.c test/perf/rounds.h $(timing_sources)
test_perf_floor_CPPFLAGS = $(timing_cppflags) -I$(top_srcdir)/include
test_perf_floor_LDADD = libengine.la $(MPI_LIBS)

# config.h changes when the tree is configured for another MPI.
$(src_tools_cli_bench_job_OBJECTS) $(src_tools_cli_tune_job_OBJECTS) $(test_perf_colltime_OBJECTS) \
	$(test_perf_single_copy_OBJECTS) $(test_perf_floor_OBJECTS) \
	$(test_perf_primitives_OBJECTS): config.h

TESTS += test/cli/command.py test/cli/tune.py
endif

EXTRA_DIST += test/cli/command.py test/cli/tune.py

# The engine once more, with its accesses to shared memory counted. Only "shmcoll explain" and a
# test link it.
noinst_LTLIBRARIES += libcounting.la
libcounting_la_SOURCES = $(engine_sources) src/tools/sim/meter.c src/tools/sim/meter.h \
	src/tools/sim/simulation.c src/tools/sim/simulation.h
libcounting_la_CPPFLAGS = $(AM_CPPFLAGS) -DSHMCOLL_COUNTING
libcounting_la_LIBADD = $(HWLOC_LIBS)

pkglibexec_PROGRAMS = src/tools/cli/explain
src_tools_cli_explain_SOURCES = src/tools/cli/command.c src/tools/cli/explain_job.c src/tools/cli/machine.c
src_tools_cli_explain_LDADD = libcounting.la
EXTRA_shmcoll_DEPENDENCIES = $(pkglibexec_PROGRAMS)

unit_tests += test/unit/test_counts
test_unit_test_counts_LDADD = libcounting.la $(CMOCKA_LIBS)

TESTS += test/cli/counts.py
EXTRA_DIST += test/cli/counts.py

noinst_PROGRAMS += src/tools/reference
src_tools_reference_LDADD = libengine.la
