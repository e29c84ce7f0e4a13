# Compiled only inside MPICH, where maint/mpich-graft puts them.
ch4_sources = \
	src/ch4/call.h src/ch4/collectives.c src/ch4/offer.h src/ch4/operations.def src/ch4/shapes.h \
	src/ch4/comm.c src/ch4/comm.h \
	src/ch4/cvars.c src/ch4/cvars.h \
	src/ch4/hooks.h \
	src/ch4/lock.c src/ch4/lock.h \
	src/ch4/progress.c src/ch4/progress.h \
	src/ch4/requests.c \
	src/ch4/types.c \
	src/ch4/versions.h

EXTRA_DIST += $(ch4_sources) src/ch4/mpich.m4 src/ch4/mpich.mk \
	test/mpich/cvar_cases.py test/mpich/cvars.c test/mpich/graft_cases.py \
	test/mpich/testlist_cases.py test/mpich/yield.c
