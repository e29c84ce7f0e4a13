bin_PROGRAMS = shmcoll
shmcoll_SOURCES = \
	src/cli/bench.c src/cli/bench.h src/cli/bench_launch.c src/cli/bench_output.c \
	src/cli/child.c src/cli/child.h \
	src/cli/command.c src/cli/command.h \
	src/cli/explain.c src/cli/explain.h \
	src/cli/home.c src/cli/home.h \
	src/cli/info.c \
	src/cli/job.c src/cli/job.h \
	src/cli/launch.c src/cli/launch.h \
	src/cli/machine.c src/cli/machine.h \
	src/cli/main.c \
	src/cli/run.c \
	src/cli/save.c src/cli/save.h \
	src/cli/tree.c \
	src/cli/timed.h
contest_sources = src/cli/contest.c src/cli/contest.h
shmcoll_SOURCES += src/cli/tune.c src/cli/tune.h src/cli/tune_file.c $(contest_sources)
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
timing_sources = src/cli/timed.h src/cli/timing.c src/cli/timing.h

noinst_PROGRAMS += src/cli/bench_job
src_cli_bench_job_SOURCES = src/cli/bench_job.c src/cli/ranks.c src/cli/ranks.h $(timing_sources)
src_cli_bench_job_CPPFLAGS = $(timing_cppflags)
src_cli_bench_job_LDADD = $(MPI_LIBS)

noinst_PROGRAMS += src/cli/tune_job
src_cli_tune_job_SOURCES = src/cli/tune_job.c src/cli/ranks.c src/cli/ranks.h $(contest_sources) \
	$(timing_sources)
src_cli_tune_job_CPPFLAGS = $(timing_cppflags) -I$(top_srcdir)/include
src_cli_tune_job_LDADD = libengine.la $(MPI_LIBS)

# Named after its ABI, like the back end, so that each MPI installed into a prefix keeps its own.
pkglibexec_SCRIPTS = src/cli/bench-$(MPI_ABI) src/cli/tune-$(MPI_ABI)
CLEANFILES += $(pkglibexec_SCRIPTS)
src/cli/bench-$(MPI_ABI): src/cli/bench_job$(EXEEXT)
	$(AM_V_GEN)cp -f src/cli/bench_job$(EXEEXT) $@
src/cli/tune-$(MPI_ABI): src/cli/tune_job$(EXEEXT)
	$(AM_V_GEN)cp -f src/cli/tune_job$(EXEEXT) $@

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
$(src_cli_bench_job_OBJECTS) $(src_cli_tune_job_OBJECTS) $(test_perf_colltime_OBJECTS) \
	$(test_perf_single_copy_OBJECTS) $(test_perf_floor_OBJECTS) \
	$(test_perf_primitives_OBJECTS): config.h

TESTS += test/cli/command.py test/cli/tune.py
endif

EXTRA_DIST += test/cli/command.py test/cli/tune.py
