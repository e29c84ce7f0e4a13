/* Runs a whole team with threads as ranks. Each run has a process of its own, so that it starts
 * with default settings, an empty ledger and no machine loaded, and so that a hang can be ended. */
#ifndef SHMCOLL_TEST_THREADS_H
#define SHMCOLL_TEST_THREADS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include "member.h"

#include <cmocka.h>

struct team_plan {
    int ranks;
    void (*body)(member *self);
    const void *argument; /* for the body */
    const char *settings; /* such as "BCAST_TREE=kary LIMIT=1M" */
    const char *machine;  /* for HWLOC_SYNTHETIC; each rank is then bound to one of its CPUs */
    uint32_t shuffle;     /* if not 0, seeds the order in which ranks take the CPUs */
    bool roomy;           /* the engine chooses as if each rank had a core */
    bool pool;            /* the ranks attach the node and its pool first */
    bool no_team;         /* the body makes its own */
};

/* Fails the test if a rank fails, hangs or prints, or if shared memory stays charged. */
void run_team(const team_plan *to_run);

/* A test that is one run; the arguments after the body are fields of its plan. */
#define TEAM_TEST(size, function, ...)                            \
    ((struct CMUnitTest){#function, run_planned_team, NULL, NULL, \
                         &(team_plan){size, .body = function, __VA_ARGS__}})
void run_planned_team(void **state);

/* A barrier that does not use the engine. */
void meet_all(member *self);

/* Collective. Fails unless all ranks give the same value. */
void require_same(member *self, uint64_t value);

#endif
