bin_PROGRAMS = shmcoll
shmcoll_SOURCES = src/tools/cli/bench.c src/tools/cli/bench_output.c \
	src/tools/cli/child.c src/tools/cli/cli.h src/tools/cli/command.c \
	src/tools/cli/compare.c src/tools/cli/compare_output.c src/tools/cli/info.c \
	src/tools/cli/noise.c src/tools/cli/noise.h src/tools/cli/plot.c \
	src/tools/cli/job.c src/tools/cli/machine.c src/tools/cli/main.c src/tools/cli/run.c \
	src/tools/cli/save.c src/tools/cli/timed.h src/tools/cli/tree.c src/tools/cli/trial.c \
	src/tools/cli/trial.h src/tools/cli/tune.c src/tools/cli/tune_file.c
shmcoll_CPPFLAGS = $(AM_CPPFLAGS) $(cli_defines)
shmcoll_LDADD = libengine.la

from_bindir = realpath --canonicalize-missing --no-symlinks --relative-to='$(bindir)'
cli_defines = -DCLI_MPI_ABI='"$(MPI_ABI)"' -DCLI_MPIEXEC='"$(MPIEXEC)"' \
	-DCLI_BINDIR='"$(bindir)"' -DCLI_LIBDIR='"$(libdir)"' -DCLI_PKGLIBEXECDIR='"$(pkglibexecdir)"' \
	-DCLI_LIBDIR_FROM_BINDIR=\""`$(from_bindir) '$(libdir)'`"\" \
	-DCLI_PKGLIBEXECDIR_FROM_BINDIR=\""`$(from_bindir) '$(pkglibexecdir)'`"\"
$(shmcoll_OBJECTS): config.status

if HAVE_MPI
timing_cppflags = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
timing_sources = src/tools/cli/timing.c src/tools/cli/timing.h

noinst_PROGRAMS += src/tools/cli/bench_job src/tools/cli/tune_job
src_tools_cli_bench_job_SOURCES = src/tools/cli/bench_job.c $(timing_sources)
src_tools_cli_bench_job_CPPFLAGS = $(timing_cppflags)
src_tools_cli_bench_job_LDADD = $(MPI_LIBS)
src_tools_cli_tune_job_SOURCES = src/tools/cli/tune_job.c src/tools/cli/trial.c $(timing_sources)
src_tools_cli_tune_job_CPPFLAGS = $(timing_cppflags)
src_tools_cli_tune_job_LDADD = libengine.la $(MPI_LIBS)

# config.h changes when the tree is configured for another MPI.
$(src_tools_cli_bench_job_OBJECTS) $(src_tools_cli_tune_job_OBJECTS): config.h

# Named after its ABI, like the back end, so that each MPI installed into a prefix keeps its own.
pkglibexec_SCRIPTS = src/tools/cli/bench-$(MPI_ABI) src/tools/cli/tune-$(MPI_ABI)
CLEANFILES += $(pkglibexec_SCRIPTS)
src/tools/cli/bench-$(MPI_ABI): src/tools/cli/bench_job$(EXEEXT)
	$(AM_V_GEN)cp -f src/tools/cli/bench_job$(EXEEXT) $@
src/tools/cli/tune-$(MPI_ABI): src/tools/cli/tune_job$(EXEEXT)
	$(AM_V_GEN)cp -f src/tools/cli/tune_job$(EXEEXT) $@
endif

# The engine once more, with its accesses to shared memory counted. Only "shmcoll explain" and a
# test link it.
noinst_LTLIBRARIES += libcounting.la
libcounting_la_SOURCES = $(engine_sources) src/tools/sim/crossings.c src/tools/sim/meter.c src/tools/sim/simulation.c \
	src/tools/sim/simulation.h
libcounting_la_CPPFLAGS = $(AM_CPPFLAGS) -DSHMCOLL_COUNTING
libcounting_la_LIBADD = $(HWLOC_LIBS)

pkglibexec_PROGRAMS = src/tools/cli/explain
src_tools_cli_explain_SOURCES = src/tools/cli/command.c src/tools/cli/explain.c src/tools/cli/machine.c
src_tools_cli_explain_LDADD = libcounting.la
EXTRA_shmcoll_DEPENDENCIES = $(pkglibexec_PROGRAMS)

noinst_PROGRAMS += src/tools/reference
src_tools_reference_LDADD = libengine.la
