# "make check" builds these benchmarks, but does not run them.
if HAVE_MPI
check_PROGRAMS += test/perf/colltime
test_perf_colltime_SOURCES = test/perf/colltime.c $(timing_sources)
test_perf_colltime_CPPFLAGS = $(timing_cppflags)
test_perf_colltime_LDADD = $(MPI_LIBS)

check_PROGRAMS += test/perf/primitives
test_perf_primitives_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
test_perf_primitives_LDADD = libshmcoll.la $(MPI_LIBS)

check_PROGRAMS += test/perf/setup_cost
test_perf_setup_cost_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
test_perf_setup_cost_LDADD = $(MPI_LIBS)

check_PROGRAMS += test/perf/floor
test_perf_floor_SOURCES = test/perf/floor.c test/perf/rounds.h $(timing_sources)
test_perf_floor_CPPFLAGS = $(timing_cppflags)
test_perf_floor_LDADD = libengine.la $(MPI_LIBS)

# config.h changes when the tree is configured for another MPI.
$(test_perf_colltime_OBJECTS) $(test_perf_floor_OBJECTS) \
	$(test_perf_primitives_OBJECTS): config.h
endif
