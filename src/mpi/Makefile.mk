# Each front end compiles these against its own mpi.h.
mpi_sources = \
	src/mpi/call.h \
	src/mpi/collectives.c src/mpi/collectives.h \
	src/mpi/comm.c src/mpi/comm.h \
	src/mpi/counts.h \
	src/mpi/datatype.c src/mpi/datatype.h src/mpi/types.def \
	src/mpi/element.c src/mpi/element.h \
	src/mpi/fold.c src/mpi/fold.h \
	src/mpi/front.h \
	src/mpi/plan.c src/mpi/plan.h \
	src/mpi/progress_thread.c src/mpi/progress_thread.h \
	src/mpi/reduction.c src/mpi/reduction.h \
	src/mpi/report.c src/mpi/report.h \
	src/mpi/requests.c \
	src/mpi/setup.c src/mpi/setup.h \
	src/mpi/staging.c src/mpi/staging.h \
	src/mpi/typemap.c src/mpi/typemap.h
