man_MANS = shmcoll.1 shmcoll.7
CLEANFILES += $(man_MANS) settings.man

# Nothing that was compiled is run here, so that a cross build works.
fill_in = sed -e 's|@VERSION[@]|$(VERSION)|; s|@libdir[@]|$(libdir)|; s|@docdir[@]|$(docdir)|' \
	-e 's|@sysconfdir[@]|$(sysconfdir)|'

shmcoll.1: doc/shmcoll.1.in config.status
	$(AM_V_GEN)$(fill_in) $(srcdir)/doc/shmcoll.1.in >$@

shmcoll.7: doc/shmcoll.7.in settings.man config.status
	$(AM_V_GEN)$(fill_in) -e '/^@SETTINGS[@]/{r settings.man' -e 'd;}' $(srcdir)/doc/shmcoll.7.in >$@

settings.man: doc/settings.awk doc/settings.md
	$(AM_V_GEN)$(AWK) -f $(srcdir)/doc/settings.awk $(srcdir)/doc/settings.md >$@

manual_pages = cd $(srcdir)/doc && for page in *.md *.csv *.svg; do test ! -f $$page || echo $$page; done

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(docdir)'
	for page in `$(manual_pages)`; do \
	    $(INSTALL_DATA) $(srcdir)/doc/$$page '$(DESTDIR)$(docdir)' || exit; \
	done

uninstall-local:
	for page in `$(manual_pages)`; do rm -f '$(DESTDIR)$(docdir)'/$$page; done

.PHONY: update-docs
update-docs: src/tools/reference$(EXEEXT)
	python3 $(srcdir)/maint/tables src/tools/reference$(EXEEXT)

TESTS += test/doc_tables.sh
EXTRA_DIST += test/doc_tables.sh
