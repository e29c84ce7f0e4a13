#include "member.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

_Thread_local const member *this_member;

uint32_t scramble(uint32_t value)
{
    for (int round = 0; round < 3; round++)
        value = (value ^ value >> 15) * 0x9e3779b1U + 1;
    return value ^ value >> 16;
}

uint32_t draw(uint32_t *state, uint32_t bound)
{
    *state += 0x9e3779b1U;
    return scramble(*state) % bound;
}

static uint32_t seed = 1, effort = 100, most_ranks = INT32_MAX;

static void read_variable(const char *name, uint32_t *value)
{
    const char *text = getenv(name);
    if (!text)
        return;
    char *end;
    *value = (uint32_t) strtoul(text, &end, 10);
    if (end == text || *end)
        FAIL_RANK("%s must be a number, not \"%s\"", name, text);
}

/* Early, because a run's process has no environment. */
__attribute__((constructor)) static void read_variables(void)
{
    read_variable("TEST_SEED", &seed);
    read_variable("TEST_EFFORT", &effort);
    read_variable("TEST_MOST_RANKS", &most_ranks);
}

int capped_ranks(int usual)
{
    return (uint32_t) usual < most_ranks ? usual : (int) most_ranks;
}

uint32_t test_seed(void)
{
    return seed;
}

int with_effort(int usual)
{
    return (int) (((int64_t) usual * effort - 1) / 100) + 1;
}

void fail_rank(const char *file, int line, const char *format, ...)
{
    flockfile(stderr);
    if (this_member)
        fprintf(stderr, "seed %u, %s\nrank %d of %d %s\n", seed, this_member->run,
                this_member->rank, this_member->size, this_member->doing);
    fprintf(stderr, "%s:%d: ", file, line);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _exit(1);
}

uint64_t calls_of(const shmcoll_team *team, const char *operation, const char *algorithm)
{
    uint64_t calls = 0;
    shmcoll_tally tally;
    for (size_t i = 0; shmcoll_team_tally(team, i, &tally); i++)
        if (strcmp(tally.operation, operation) == 0 &&
            (!algorithm || strcmp(tally.algorithm, algorithm) == 0))
            calls += tally.calls;
    return calls;
}
