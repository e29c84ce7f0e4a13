## shmcoll's part of MPICH's Makefile.am. maint/mpich-graft appends the two lists of files.

AM_CPPFLAGS += -I$(top_srcdir)/src/mpid/ch4/shm/posix/shmcoll

## These see mpi.h, so they are compiled once for each ABI that MPICH is built with.
mpi_core_sources += $(shmcoll_mpi_sources)

## A fused multiply and add would make results depend on the CPU.
noinst_LTLIBRARIES += libshmcoll_engine.la
pmpi_convenience_libs += libshmcoll_engine.la
libshmcoll_engine_la_SOURCES = $(shmcoll_engine_sources)
libshmcoll_engine_la_CPPFLAGS = -D_GNU_SOURCE= -DSHMCOLL_SYSCONFDIR='"$(sysconfdir)"' \
    -I$(top_srcdir)/src/mpid/ch4/shm/posix/shmcoll
libshmcoll_engine_la_CFLAGS = $(AM_CFLAGS) -ffp-contract=off -pthread
