engine_sources += \
    src/kernel/reduce.c \
    src/kernel/reduce.h \
    src/kernel/reduce_loops.h
