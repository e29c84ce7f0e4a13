/* SHMCOLL_CHECK: before a call moves anything, its ranks compare their arguments. An alltoall
 * exchanges them, an allreduce elects the rank that saw the gravest difference, and that rank
 * broadcasts it. These steps are the same for any call, so they match even if the calls do not. */
#include <inttypes.h>
#include <stdio.h>

#include "coll/neighbors.h"

/* What ranks can differ in. Each can cause those before it, so the last is the one to report. */
enum { NOTHING, REDUCTION, LENGTH, ROOT, OPERATION };

enum { EXCHANGE, ELECT, TELL };

#define ABSENT UINT64_MAX

typedef struct {
    uint32_t operation;
    uint32_t root;
    uint64_t reduction;     /* ABSENT in a call that combines nothing */
    uint64_t bytes_for_you; /* ABSENT on a rank with no input */
} record;

struct shmcoll_check {
    shmcoll_call alltoall;
    int phase;
    uint64_t elected;
    record records[]; /* one to each rank, then one from each */
};

_Static_assert(sizeof(shmcoll_finding) <= SHMCOLL_LINE_PAYLOAD, "a finding fits in a line");

struct shmcoll_check *shmcoll_check_create(int32_t size)
{
    return calloc(1, sizeof(struct shmcoll_check) + 2 * (size_t) size * sizeof(record));
}

bool shmcoll_check_owns(const shmcoll_call *call)
{
    return call->team->check && call == &call->team->check->alltoall;
}

/* ---- Reductions as numbers ---- */

/* A built-in one is its operation and its type. The caller's has its element's size above those. */
enum { TYPE_SHIFT = 8, ELEMENT_SHIFT = 16, FIELD = 0xFF };

static uint64_t number_of(const shmcoll_call *call)
{
    if (!call->info->combines || call->own_bytes == 0)
        return ABSENT;
    if (call->combiner.reduction)
        return (uint64_t) call->combiner.element_bytes << ELEMENT_SHIFT | call->ordered;
    return (uint64_t) call->args.reduction->type << TYPE_SHIFT | call->args.reduction->op;
}

static void name_reduction(uint64_t number, char *text, size_t capacity)
{
    static const char *const ops[SHMCOLL_OP_COUNT] = {"sum",  "prod", "min",    "max",
                                                      "land", "lor",  "lxor",   "band",
                                                      "bor",  "bxor", "minloc", "maxloc"};

    if (number >> ELEMENT_SHIFT)
        snprintf(text, capacity, "a %scommutative function of %" PRIu64 "-byte elements",
                 number & FIELD ? "non-" : "", number >> ELEMENT_SHIFT);
    else
        snprintf(text, capacity, "%s of %s", ops[number & FIELD],
                 shmcoll_type_names[number >> TYPE_SHIFT]);
}

/* ---- The steps ---- */

/* What this rank sends to a peer, or has room for from it. */
static uint64_t bytes_with(const shmcoll_call *call, int side, int32_t peer)
{
    if (call->info->lengths == SHMCOLL_NEIGHBORS)
        return shmcoll_graph_bytes_with(call, side, peer);
    if (side == SHMCOLL_INPUT)
        return call->has_input ? shmcoll_block_of(&call->args.in, peer).bytes : ABSENT;
    return call->has_output ? shmcoll_block_of(&call->args.out, peer).bytes : ABSENT;
}

void shmcoll_check_begin(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    struct shmcoll_check *check = team->check;
    for (int32_t rank = 0; rank < team->size; rank++)
        check->records[rank] = (record){call->args.operation, (uint32_t) call->args.root,
                                        number_of(call), bytes_with(call, SHMCOLL_INPUT, rank)};

    const shmcoll_collective alltoall = {SHMCOLL_ALLTOALL, .in = {check->records, sizeof(record)},
                                         .out = {check->records + team->size, sizeof(record)}};
    shmcoll_call_init(&check->alltoall, team, &alltoall);
    check->phase = EXCHANGE;
    call->finding = (shmcoll_finding){0};
}

static void compare(shmcoll_call *call, uint32_t subject, int32_t peer, uint64_t theirs,
                    uint64_t mine)
{
    if (theirs != mine && theirs != ABSENT && mine != ABSENT && subject > call->finding.subject)
        call->finding = (shmcoll_finding){
            subject, call->args.operation, {peer, call->team->rank}, {theirs, mine}};
}

/* The result is larger for a graver finding, and then for a lower rank. */
static uint64_t compare_records(shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    const record *mine = &team->check->records[team->rank];
    for (int32_t peer = 0; peer < team->size; peer++) {
        const record *theirs = &team->check->records[team->size + peer];
        compare(call, OPERATION, peer, theirs->operation, mine->operation);
        compare(call, ROOT, peer, theirs->root, mine->root);
        compare(call, LENGTH, peer, theirs->bytes_for_you, bytes_with(call, SHMCOLL_OUTPUT, peer));
        compare(call, REDUCTION, peer, theirs->reduction, mine->reduction);
    }
    return (uint64_t) call->finding.subject << 32 | (UINT32_MAX - (uint32_t) team->rank);
}

bool shmcoll_check_advance(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    struct shmcoll_check *check = team->check;
    if (check->phase == EXCHANGE) {
        if (!shmcoll_call_advance(&check->alltoall))
            return false;
        --*shmcoll_call_tally(&check->alltoall); /* the counts are of the user's calls */
        check->elected = compare_records(call);
        check->phase = ELECT;
    }
    if (check->phase == ELECT && !shmcoll_control_max(&call->control, team, &check->elected, 1))
        return false;
    check->phase = TELL;
    const int32_t finder = (int32_t) (UINT32_MAX - (uint32_t) check->elected);
    return check->elected >> 32 == NOTHING ||
           shmcoll_control_bcast(&call->control, team, &team->peers.down[finder], &call->finding,
                                 sizeof call->finding);
}

shmcoll_status shmcoll_check_failure(const shmcoll_finding *finding)
{
    char words[2][96];
    for (int i = 0; i < 2; i++) {
        const uint64_t value = finding->value[i];
        char reduction[64];
        if (finding->subject == OPERATION) {
            snprintf(words[i], sizeof words[i], "calls %s",
                     shmcoll_operation_name((shmcoll_operation) value));
        } else if (finding->subject == ROOT) {
            snprintf(words[i], sizeof words[i], "has root %" PRIu64, value);
        } else if (finding->subject == LENGTH) {
            snprintf(words[i], sizeof words[i], "%s %" PRIu64 " bytes", i ? "expects" : "sends",
                     value);
        } else {
            name_reduction(value, reduction, sizeof reduction);
            snprintf(words[i], sizeof words[i], "uses %s", reduction);
        }
    }
    return shmcoll_fail(SHMCOLL_ERR_MISMATCH, "%s: rank %d %s, but rank %d %s",
                        shmcoll_operation_name((shmcoll_operation) finding->operation),
                        (int) finding->rank[0], words[0], (int) finding->rank[1], words[1]);
}
