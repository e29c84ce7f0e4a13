engine_sources += \
    src/topo/circle.h \
    src/topo/cores.h \
    src/topo/crown.c \
    src/topo/group.h \
    src/topo/hierarchy.c \
    src/topo/hierarchy.h \
    src/topo/lanes.c \
    src/topo/links.h \
    src/topo/place.c \
    src/topo/place.h \
    src/topo/place_hwloc.h \
    src/topo/tree.c \
    src/topo/tree.h \
    src/topo/turns.c \
    src/topo/turns.h

unit_tests += test/unit/test_circle test/unit/test_place test/unit/test_tree
noinst_HEADERS += test/unit/machines.h
