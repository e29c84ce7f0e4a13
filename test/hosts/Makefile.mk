# maint/suites/hosts runs these.
EXTRA_DIST += test/hosts/agent test/hosts/two-hosts test/hosts/two_hosts_cases.py \
	test/hosts/comparison.py test/hosts/mpi4py_ranks.py test/hosts/outside_cases.py \
	test/hosts/host_settings.py test/hosts/testlist.py
