engine_sources += src/shm/attach.c src/shm/attach.h src/shm/cpus.c src/shm/cpus.h \
	src/shm/ledger.c src/shm/ledger.h src/shm/meeting.c src/shm/meeting.h \
	src/shm/names.c src/shm/names.h src/shm/process.c src/shm/process.h \
	src/shm/quota.c src/shm/quota.h src/shm/region.c src/shm/region.h \
	src/shm/segment.c src/shm/segment.h

unit_tests += test/unit/test_cpus test/unit/test_node test/unit/test_segment
noinst_HEADERS += test/unit/private_shm.h
