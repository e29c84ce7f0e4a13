engine_sources += src/shm/attach.c src/shm/cpus.c src/shm/cpus.h src/shm/ledger.c src/shm/ledger.h \
	src/shm/quota.c src/shm/quota.h src/shm/region.c src/shm/region.h \
	src/shm/segment.c src/shm/segment.h
