unit_tests += test/unit/test_counts test/unit/test_noise test/unit/test_trial
test_unit_test_counts_LDADD = libcounting.la $(CMOCKA_LIBS)
test_unit_test_noise_SOURCES = test/unit/test_noise.c src/tools/cli/noise.c
test_unit_test_trial_SOURCES = test/unit/test_trial.c src/tools/cli/trial.c

TESTS += test/cli/counts.py
if HAVE_MPI
TESTS += test/cli/command.py test/cli/compare_command.py test/cli/tune.py
endif
EXTRA_DIST += test/cli/command.py test/cli/compare_command.py test/cli/counts.py test/cli/tune.py
