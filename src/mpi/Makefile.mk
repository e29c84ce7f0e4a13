# Each front end compiles these against its own mpi.h.
mpi_sources = \
	src/mpi/arguments.h src/mpi/collectives.c src/mpi/collectives.h src/mpi/comm.c \
	src/mpi/comm.h src/mpi/datatype.c src/mpi/datatype.h src/mpi/element.c src/mpi/fold.c \
	src/mpi/front.h src/mpi/heap/heap.h src/mpi/memory.c \
	src/mpi/plan.c src/mpi/plan.h src/mpi/profile.c src/mpi/profile.h \
	src/mpi/profile_merge.c src/mpi/progress_thread.c \
	src/mpi/reduction.c src/mpi/report.c src/mpi/report.h src/mpi/report_json.c \
	src/mpi/report_text.c \
	src/mpi/requests.c src/mpi/setup.c src/mpi/topology.c src/mpi/typemap.c src/mpi/typemap.h \
	src/mpi/typemap_copy.c src/mpi/types.def

if HAVE_MPI
# The library to preload. It sees no mpi.h, and is linked to neither an MPI nor the engine.
lib_LTLIBRARIES += libshmcoll-mpi.la
libshmcoll_mpi_la_SOURCES = src/mpi/preload/bind.h src/mpi/preload/entries.def \
	src/mpi/preload/entry.c src/mpi/preload/loader.c
libshmcoll_mpi_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
libshmcoll_mpi_la_LIBADD = -ldl
libshmcoll_mpi_la_LDFLAGS = -shared -avoid-version -Wl,--no-undefined

# For SHMCOLL_HEAP. With builtins, the compiler could turn a malloc and a memset into our calloc.
lib_LTLIBRARIES += libshmcoll-heap.la
libshmcoll_heap_la_SOURCES = src/mpi/heap/heap.c src/mpi/heap/heap.h
libshmcoll_heap_la_CFLAGS = $(AM_CFLAGS) -fno-builtin
libshmcoll_heap_la_LIBADD = -ldl
libshmcoll_heap_la_LDFLAGS = -shared -avoid-version -Wl,--no-undefined,-z,initfirst

noinst_LTLIBRARIES += libbackend.la
libbackend_la_SOURCES = $(mpi_sources) \
	src/mpi/preload/backend.c src/mpi/preload/backend.h src/mpi/preload/errors.c \
	src/mpi/preload/hook.c src/mpi/preload/host.c src/mpi/preload/host.def \
	src/mpi/preload/large_count.c src/mpi/preload/lifetime.c src/mpi/preload/lineage.c \
	src/mpi/preload/multi_node.c \
	src/mpi/preload/multi_node_collectives.c src/mpi/preload/registry.c \
	src/mpi/preload/requests.c src/mpi/preload/self_comm.c src/mpi/preload/types.c \
	src/mpi/preload/topology.c src/mpi/preload/world.c
libbackend_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
libbackend_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden

# config.h changes when the tree is configured for another MPI.
$(libbackend_la_OBJECTS): config.h

# The back end, named after its ABI. It refers to no symbol of the MPI, which may have been loaded
# privately, and it finds the engine in the directory above its own.
backenddir = $(libdir)/shmcoll
backend_LTLIBRARIES =
backend_libadd = libbackend.la libshmcoll.la -ldl
backend_ldflags = -module -shared -avoid-version -Wl,--no-undefined -Wl,-rpath,'$$ORIGIN/..'

if ABI_MPICH
backend_LTLIBRARIES += mpich.la
mpich_la_SOURCES =
mpich_la_LIBADD = $(backend_libadd)
mpich_la_LDFLAGS = $(backend_ldflags)
endif

if ABI_OPENMPI
backend_LTLIBRARIES += openmpi.la
openmpi_la_SOURCES =
openmpi_la_LIBADD = $(backend_libadd)
openmpi_la_LDFLAGS = $(backend_ldflags)
endif

if ABI_STANDARD
backend_LTLIBRARIES += standard.la
standard_la_SOURCES =
standard_la_LIBADD = $(backend_libadd)
standard_la_LDFLAGS = $(backend_ldflags)
endif

# Installing the back end relinks it to the installed engine. Naming the target through a variable
# adds to Automake's rule instead of replacing it.
install_backend = install-backendLTLIBRARIES
$(install_backend): install-libLTLIBRARIES
endif

# Compiled only inside MPICH, where maint/mpich-graft puts them.
ch4_sources = \
	src/mpi/ch4/collectives.c src/mpi/ch4/comm.c src/mpi/ch4/cvars.c src/mpi/ch4/glue.h \
	src/mpi/ch4/hooks.h src/mpi/ch4/offer.h src/mpi/ch4/progress.c src/mpi/ch4/types.c \
	src/mpi/ch4/versions.h

EXTRA_DIST += $(ch4_sources) src/mpi/ch4/mpich.m4 src/mpi/ch4/mpich.mk \
	test/mpich/cvar_cases.py test/mpich/cvars.c test/mpich/graft_cases.py \
	test/mpich/testlist_cases.py test/mpich/yield.c
