engine_sources += \
    src/coll/bulk.c \
    src/coll/bulk.h \
    src/coll/call.c \
    src/coll/call.h \
    src/coll/collectives.c \
    src/coll/exchange.c \
    src/coll/exchange.h \
    src/coll/notice.c \
    src/coll/notice.h \
    src/coll/release_gather.c \
    src/coll/release_gather.h \
    src/coll/routes.c \
    src/coll/routes.h \
    src/coll/scratch.h \
    src/coll/select.c \
    src/coll/select.h \
    src/coll/setup.c \
    src/coll/sliced.c \
    src/coll/sliced.h \
    src/coll/stream.c \
    src/coll/stream.h \
    src/coll/team.c \
    src/coll/team.h
