dist_man3_MANS = doc/man3/libshmcoll.3 doc/man3/shmcoll_board_create.3 doc/man3/shmcoll_run.3 \
	doc/man3/shmcoll_signal.3 doc/man3/shmcoll_start.3 doc/man3/shmcoll_team_join.3 \
	doc/man3/shmcoll_alloc.3 doc/man3/shmcoll_team_open.3

# Prints "page alias" for every name but the first in a page's NAME section.
api_aliases = $(AWK) -F '[, ]+' '/^\.SH/ { named = $$2 == "NAME"; page = ""; next } \
	named { for (i = 1; i <= NF && $$i ~ /shmcoll/; i++) \
	            if (page) print page, $$i; else page = $$i; \
	        if (/\\-/) named = 0 }' $(srcdir)/doc/man3/*.3

install-data-hook:
	$(api_aliases) | while read page alias; do \
	    echo ".so man3/$$page.3" >'$(DESTDIR)$(man3dir)'/$$alias.3 && \
	    chmod 644 '$(DESTDIR)$(man3dir)'/$$alias.3 || exit; \
	done

.PHONY: uninstall-aliases
uninstall-local: uninstall-aliases
uninstall-aliases:
	$(api_aliases) | while read page alias; do rm -f '$(DESTDIR)$(man3dir)'/$$alias.3; done

TESTS += test/man_pages.sh
EXTRA_DIST += test/man_pages.sh
