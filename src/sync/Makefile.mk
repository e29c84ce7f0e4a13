engine_sources += \
    src/sync/batch.h \
    src/sync/cells.c \
    src/sync/cells.h \
    src/sync/channel.c \
    src/sync/channel.h \
    src/sync/counter.h \
    src/sync/lines.c \
    src/sync/lines.h \
    src/sync/receives.h \
    src/sync/ring.c \
    src/sync/ring.h \
    src/sync/signature.h \
    src/sync/slate.h \
    src/sync/slices.c \
    src/sync/slices.h \
    src/sync/step.h \
    src/sync/wait.c \
    src/sync/wait.h

unit_tests += test/unit/test_wait
test_unit_test_wait_LDFLAGS = -Wl,--wrap=sched_yield,--wrap=nanosleep
