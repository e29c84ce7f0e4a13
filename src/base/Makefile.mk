engine_sources += src/base/agree.c src/base/atomic.h src/base/clock.h \
	src/base/complaint.c src/base/complaint.h src/base/error.c src/base/error.h \
	src/base/exchange.c src/base/exchange.h src/base/rows.c src/base/rows.h \
	src/base/settings.c src/base/settings.def src/base/settings.h src/base/text.c src/base/text.h

noinst_PROGRAMS = src/base/print_reference
src_base_print_reference_LDADD = libengine.la
