/* Runs a whole team with threads as ranks. Each run has a process of its own, so that it starts
 * with default settings, an empty ledger and no machine loaded, and so that a hang can be ended. */
#ifndef SHMCOLL_TEST_THREADS_H
#define SHMCOLL_TEST_THREADS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include "shmcoll.h"

#include <cmocka.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

typedef struct member member;

typedef struct {
    int ranks;
    void (*body)(member *self);
    const void *argument; /* for the body */
    const char *settings; /* such as "BCAST_TREE=kary LIMIT=1M" */
    const char *machine;  /* for HWLOC_SYNTHETIC; each rank is then bound to one of its CPUs */
    uint32_t shuffle;     /* if not 0, seeds the order in which ranks take the CPUs */
    bool roomy;           /* the engine chooses as if each rank had a core */
    bool no_team;         /* the body makes its own */
} team_plan;

struct member {
    const team_plan *plan;
    int rank, size;
    int cpu;
    shmcoll_host host;
    shmcoll_team *team;
    member *everyone; /* by rank */
    char doing[160];  /* printed with a failure */
};

/* Fails the test if a rank fails, hangs or prints, or if shared memory stays charged. */
void run_team(const team_plan *to_run);

/* A test that is one run; the arguments after the body are fields of its plan. */
#define TEAM_TEST(size, function, ...)                            \
    ((struct CMUnitTest){#function, run_planned_team, NULL, NULL, \
                         &(team_plan){size, .body = function, __VA_ARGS__}})
void run_planned_team(void **state);

/* For ranks, where cmocka's assertions cannot be used. */
#define REQUIRE(condition) \
    ((condition) ? (void) 0 : fail_rank(__FILE__, __LINE__, "%s does not hold", #condition))
#define FAIL_RANK(...) fail_rank(__FILE__, __LINE__, __VA_ARGS__)
_Noreturn void fail_rank(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A barrier that does not use the engine. */
void meet_all(member *self);

/* Collective. Fails unless all ranks give the same value. */
void require_same(member *self, uint64_t value);

/* A NULL algorithm stands for all of the operation's. */
uint64_t calls_of(const shmcoll_team *team, const char *operation, const char *algorithm);

/* Mixes bits, so that consecutive inputs give unrelated outputs. */
uint32_t scramble(uint32_t value);

/* The next number below `bound` from a seeded series. */
uint32_t draw(uint32_t *state, uint32_t bound);

/* TEST_SEED, or 1. */
uint32_t test_seed(void);

/* `usual` times TEST_EFFORT percent, and at least 1. */
int with_effort(int usual);

#endif
