if HAVE_MPI
# The library to preload. It sees no mpi.h, and is linked to neither an MPI nor the engine.
lib_LTLIBRARIES += libshmcoll-mpi.la
libshmcoll_mpi_la_SOURCES = \
	src/preload/bind.h \
	src/preload/collectives.def src/preload/entries.def \
	src/preload/entry.c \
	src/preload/callers.c src/preload/callers.h \
	src/preload/loader.c src/preload/loader.h
libshmcoll_mpi_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
libshmcoll_mpi_la_LIBADD = -ldl
libshmcoll_mpi_la_LDFLAGS = -shared -avoid-version -Wl,--no-undefined

noinst_LTLIBRARIES += libbackend.la
libbackend_la_SOURCES = $(mpi_sources) \
	src/preload/aliases.c \
	src/preload/aside.c src/preload/aside.h \
	src/preload/backend.c src/preload/backend.h \
	src/preload/errors.c \
	src/preload/hook.c src/preload/hook.h \
	src/preload/host.c src/preload/host.h src/preload/host.def \
	src/preload/lifetime.c \
	src/preload/narrow.c src/preload/narrow.h \
	src/preload/registry.c src/preload/registry.h \
	src/preload/requests.c src/preload/requests.h \
	src/preload/session.c src/preload/session.h \
	src/preload/span.c src/preload/span.h src/preload/span_collectives.c \
	src/preload/types.c src/preload/types.h \
	src/preload/world.c src/preload/world.h
libbackend_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
libbackend_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden

# config.h changes when the tree is configured for another MPI.
$(libbackend_la_OBJECTS): config.h

# The back end, named after its ABI. It refers to no symbol of the MPI, which may have been loaded
# privately, and it finds the engine in the directory above its own.
backenddir = $(libdir)/shmcoll
backend_LTLIBRARIES =
backend_libadd = libbackend.la libshmcoll.la -ldl -lm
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
