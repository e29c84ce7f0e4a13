# A program without an LDADD of its own is a unit test.
LDADD = libengine.la $(CMOCKA_LIBS)
LOG_COMPILER = timeout --verbose --kill-after=10 300

if HAVE_CMOCKA
check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)
endif
