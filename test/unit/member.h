/* A rank of a team under test, whether it is a thread or a process. */
#ifndef SHMCOLL_TEST_MEMBER_H
#define SHMCOLL_TEST_MEMBER_H

#include "shmcoll.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

typedef struct member member;
typedef struct team_plan team_plan;

struct member {
    const team_plan *plan; /* of a thread's run */
    int rank, size;
    int cpu;
    bool plain_buffers; /* its trials have no layout, no list of equal blocks, and are not in place
                         */
    shmcoll_host host;
    shmcoll_team *team;
    member *everyone;          /* by rank */
    char run[400], doing[160]; /* printed with a failure */
};

/* The member that a failure on this thread names. */
extern _Thread_local const member *this_member;

/* For ranks, where cmocka's assertions cannot be used. */
#define REQUIRE(condition) \
    ((condition) ? (void) 0 : fail_rank(__FILE__, __LINE__, "%s does not hold", #condition))
#define FAIL_RANK(...) fail_rank(__FILE__, __LINE__, __VA_ARGS__)
_Noreturn void fail_rank(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A NULL algorithm stands for all of the operation's. */
uint64_t calls_of(const shmcoll_team *team, const char *operation, const char *algorithm);

/* Mixes bits, so that consecutive inputs give unrelated outputs. */
uint32_t scramble(uint32_t value);

/* The next number below `bound` from a seeded series. */
uint32_t draw(uint32_t *state, uint32_t bound);

/* `usual`, or TEST_MOST_RANKS if that is less. */
int capped_ranks(int usual);

/* TEST_SEED, or 1. */
uint32_t test_seed(void);

/* `usual` times TEST_EFFORT percent, and at least 1. */
int with_effort(int usual);

/* Only a sanitizer's runtime defines it. NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*) */
__attribute__((weak)) void __sanitizer_print_stack_trace(void);

static inline bool is_sanitized(void)
{
    return __sanitizer_print_stack_trace != NULL;
}

#endif
