/* A collective call on one rank: a state machine that stops when a peer is not ready, to resume
 * later. It cuts every block into chunks at the same offsets; its algorithm moves a chunk. */
#ifndef SHMCOLL_COLL_CALL_H
#define SHMCOLL_COLL_CALL_H

#include "coll/pack.h"
#include "team/team.h"
#include "util/error.h"

typedef struct {
    size_t chunk_bytes; /* a multiple of the element, or 0 if no element fits in a cell */
    int32_t rounds;     /* of the pairwise exchange that make one batch */
} shmcoll_chunking;

/* What SHMCOLL_CHECK has found two ranks to disagree on. */
typedef struct {
    uint32_t subject; /* 0 if nothing */
    uint32_t operation;
    int32_t rank[2];
    uint64_t value[2];
} shmcoll_finding;

/* How the ranks reach each other's buffers, from the best to the worst. */
typedef enum { SHMCOLL_MAPPED, SHMCOLL_BY_KERNEL, SHMCOLL_OUT_OF_REACH } shmcoll_reach;

/* In larger teams that are not crowded, a long reduce is `sliced` and needs no tree. */
enum { SHMCOLL_MOST_STAR_RANKS = 4 };

typedef struct {
    shmcoll_team *team;
    /* The caller's description, with a side that this rank lacks left empty, the stride of a single
     * block 0, and a bcast's buffer at the root in `in`. */
    shmcoll_collective args;
    const shmcoll_operation_info *info;
    bool has_input, has_output;
    bool may_decline; /* it is a blocking call of the user's, who can still do it in another way */
    bool pins_bulk;
    bool ordered; /* the reduction does not commute */
    bool has_layout;
    bool calls_back;  /* it has a function of the caller's that shmcoll_advance may not run */
    size_t own_bytes; /* the longest block that this rank knows of */
    /* The team's own, while it has a borrowed one; otherwise `source` is NULL. */
    shmcoll_scratch teams_scratch;
    shmcoll_packer packer, unpacker;
    shmcoll_combiner combiner; /* without a reduction, only element_bytes, which is 1 */

    /* The current chunk, for the algorithm. */
    size_t offset, chunk_bytes;
    const char *source; /* if the input is one block; in pipeline.c, this rank's slice of it */
    char *sink;         /* if the output is one block; private memory on a rank that has none */
    shmcoll_step step;
    /* Where the algorithm resumes. `phase` and `round` are 0 at the start of a chunk. */
    int phase;
    int32_t round;
    size_t message_bytes, output_start; /* for alg/pipeline.c */
    uint64_t chunk_start;               /* the ring's position at the first span of the chunk */

    int stage;    /* see call.c */
    size_t bytes; /* the longest block of any rank */
    shmcoll_algorithm algorithm;
    shmcoll_chunking chunking;
    /* For a long call. */
    shmcoll_algorithm ring_algorithm; /* what `direct` stands in for */
    shmcoll_trial *trial;             /* NULL if the way was not chosen by timing */
    bool direct_by_name, in_short_laps, offered, timed, copy_failed;
    int8_t root_children[SHMCOLL_MOST_STAR_RANKS - 1];
    uint64_t times[2], votes[2];
    shmcoll_control control;
    uint64_t agreed_bytes; /* the length that is sent or received in a control message */
    shmcoll_status status;
    /* The cause of SHMCOLL_ERR_MISMATCH is the first of these three that holds one. */
    shmcoll_finding finding;     /* if the team checks its calls */
    shmcoll_signature signature; /* if it is poisoned */
    struct {
        int32_t peer;
        uint64_t expected_bytes, sent_bytes;
    } mismatch;
} shmcoll_call;

/* Checks the arguments and makes the call ready to advance. Touches nothing that a pending call
 * uses. Fails with SHMCOLL_ERR_ARGUMENT. */
shmcoll_status shmcoll_call_init(shmcoll_call *call, shmcoll_team *team,
                                 const shmcoll_collective *collective);

/* Goes on as far as the peers allow. True when the call is over. */
bool shmcoll_call_advance(shmcoll_call *call);

/* Until then it waits for no rank of its team, so the watchdog must not judge it. */
bool shmcoll_call_has_begun(const shmcoll_call *call);

/* Ends a call that needs a peer who is gone. */
void shmcoll_call_abandon(shmcoll_call *call);

/* For a call that is over. Gives the calling thread the cause of an error. */
shmcoll_status shmcoll_call_result(const shmcoll_call *call);

/* Waits for the calls that are pending on the team, and then runs this one to its end. */
shmcoll_status shmcoll_call_run(shmcoll_call *call);

/* Runs the engine's own collective: uncounted, and even if its operation is left to the host. */
shmcoll_status shmcoll_run_internal(shmcoll_team *team, const shmcoll_collective *collective);

/* The team's count of the calls that had this one's operation and algorithm. */
static inline uint64_t *shmcoll_call_tally(const shmcoll_call *call)
{
    return &call->team->selection[call->args.operation].calls[call->algorithm];
}

/* The longest span of cells that also fits in each of the call's scratch buffers. */
static inline size_t shmcoll_call_room(const shmcoll_call *call)
{
    return call->teams_scratch.source
               ? shmcoll_channel_most_bytes(&call->team->channel, SHMCOLL_IN_CELLS)
               : SHMCOLL_SMALL_SPAN_BYTES;
}

/* What the current chunk covers of a rank's block. */
SHMCOLL_INLINE shmcoll_piece shmcoll_call_piece(const shmcoll_call *call, const shmcoll_data *data,
                                                int32_t rank)
{
    return shmcoll_piece_of(data, rank, call->offset, call->chunk_bytes);
}

/* Sizes the step for a piece that is shorter than the chunk. */
SHMCOLL_INLINE void shmcoll_call_size_step(shmcoll_call *call, size_t bytes)
{
    call->step.bytes = bytes;
    /* No span is as long as 4 GiB, and a narrow division is faster. */
    call->step.count = (uint32_t) bytes / (uint32_t) call->combiner.element_bytes;
}

/* ---- Checks of arguments, which fail with SHMCOLL_ERR_ARGUMENT ---- */

SHMCOLL_INLINE shmcoll_status shmcoll_validate_team(const shmcoll_team *team, int root)
{
    if (!team)
        return SHMCOLL_REFUSE("the team is NULL");
    if (root < 0 || root >= team->size)
        return SHMCOLL_REFUSE("root %d is not in a team of %d", root, (int) team->size);
    return SHMCOLL_OK;
}

SHMCOLL_INLINE shmcoll_status shmcoll_combiner_init(shmcoll_combiner *combiner,
                                                    const shmcoll_kernels *kernels,
                                                    const shmcoll_reduction *reduction)
{
    if (!reduction)
        return SHMCOLL_REFUSE("the reduction is NULL");
    if (reduction->apply) {
        *combiner =
            (shmcoll_combiner){.element_bytes = reduction->element_bytes, .reduction = reduction};
        return reduction->element_bytes ? SHMCOLL_OK
                                        : SHMCOLL_REFUSE("a reduction's elements have no bytes");
    }
    const unsigned type = reduction->type, op = reduction->op;
    if (type >= SHMCOLL_TYPE_COUNT || op >= SHMCOLL_OP_COUNT || !kernels->loop[type][op])
        return SHMCOLL_REFUSE("operation %u is not defined on type %u", op, type);
    *combiner = (shmcoll_combiner){.loop = kernels->loop[type][op],
                                   .element_bytes = kernels->element_bytes[type]};
    return SHMCOLL_OK;
}

/* ---- Selection, in select.c ---- */

/* Fills in the team's `selection` from its settings and tuning rules, and keeps the counts. */
void shmcoll_selection_init(shmcoll_team *team);

/* Uses only what all ranks share: the operation, the bytes, and the team's configuration. */
shmcoll_algorithm shmcoll_select(const shmcoll_call *call);

/* The built-in choice, which is never `direct`. */
shmcoll_algorithm shmcoll_select_for_ring(const shmcoll_call *call);

/* Whether neither a setting nor the tuning file names the call's algorithm. */
bool shmcoll_select_leaves_open(const shmcoll_call *call);

/* The tuning file's rule that decides the call's algorithm; NULL if none does. */
const shmcoll_rule *shmcoll_select_rule(const shmcoll_call *call);

/* For a call whose algorithm is chosen: the longest span that it could use, and its chunks. */
size_t shmcoll_select_span_bytes(const shmcoll_call *call);
shmcoll_chunking shmcoll_select_chunking(const shmcoll_call *call);

/* The best chunk for a message of `bytes` whose writer and reader work at once. */
size_t shmcoll_select_pipeline_bytes(size_t bytes);

static inline shmcoll_carrier shmcoll_call_carrier(const shmcoll_call *call)
{
    return call->algorithm == SHMCOLL_ALG_LINES || call->args.operation == SHMCOLL_BARRIER
               ? SHMCOLL_IN_LINES
               : SHMCOLL_IN_CELLS;
}

/* Whether the algorithm packs the call's one block into cells itself, and leaves `source` unused.
 */
static inline bool shmcoll_call_packs_in_cells(const shmcoll_call *call)
{
    return call->has_layout && call->args.operation == SHMCOLL_BCAST &&
           call->algorithm == SHMCOLL_ALG_RELEASE_GATHER;
}

/* ---- The way of a long message, in transfer.c ---- */

/* Few enough pages to stay in a core's TLB, and in its own cache. */
enum { SHMCOLL_SHORT_LAP_BYTES = 256 << 10 };

/* For a call whose ring algorithm is chosen. Counts the call, so all ranks ask in the same ones. */
shmcoll_way shmcoll_transfer_choose(shmcoll_call *call);

/* Whether a call that was offered directly goes so, given the reach that all have agreed on. */
bool shmcoll_transfer_accepts(shmcoll_call *call, shmcoll_reach reach);

/* After a call that is `timed`. Resumes like a step. */
bool shmcoll_transfer_record(shmcoll_call *call);

/* ---- The peers' own buffers, in reach.c and alg/direct.c ---- */

/* These three depend only on what all ranks share. */
bool shmcoll_reach_is_possible(const shmcoll_call *call);
bool shmcoll_direct_can_stand_in(const shmcoll_call *call);
bool shmcoll_direct_may_win(const shmcoll_call *call);

/* Before the first chunk. The second resumes like a step, and gives all ranks the same `reach`. */
void shmcoll_reach_begin(shmcoll_call *call);
bool shmcoll_reach_agree(shmcoll_call *call, shmcoll_reach *reach);

/* After the last. Resumes like a step, and then `copy_failed` says whether any rank's has. */
bool shmcoll_reach_end(shmcoll_call *call);

/* Around each use of the peers' buffers; and for a call that is given up after it has `offered`. */
void shmcoll_reach_enter(shmcoll_call *call);
void shmcoll_reach_leave(const shmcoll_call *call);
void shmcoll_reach_withdraw(const shmcoll_team *team);

/* For a sparse exchange, which has no votes. The sender publishes what its peers need to reach it,
 * and learns whether it has an arena. The receiver copies from its memory, or returns false. */
bool shmcoll_reach_publish(const shmcoll_team *team);
bool shmcoll_reach_pull(shmcoll_call *call, int32_t rank, uint64_t address, bool has_arena,
                        char *to, size_t bytes);

/* How much this rank uses of that side of that rank, which may be 0. */
size_t shmcoll_direct_bytes_used(const shmcoll_call *call, int32_t rank, int side);

/* Once the offers are in: whether it can combine in the order of the ring's algorithm. */
bool shmcoll_direct_keeps_order(const shmcoll_call *call);

/* Bytes of a rank's input: where they are mapped, or copied into `room`. */
const char *shmcoll_reach_read(shmcoll_call *call, int32_t rank, size_t offset, size_t bytes,
                               char *room);

/* Into a rank's output. */
void shmcoll_reach_write(shmcoll_call *call, int32_t rank, size_t offset, const char *data,
                         size_t bytes);

/* ---- The call's length, in lengths.c ---- */

/* A gather's sender does not wait for the root, so it cannot learn what the others send. To keep
 * the rings' positions equal, its first span has this length whatever it holds. So blocks of up to
 * this length may differ between ranks, and longer ones must be equal. */
enum { SHMCOLL_GATHER_SPAN_BYTES = SHMCOLL_RUN_LINES * SHMCOLL_LINE_PAYLOAD };

/* Whether the receivers learn the length from the senders, and not from their own arguments. */
static inline bool shmcoll_senders_tell_length(const shmcoll_operation_info *info)
{
    return shmcoll_is_sparse(info) || (info->rooted && !info->combines);
}

/* Sets the signature of a new call. Lengths that may differ between ranks are left out. */
SHMCOLL_INLINE void shmcoll_team_sign(shmcoll_team *team, shmcoll_operation operation, int root,
                                      size_t bytes)
{
    shmcoll_signature_begin(&team->channel.signature, operation, (uint32_t) root,
                            shmcoll_senders_tell_length(&shmcoll_operations[operation]) ? 0
                                                                                        : bytes);
}

/* Fails the call, which still goes on, because a peer's block does not fit. */
void shmcoll_call_note_mismatch(shmcoll_call *call, int32_t peer, uint64_t expected_bytes,
                                uint64_t sent_bytes);

/* Fits the room for a peer's block to the length that it sends. */
void shmcoll_lengths_expect(shmcoll_call *call, int32_t peer, uint64_t bytes);

/* Copies as much as fits: of a block that this rank sends to itself, and of the usual one. */
void shmcoll_call_copy_block(shmcoll_call *call, shmcoll_block from, shmcoll_block to);
void shmcoll_call_move_own_block(shmcoll_call *call);

/* At a gather's root: takes note of each sender's length, and then settles its own block. The
 * call's `phase` starts at 0. Blocks from `equal_from` bytes on must be equal. */
void shmcoll_lengths_take(shmcoll_call *call, int32_t sender, uint64_t bytes, size_t equal_from);
void shmcoll_lengths_settle_own(shmcoll_call *call);

/* Sets the call's length from this rank's own blocks, and its signature. */
void shmcoll_lengths_begin(shmcoll_call *call);

/* Resumes like a step, and leaves the length that all ranks use in the call's `bytes`. */
bool shmcoll_lengths_agree(shmcoll_call *call);

/* ---- SHMCOLL_CHECK, in check.c ---- */

/* A team's memory for it, to be freed with free(). NULL if out of memory. */
struct shmcoll_check *shmcoll_check_create(int32_t size);

/* Whether the call is the alltoall that the check itself makes. */
bool shmcoll_check_owns(const shmcoll_call *call);

/* Call shmcoll_check_advance until it returns true. All ranks then have the same finding. */
void shmcoll_check_begin(shmcoll_call *call);
bool shmcoll_check_advance(shmcoll_call *call);

/* Gives the calling thread the finding as the cause of SHMCOLL_ERR_MISMATCH. */
shmcoll_status shmcoll_check_failure(const shmcoll_finding *finding);

#endif
