engine_sources += \
    src/kernel/combine.c \
    src/kernel/combine.h \
    src/kernel/copy.c \
    src/kernel/copy.h \
    src/kernel/probe.h \
    src/kernel/reduce.c \
    src/kernel/reduce.h \
    src/kernel/reduce_loops.h

unit_tests += test/unit/test_reduce_loops
