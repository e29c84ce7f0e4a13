# The engine once more, with its accesses to shared memory counted. Only "shmcoll explain" and a
# test link it.
noinst_LTLIBRARIES += libcounting.la
libcounting_la_SOURCES = $(engine_sources) src/count/meter.c src/count/meter.h \
	src/count/rehearsal.c src/count/rehearsal.h
libcounting_la_CPPFLAGS = $(AM_CPPFLAGS) -DSHMCOLL_COUNTING
libcounting_la_LIBADD = $(HWLOC_LIBS)

pkglibexec_PROGRAMS = src/cli/explain
src_cli_explain_SOURCES = src/cli/command.c src/cli/explain_job.c src/cli/machine.c
src_cli_explain_LDADD = libcounting.la
EXTRA_shmcoll_DEPENDENCIES = $(pkglibexec_PROGRAMS)

unit_tests += test/unit/test_counts
test_unit_test_counts_LDADD = libcounting.la $(CMOCKA_LIBS)

TESTS += test/cli/counts.py
EXTRA_DIST += test/cli/counts.py
