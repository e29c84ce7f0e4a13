if HAVE_MPI
# The library to preload. It sees no mpi.h, and is linked to neither an MPI nor the engine.
lib_LTLIBRARIES += libshmcoll-mpi.la
libshmcoll_mpi_la_SOURCES = \
	src/preload/bind.h \
	src/preload/entries.def \
	src/preload/entry.c \
	src/preload/loader.c src/preload/loader.h
libshmcoll_mpi_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
libshmcoll_mpi_la_LIBADD = -ldl
libshmcoll_mpi_la_LDFLAGS = -shared -avoid-version -Wl,--no-undefined

# The back end, named after its ABI. Its MPI symbols stay undefined until it is loaded,
# and it finds the engine in the directory above its own.
backenddir = $(libdir)/shmcoll
backend_LTLIBRARIES = mpich.la

backend_sources = $(mpi_sources) \
	src/preload/aside.c src/preload/aside.h \
	src/preload/backend.c src/preload/backend.h \
	src/preload/errors.c \
	src/preload/lifetime.c \
	src/preload/registry.c src/preload/registry.h \
	src/preload/types.c src/preload/types.h \
	src/preload/world.c src/preload/world.h

mpich_la_SOURCES = $(backend_sources)
mpich_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
mpich_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
mpich_la_LIBADD = libshmcoll.la
mpich_la_LDFLAGS = -module -shared -avoid-version -Wl,-rpath,'$$ORIGIN/..'

# Installing the back end relinks it to the installed engine. Naming the target through a variable
# adds to Automake's rule instead of replacing it.
install_backend = install-backendLTLIBRARIES
$(install_backend): install-libLTLIBRARIES
endif
