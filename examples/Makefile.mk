dist_doc_DATA = examples/allreduce.c examples/job_pool.c

TESTS += test/examples.sh
EXTRA_DIST += test/examples.sh
