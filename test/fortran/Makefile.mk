EXTRA_DIST += test/fortran/binding.inc test/fortran/fortran_cases.py test/fortran/collectives.F90 \
	test/fortran/operations.inc

# A rule for a variable adds to the target's rule, where Automake would replace it.
mpi_programs_target = mpi-programs

if HAVE_MPI
TESTS += test/fortran/fortran_cases.py

check_LTLIBRARIES += test/fortran/libin_c.la
test_fortran_libin_c_la_SOURCES = test/fortran/in_c.c
test_fortran_libin_c_la_CPPFLAGS = $(mpi_program_cppflags)

# One program for each binding, named after it.
fortran_programs = $(FORTRAN_BINDINGS:%=test/fortran/%)
fortran_archives = test/fortran/libin_c.la test/mpi/libharness.la
check_DATA = $(fortran_programs)
CLEANFILES += $(fortran_programs)
$(mpi_programs_target): $(fortran_programs)

# mpif.h declares no interfaces, so gfortran objects to buffers of different types.
FORTRAN_TEST_FLAGS = -g -fallow-argument-mismatch -w

test/fortran/mpif_h test/fortran/mpi test/fortran/mpi_f08: test/fortran/collectives.F90 \
		test/fortran/binding.inc test/fortran/operations.inc $(fortran_archives)
	$(AM_V_GEN)$(LIBTOOL) --quiet --tag=CC --mode=link $(FC) $(FORTRAN_TEST_FLAGS) \
		-DBINDING_$(@F) $(MPI_FCFLAGS) -o $@ $(srcdir)/test/fortran/collectives.F90 \
		$(fortran_archives) $(MPI_FCLIBS)
endif
