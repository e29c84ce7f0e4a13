engine_sources += src/base/agree.c src/base/atomic.h src/base/clock.h src/base/compiler.h \
	src/base/complaint.c src/base/complaint.h src/base/error.c src/base/error.h \
	src/base/exchange.c src/base/exchange.h src/base/rows.c src/base/rows.h \
	src/base/settings.c src/base/settings.def src/base/settings.h src/base/text.c src/base/text.h
engine_sources += src/base/table.c src/base/table.h src/base/tuning.c src/base/tuning.h \
	src/base/tuning_agree.h

noinst_PROGRAMS = src/base/print_reference
src_base_print_reference_LDADD = libengine.la

unit_tests += test/unit/test_settings test/unit/test_tuning
noinst_HEADERS += test/unit/processes.h test/unit/scratch_file.h

# Replaces the table at the end of the page with the one that settings.def gives.
.PHONY: update-settings-doc
update-settings-doc: src/base/print_reference$(EXEEXT)
	sed '/^| Variable | MPICH/,$$d' $(srcdir)/doc/settings.md >settings.tmp
	src/base/print_reference$(EXEEXT) >>settings.tmp
	mv settings.tmp $(srcdir)/doc/settings.md
