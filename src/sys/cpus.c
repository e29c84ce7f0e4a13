/* Counts this process's CPUs, reads CPU masks, and tests whether each rank can have its own CPU. */
#include "sys/cpus.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/error.h"
#include "util/text.h"

enum {
    WORD_BITS = 64,
    USUAL_CPUS = 1024,  /* masks start this wide, so that those of a node are usually alike */
    MOST_CPUS = 1 << 20 /* far beyond any kernel; stops a mistyped list from taking gigabytes */
};

static pthread_once_t counted = PTHREAD_ONCE_INIT;
static shmcoll_quota own_quota;
static int32_t usable;

static void count_cpus(void)
{
    own_quota = shmcoll_quota_read("");
    const long online = sysconf(_SC_NPROCESSORS_ONLN);
    usable = (int32_t) MIN(MAX(online, 1), own_quota.cpus);
}

int32_t shmcoll_cpus_usable(void)
{
    pthread_once(&counted, count_cpus);
    return usable;
}

shmcoll_quota shmcoll_cpus_quota(void)
{
    pthread_once(&counted, count_cpus);
    return own_quota;
}

static bool add_cpu(shmcoll_mask *mask, uint32_t cpu)
{
    if (cpu / WORD_BITS >= mask->words) {
        const uint32_t words = (cpu / USUAL_CPUS + 1) * (USUAL_CPUS / WORD_BITS);
        uint64_t *bits = realloc(mask->bits, words * sizeof *bits);
        if (!bits)
            return false;
        memset(bits + mask->words, 0, (words - mask->words) * sizeof *bits);
        *mask = (shmcoll_mask){bits, words};
    }
    mask->bits[cpu / WORD_BITS] |= UINT64_C(1) << cpu % WORD_BITS;
    return true;
}

/* "3" or "3-5". */
static bool parse_range(shmcoll_strview range, int64_t *first, int64_t *last)
{
    if (!shmcoll_strview_take_number(&range, first))
        return false;
    *last = *first;
    if (range.length > 0 && (shmcoll_strview_split(&range, '-').length > 0 ||
                             !shmcoll_strview_take_number(&range, last)))
        return false;
    return range.length == 0 && *first <= *last && *last < MOST_CPUS;
}

static shmcoll_status read_list(shmcoll_mask *mask, const char *list)
{
    shmcoll_strview rest = shmcoll_strview_trim(list);
    do {
        int64_t first = 0;
        int64_t last = 0;
        if (!parse_range(shmcoll_strview_split(&rest, ','), &first, &last))
            return shmcoll_fail(SHMCOLL_ERR_ARGUMENT,
                                "the host's CPUs, \"%.64s\", are not a list such as 0-3,8", list);
        for (int64_t cpu = first; cpu <= last; cpu++)
            if (!add_cpu(mask, (uint32_t) cpu))
                return SHMCOLL_DECLINED_SYSTEM;
    } while (rest.length > 0);
    return SHMCOLL_OK;
}

static shmcoll_status read_binding(shmcoll_mask *mask)
{
    /* The kernel refuses a set that is narrower than its own. */
    int error = EINVAL;
    for (uint32_t cpus = USUAL_CPUS; error == EINVAL && cpus <= MOST_CPUS; cpus *= 2) {
        const size_t bytes = CPU_ALLOC_SIZE(cpus);
        cpu_set_t *set = CPU_ALLOC(cpus);
        if (!set)
            return SHMCOLL_DECLINED_SYSTEM;
        error = sched_getaffinity(0, bytes, set) == 0 ? 0 : errno;
        for (uint32_t cpu = 0; cpu < cpus && error == 0; cpu++)
            if (CPU_ISSET_S(cpu, bytes, set) && !add_cpu(mask, cpu))
                error = ENOMEM;
        CPU_FREE(set);
    }
    return error == 0 ? SHMCOLL_OK : SHMCOLL_DECLINED_SYSTEM;
}

shmcoll_status shmcoll_mask_read(shmcoll_mask *mask, const char *list)
{
    *mask = (shmcoll_mask){NULL, 0};
    return list ? read_list(mask, list) : read_binding(mask);
}

/* A maximum bipartite matching of ranks to CPUs (Kuhn's algorithm), grown one rank at a time. */
typedef struct {
    const uint64_t *masks;
    uint32_t words;
    uint64_t *taken;   /* CPUs that have an owner */
    uint64_t *visited; /* CPUs that the search for the present rank has tried */
    int *owner;
} matching;

/* The lowest CPU of `rank` that is not yet in `marks`, which it then joins; -1 if there is none. */
static int mark_next(const matching *match, int rank, uint64_t *marks)
{
    const uint64_t *mask = match->masks + (size_t) rank * match->words;
    for (uint32_t word = 0; word < match->words; word++) {
        const uint64_t unmarked = mask[word] & ~marks[word];
        if (unmarked) {
            const int bit = __builtin_ctzll(unmarked);
            marks[word] |= UINT64_C(1) << bit;
            return (int) word * WORD_BITS + bit;
        }
    }
    return -1;
}

/* Finds an augmenting path: gives `rank` a free CPU, or one whose owner can move to another. */
static bool augment(matching *match, int rank)
{
    int cpu = mark_next(match, rank, match->taken);
    if (cpu < 0) {
        do
            cpu = mark_next(match, rank, match->visited);
        while (cpu >= 0 && !augment(match, match->owner[cpu]));
    }
    if (cpu >= 0)
        match->owner[cpu] = rank;
    return cpu >= 0;
}

bool shmcoll_masks_crowded(const uint64_t *masks, uint32_t words, int ranks)
{
    matching match = {
        .masks = masks,
        .words = words,
        .taken = calloc(words, sizeof(uint64_t)),
        .visited = calloc(words, sizeof(uint64_t)),
        .owner = calloc(words, WORD_BITS * sizeof(int)),
    };
    bool matched = match.taken && match.visited && match.owner;
    for (int rank = 0; matched && rank < ranks; rank++) {
        memset(match.visited, 0, words * sizeof(uint64_t));
        matched = augment(&match, rank);
    }
    free(match.taken);
    free(match.visited);
    free(match.owner);
    return !matched;
}

static bool has_cpu(const shmcoll_mask *mask, uint32_t cpu)
{
    return cpu / WORD_BITS < mask->words && mask->bits[cpu / WORD_BITS] >> cpu % WORD_BITS & 1;
}

shmcoll_status shmcoll_cpus_describe(const char *list, char *text, size_t capacity)
{
    shmcoll_mask mask;
    const shmcoll_status status = shmcoll_mask_read(&mask, list);
    text[0] = '\0';
    for (uint32_t first = 0, last; first < mask.words * WORD_BITS; first = last + 1) {
        for (last = first; has_cpu(&mask, first) && has_cpu(&mask, last + 1);)
            last++;
        if (has_cpu(&mask, first))
            shmcoll_text_append(text, capacity, "%s%u", text[0] ? "," : "", first);
        if (last > first)
            shmcoll_text_append(text, capacity, "-%u", last);
    }
    if (strlen(text) + 1 == capacity)
        text[0] = '\0';
    free(mask.bits);
    return status;
}
