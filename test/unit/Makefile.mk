unit_tests += test/unit/test_clique test/unit/test_cpus test/unit/test_node test/unit/test_place \
	test/unit/test_reduce_loops test/unit/test_segment test/unit/test_settings test/unit/test_tree \
	test/unit/test_tuning test/unit/test_wait
test_unit_test_wait_LDFLAGS = -Wl,--wrap=sched_yield,--wrap=nanosleep
noinst_HEADERS += test/unit/machines.h test/unit/private_shm.h test/unit/processes.h \
	test/unit/scratch_file.h

# The tests that run whole teams.
unit_tests += test/unit/test_faults test/unit/test_machines test/unit/test_requests \
	test/unit/test_sequences test/unit/test_setup test/unit/test_team

if HAVE_CMOCKA
check_LTLIBRARIES += test/unit/libthreads.la
endif
test_unit_libthreads_la_SOURCES = test/unit/blocks.c test/unit/blocks.h \
	test/unit/buffers.c test/unit/buffers.h \
	test/unit/folds.c test/unit/folds.h test/unit/graphs.c test/unit/graphs.h \
	test/unit/mappings.c test/unit/mappings.h \
	test/unit/member.c test/unit/member.h test/unit/sequence.c test/unit/sequence.h \
	test/unit/threads.c test/unit/threads.h test/unit/trials.c test/unit/trials.h

team_ldadd = test/unit/libthreads.la $(LDADD)
team_ldflags = -Wl,--wrap=mmap,--wrap=munmap,--wrap=shmcoll_cpus_usable

test_unit_test_machines_LDADD = $(team_ldadd)
test_unit_test_machines_LDFLAGS = $(team_ldflags)
test_unit_test_requests_LDADD = $(team_ldadd)
test_unit_test_requests_LDFLAGS = $(team_ldflags)
test_unit_test_sequences_LDADD = $(team_ldadd)
test_unit_test_sequences_LDFLAGS = $(team_ldflags)
test_unit_test_setup_LDADD = $(team_ldadd)
test_unit_test_setup_LDFLAGS = $(team_ldflags)
test_unit_test_team_LDADD = $(team_ldadd)
test_unit_test_team_LDFLAGS = $(team_ldflags)

# These mix threads with processes, which see the real CPUs.
unit_tests += test/unit/test_board test/unit/test_join test/unit/test_watchdog
mixed_ldflags = -Wl,--wrap=mmap,--wrap=munmap
test_unit_test_board_LDADD = $(team_ldadd)
test_unit_test_board_LDFLAGS = $(mixed_ldflags)
test_unit_test_join_LDADD = $(team_ldadd)
test_unit_test_join_LDFLAGS = $(mixed_ldflags)
test_unit_test_watchdog_LDADD = $(team_ldadd)
test_unit_test_watchdog_LDFLAGS = $(mixed_ldflags)

test_unit_test_faults_SOURCES = test/unit/test_faults.c test/unit/faults.c test/unit/faults.h
test_unit_test_faults_LDADD = $(team_ldadd)
test_unit_test_faults_LDFLAGS = \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc \
	-Wl,--wrap=__sched_cpualloc,--wrap=sched_getaffinity,--wrap=getrlimit,--wrap=getrandom \
	-Wl,--wrap=fopen,--wrap=opendir,--wrap=stat,--wrap=fstat,--wrap=fstatvfs \
	-Wl,--wrap=shm_open,--wrap=flock,--wrap=fchmod,--wrap=ftruncate,--wrap=fallocate \
	-Wl,--wrap=open,--wrap=link,--wrap=pread,--wrap=mmap,--wrap=madvise \
	-Wl,--wrap=hwloc_topology_init,--wrap=hwloc_topology_load,--wrap=hwloc_bitmap_alloc

unit_tests += test/unit/test_mismatch test/unit/test_sparse
test_unit_test_sparse_LDADD = $(team_ldadd)
test_unit_test_sparse_LDFLAGS = $(team_ldflags)
test_unit_test_mismatch_LDADD = $(team_ldadd)
test_unit_test_mismatch_LDFLAGS = $(team_ldflags)

unit_tests += test/unit/test_large_pages test/unit/test_pool
test_unit_test_large_pages_LDADD = $(team_ldadd)
test_unit_test_large_pages_LDFLAGS = $(team_ldflags),--wrap=sysconf
test_unit_test_pool_LDADD = $(team_ldadd)
test_unit_test_pool_LDFLAGS = $(team_ldflags)

unit_tests += test/unit/test_arena test/unit/test_direct
test_unit_test_direct_LDADD = $(team_ldadd) -lm
test_unit_test_direct_LDFLAGS = $(team_ldflags),--wrap=clock_gettime
test_unit_test_arena_LDFLAGS = -Wl,--wrap=process_vm_readv,--wrap=process_vm_writev

unit_tests += test/unit/test_tuned
test_unit_test_tuned_LDADD = $(team_ldadd)
test_unit_test_tuned_LDFLAGS = $(team_ldflags)

# These link only with a sanitizer; maint/suites/sanitizers builds them.
EXTRA_PROGRAMS = test/unit/fuzz_settings test/unit/weak_orders
test_unit_fuzz_settings_SOURCES = test/unit/fuzz_settings.c src/config/setting_info.c src/config/settings.c \
	src/config/lines.c src/config/site_file.c src/util/text.c
test_unit_fuzz_settings_CFLAGS = $(AM_CFLAGS) -fsanitize=fuzzer
EXTRA_PROGRAMS += test/unit/fuzz_tuning
test_unit_fuzz_tuning_SOURCES = test/unit/fuzz_tuning.c src/config/setting_info.c src/config/tuning_file.c \
	src/config/lines.c src/util/text.c
test_unit_fuzz_tuning_CFLAGS = $(AM_CFLAGS) -fsanitize=fuzzer
test_unit_weak_orders_LDADD = $(team_ldadd)
test_unit_weak_orders_LDFLAGS = $(team_ldflags),--wrap=__tsan_atomic32_store

# These check the build and the sources, and need no cmocka.
TESTS += test/assertions.sh test/layers.sh

EXTRA_DIST += test/assertions.sh test/layers.sh test/model/pool.pml test/model/ring.pml
