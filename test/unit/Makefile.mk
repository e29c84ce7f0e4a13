# The tests that run whole teams, with threads as ranks.
team_tests = test/unit/test_machines test/unit/test_sequences test/unit/test_team
unit_tests += $(team_tests)

if HAVE_CMOCKA
check_LTLIBRARIES += test/unit/libthreads.la
endif
test_unit_libthreads_la_SOURCES = test/unit/buffers.c test/unit/buffers.h \
	test/unit/folds.c test/unit/folds.h test/unit/mappings.c test/unit/mappings.h \
	test/unit/sequence.c test/unit/sequence.h test/unit/threads.c test/unit/threads.h \
	test/unit/trials.c test/unit/trials.h

team_ldadd = test/unit/libthreads.la $(LDADD)
team_ldflags = -Wl,--wrap=mmap,--wrap=munmap,--wrap=shmcoll_cpus_usable

test_unit_test_machines_LDADD = $(team_ldadd)
test_unit_test_machines_LDFLAGS = $(team_ldflags)
test_unit_test_sequences_LDADD = $(team_ldadd)
test_unit_test_sequences_LDFLAGS = $(team_ldflags)
test_unit_test_team_LDADD = $(team_ldadd)
test_unit_test_team_LDFLAGS = $(team_ldflags)
