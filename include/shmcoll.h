/* shmcoll: collective operations through shared memory, among the ranks of one node.
 * SPDX-License-Identifier: BSD-3-Clause */
#ifndef SHMCOLL_H
#define SHMCOLL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Results ---- */

typedef enum {
    SHMCOLL_OK = 0,

    /* Positive: declined. Every rank gets the same status and no buffer was touched, so the ranks
     * can do the work together in another way. */
    SHMCOLL_DECLINED_SETTING = 1, /* the operation's algorithm is set to "host" */
    SHMCOLL_DECLINED_LIMIT = 2,   /* the node's limit on shared memory is reached */
    SHMCOLL_DECLINED_FULL = 3,    /* /dev/shm has too little room */
    SHMCOLL_DECLINED_SYSTEM = 4,  /* a system call or an allocation failed on some rank */
    SHMCOLL_DECLINED_APART = 5,   /* the ranks do not see the same /dev/shm */
    SHMCOLL_DECLINED_ELEMENT = 6, /* one element of the reduction is larger than a cell */

    SHMCOLL_PENDING = 100, /* not over yet; only from the functions that say so */

    /* Negative: an error on this rank. */
    SHMCOLL_ERR_ARGUMENT = -1,
    SHMCOLL_ERR_MEMORY = -2,
    SHMCOLL_ERR_CALLBACK = -3, /* one of the caller's functions returned nonzero */
    SHMCOLL_ERR_MISMATCH = -4, /* the ranks' arguments do not match */
    SHMCOLL_ERR_PEER = -5,     /* a rank that the call needs has died or left; free the team */
    SHMCOLL_ERR_TIMEOUT = -6,  /* only from shmcoll_team_join, like the next */
    SHMCOLL_ERR_JOIN = -7      /* the name or the rank is in use, or its file cannot be used */
} shmcoll_status;

/* A few words for a status. Never NULL. */
const char *shmcoll_status_text(shmcoll_status status);

/* The cause of the last negative status that this thread was given. Never NULL. */
const char *shmcoll_last_error(void);

/* ---- The host ---- */

/* A set of ranks, and what the engine needs from whoever started them. */
typedef struct {
    int rank;
    int size;
    /* The CPUs that this rank runs on, such as "0-3,8"; NULL for the calling thread's binding. */
    const char *cpus;
    void *context;
    /* Collects `bytes` from every rank into `all`, in rank order; returns 0 on success.
     * Called only during set-up. */
    int (*exchange)(void *context, const void *mine, void *all, size_t bytes);
    /* Called now and then while a rank waits, with no lock held. May be NULL. */
    void (*progress)(void *context);
} shmcoll_host;

/* ---- The job ---- */

/* Collective over all processes of a job, on any number of nodes. Each takes rank 0's settings,
 * and each distinct complaint about a setting is printed once. Without this call a process keeps
 * its own settings and prints its own complaints. Fails only if the exchange or an allocation
 * does. */
shmcoll_status shmcoll_job_agree(const shmcoll_host *host);

/* Collective over the job's processes on one node, before any team is made. They then share one
 * limit on shared memory, and know whether the node is crowded. If this is declined or never
 * called, each process limits only the teams that it leads. */
shmcoll_status shmcoll_node_attach(const shmcoll_host *host);

/* Collective over the same ranks, after shmcoll_node_attach. They map a pool of shared memory, for
 * shmcoll_team_open. */
shmcoll_status shmcoll_pool_attach(const shmcoll_host *host);

/* Local. Says that this one of those ranks will make no more calls, so that a call that needs it
 * fails, and gives back the memory of freed teams that was kept for new ones. */
void shmcoll_pool_leave(int rank);

typedef struct {
    uint64_t used_bytes;
    uint64_t peak_bytes;
    uint64_t limit_bytes;
    bool node_wide; /* false: the figures cover only the teams that this process leads */
    bool crowded;   /* the job's ranks on this node outnumber their CPUs */
} shmcoll_node_state;

shmcoll_node_state shmcoll_node_query(void);

/* ---- Settings ---- */

/* Names are those of the environment variables, such as "SHMCOLL_WAIT". All three calls fail with
 * SHMCOLL_ERR_ARGUMENT for an unknown name or a value that is not allowed. */

/* A number, a size in bytes, 0 or 1, or the position of a choice in its list. */
shmcoll_status shmcoll_setting_number(const char *name, int64_t *value);

/* The value as a user would write it, cut to fit `capacity`. */
shmcoll_status shmcoll_setting_text(const char *name, char *text, size_t capacity);

/* Affects the teams that this process leads from now on. NULL restores the default. */
shmcoll_status shmcoll_setting_set(const char *name, const char *text);

/* A hash of all settings, for a caller that caches some. It is cheap, and never 0. */
uint64_t shmcoll_settings_stamp(void);

/* ---- Teams ---- */

/* Ranks on one node that call the same collectives in the same order. One thread at a time may
 * use a team; different teams are independent. */
typedef struct shmcoll_team shmcoll_team;

/* Collective. The team runs with rank 0's settings. `host` is copied, and its context must
 * outlive the team and its requests. Unless the status is SHMCOLL_OK, *team is NULL and nothing is
 * held. */
shmcoll_status shmcoll_team_create(const shmcoll_host *host, shmcoll_team **team);

/* Makes a team in the pool. It waits for nobody and does not use `host->exchange` or `host->cpus`.
 * members[i] is the rank that the team's rank i gave to shmcoll_pool_attach. All give the same
 * members and `identity`, which no other team of those members may have until all have made this
 * call. The team has the settings of the first to call. All are declined alike; SHMCOLL_ERR_MEMORY
 * is this rank's alone, and the others' calls then fail with SHMCOLL_ERR_PEER. */
shmcoll_status shmcoll_team_open(const shmcoll_host *host, uint64_t identity, const int *members,
                                 shmcoll_team **team);

/* shmcoll_team_create in local steps, for a caller that must never wait. Each rank begins, the
 * caller brings all cards to all ranks, and each rank joins. Meanwhile the caller does its
 * collectives in another way, numbering them from 1, until shmcoll_setup_admit() lets them in.
 * `host->exchange` is not used. Whatever these return, *team is for shmcoll_team_free() in the end,
 * and may be NULL. */
typedef struct {
    uint32_t note; /* the caller's own; 0 to begin with */
    uint32_t opaque[15];
} shmcoll_card;

/* Unless an argument is bad, the card is filled, and carries any failure to the others. */
shmcoll_status shmcoll_setup_begin(const shmcoll_host *host, shmcoll_team **team,
                                   shmcoll_card *mine);

/* Calls up to number `last_elsewhere` will not be admitted; this rank has made no later one. A
 * failure here may be this rank's alone, and then no call is ever admitted. */
shmcoll_status shmcoll_setup_join(shmcoll_team *team, const shmcoll_host *host,
                                  const shmcoll_card *all, uint64_t last_elsewhere);

/* For a rank that has joined, before each call: whether that call runs on the team. Every rank gets
 * the same answer for one number, and after the first true all answers are true. A caller that has
 * learnt in another way that all ranks have joined uses the team without asking. */
bool shmcoll_setup_admit(shmcoll_team *team, uint64_t call);

/* Makes a team with no host, of this user's processes or threads that give the same name: 1 to 128
 * letters, digits, ".", "-" or "_". Waits at most `seconds`, which may be INFINITY. The name is
 * free again on return. Unless the status is SHMCOLL_OK, *team is NULL and nothing is held. */
shmcoll_status shmcoll_team_join(const char *name, int rank, int size, double seconds,
                                 shmcoll_team **team);

/* Local, while no request is pending. What messages call the team; 127 bytes of it are copied. */
shmcoll_status shmcoll_team_rename(shmcoll_team *team, const char *name);

/* Local, while no request is pending. From now on a bcast that is shorter than this rank's buffer
 * is no error, and leaves the rest of the buffer untouched. */
shmcoll_status shmcoll_team_accept_shorter_bcasts(shmcoll_team *team);

/* Local, and on every rank before the same call. From now on a long blocking call is declined if
 * the team can get only its smallest rings, through which it would crawl. */
shmcoll_status shmcoll_team_decline_long_calls(shmcoll_team *team);

/* Local, while no request is pending. From now on shmcoll_advance may run the functions of the
 * team's layouts. */
shmcoll_status shmcoll_team_trust_layouts(shmcoll_team *team);

enum { SHMCOLL_NO_NEIGHBOR = -1 };

/* One end of an edge. Several edges from one rank to another are matched in the order of their
 * tags, and those with equal tags in the order of the lists. */
typedef struct {
    int rank; /* or SHMCOLL_NO_NEIGHBOR, whose block is neither read nor written */
    int tag;
} shmcoll_neighbor;

/* Local, while no neighbourhood operation is pending. Gives the ranks that this one receives from
 * and sends to in those operations. Both ends must list each edge. The lists are copied. */
shmcoll_status shmcoll_team_set_neighbors(shmcoll_team *team, const shmcoll_neighbor *sources,
                                          int source_count, const shmcoll_neighbor *destinations,
                                          int destination_count);

/* Local. Says that this rank will do no more on the team, not even for its pending requests, so
 * that a rank that needs it gets SHMCOLL_ERR_PEER. The team must still be freed. Accepts NULL. */
void shmcoll_team_leave(shmcoll_team *team);

/* Local: waits for nobody, and pending requests go on. The last rank to finish with the team
 * returns its memory. Accepts NULL. */
void shmcoll_team_free(shmcoll_team *team);

typedef struct {
    const char *operation; /* such as "allreduce" */
    const char *algorithm; /* such as "sliced" */
    uint64_t calls;
} shmcoll_tally;

/* How often the team has run the index-th algorithm. False past the last one. The order and the
 * strings are the same for all teams, and the strings live as long as the process. Calls that
 * are pending may or may not be counted yet. */
bool shmcoll_team_tally(const shmcoll_team *team, size_t index, shmcoll_tally *tally);

/* For a profiler, which calls these two around the same blocking calls on every rank. `now` is from
 * any clock that the ranks share. The second gives about the time at which the last rank arrived:
 * 0 if this rank never waited for long, and UINT64_MAX if one has yet to come. Bound it by the
 * call's start and end. */
void shmcoll_team_arrive(shmcoll_team *team, uint64_t now);
uint64_t shmcoll_team_last_arrival(shmcoll_team *team);

/* ---- Buffers that peers can reach ---- */

/* Page-aligned memory for the caller's own data. Long messages between such buffers can be copied
 * once and not twice. It is not counted against SHMCOLL_LIMIT, and is ordinary memory if /dev/shm
 * is short. A forked child gets a copy. NULL if there is no memory at all. Any thread may call
 * these. */
void *shmcoll_alloc(size_t bytes);

/* The same, but NULL in place of ordinary memory. */
void *shmcoll_alloc_shared(size_t bytes);

/* For memory from either. Accepts NULL. */
void shmcoll_free(void *memory);

/* The usable size of a block in shared memory; 0 for any other pointer. */
size_t shmcoll_shared_size(const void *memory);

/* The most bytes that this process has had in such blocks at once. */
uint64_t shmcoll_shared_peak(void);

/* ---- Describing data ---- */

/* Describes a buffer that is not one run of bytes; NULL stands for one that is. The functions
 * move whole elements, numbered from 0, and return 0 on success. An element that two chunks share
 * is packed into private memory first, so elements of one byte need none. */
typedef struct {
    size_t element_bytes; /* of one element when packed */
    void *context;
    int (*pack)(void *context, const void *buffer, size_t first, size_t count, void *packed);
    int (*unpack)(void *context, void *buffer, size_t first, size_t count, const void *packed);
} shmcoll_layout;

typedef struct {
    void *buffer;
    size_t bytes; /* when packed */
    const shmcoll_layout *layout;
} shmcoll_block;

/* One block, or one for each rank. */
typedef struct {
    void *buffer;
    size_t bytes;
    const shmcoll_layout *layout;
    ptrdiff_t stride;          /* from one rank's block to the next; 0 stands for `bytes` */
    const shmcoll_block *each; /* if set, every rank's block, in place of the fields above */
} shmcoll_data;

typedef enum {
    SHMCOLL_INT8,
    SHMCOLL_INT16,
    SHMCOLL_INT32,
    SHMCOLL_INT64,
    SHMCOLL_INT128, /* where the compiler has it */
    SHMCOLL_UINT8,
    SHMCOLL_UINT16,
    SHMCOLL_UINT32,
    SHMCOLL_UINT64,
    SHMCOLL_FLOAT,
    SHMCOLL_DOUBLE,
    SHMCOLL_LONG_DOUBLE,
    SHMCOLL_FLOAT128, /* IEEE binary128, where the compiler has it */
    SHMCOLL_COMPLEX_FLOAT,
    SHMCOLL_COMPLEX_DOUBLE,
    SHMCOLL_COMPLEX_LONG_DOUBLE,
    SHMCOLL_COMPLEX_FLOAT128,
    /* For MINLOC and MAXLOC: a C struct of a value and an index, with its padding. */
    SHMCOLL_PAIR_INT16_INT32,
    SHMCOLL_PAIR_INT32_INT32,
    SHMCOLL_PAIR_INT64_INT32,
    SHMCOLL_PAIR_INT64_INT64,
    SHMCOLL_PAIR_FLOAT_INT32,
    SHMCOLL_PAIR_DOUBLE_INT32,
    SHMCOLL_PAIR_LONG_DOUBLE_INT32,
    SHMCOLL_PAIR_FLOAT_FLOAT,
    SHMCOLL_PAIR_DOUBLE_DOUBLE,
    /* Each step is computed in float, and rounded to nearest even. */
    SHMCOLL_FLOAT16, /* IEEE binary16 */
    SHMCOLL_BFLOAT16
} shmcoll_type;

typedef enum {
    SHMCOLL_SUM,
    SHMCOLL_PROD,
    SHMCOLL_MIN,
    SHMCOLL_MAX,
    SHMCOLL_LAND,
    SHMCOLL_LOR,
    SHMCOLL_LXOR,
    SHMCOLL_BAND,
    SHMCOLL_BOR,
    SHMCOLL_BXOR,
    SHMCOLL_MINLOC,
    SHMCOLL_MAXLOC
} shmcoll_op;

/* Whether the engine has a loop for this operation on this type. */
bool shmcoll_op_supported(shmcoll_op op, shmcoll_type type);

/* A built-in operation on a built-in type or, if `apply` is set, the caller's own. */
typedef struct {
    shmcoll_op op;
    shmcoll_type type;
    /* right[i] = left[i] op right[i] on packed elements, which are aligned as in an array from
     * malloc. The operation must be associative. Returns 0 on success. */
    int (*apply)(void *context, const void *left, void *right, size_t count);
    void *context;
    size_t element_bytes; /* with `apply` only */
    bool ordered;         /* with `apply` only: not commutative, so combine in rank order */
} shmcoll_reduction;

/* right[i] = left[i] op right[i] in this process alone, with the bits that a team would give. */
shmcoll_status shmcoll_reduce_local(const shmcoll_reduction *reduction, const void *left,
                                    void *right, size_t count);

/* ---- Collectives ---- */

/* Layouts may differ between ranks; every other argument but the buffers must be the same. A rank
 * that needs data from one with another operation, root or size gets SHMCOLL_ERR_MISMATCH. If the
 * two calls took different room in shared memory, later calls on the team fail too. */

shmcoll_status shmcoll_barrier(shmcoll_team *team);

/* `bytes` is the packed size. A rank whose size is not the root's gets SHMCOLL_ERR_MISMATCH and
 * an untouched buffer, and the team stays usable. */
shmcoll_status shmcoll_bcast(shmcoll_team *team, void *buffer, size_t bytes,
                             const shmcoll_layout *layout, int root);

/* `out` is used at the root only. Pass the same pointer as `in` to reduce in place. */
shmcoll_status shmcoll_reduce(shmcoll_team *team, const void *in, void *out, size_t count,
                              const shmcoll_reduction *reduction, const shmcoll_layout *layout,
                              int root);

/* Every rank gets the same bits. Pass the same pointer twice to reduce in place. */
shmcoll_status shmcoll_allreduce(shmcoll_team *team, const void *in, void *out, size_t count,
                                 const shmcoll_reduction *reduction, const shmcoll_layout *layout);

/* What `in` and `out` hold: one block (1), one for each rank (n), for each destination (d) or for
 * each source (s), or nothing that is read (-).
 * "root" marks what only the root passes. Blocks are equally long, except in the operations
 * marked "uneven". To work in place, describe the same memory in both. In the gathers, scatters
 * and alltoalls a block may be shorter than the room for it; a longer one is cut short, and the
 * receiver gets SHMCOLL_ERR_MISMATCH. The allgathers pass the whole room on. In gatherv, scatterv,
 * alltoallv, alltoallw and the neighbourhood operations, a rank does not wait for a peer for whose
 * block it has no room at all, and so does not notice if there is one. */
typedef enum {
    /*                               in      out */
    SHMCOLL_BARRIER,              /* -       - */
    SHMCOLL_BCAST,                /* -       1, which the root sends */
    SHMCOLL_REDUCE,               /* 1       1 root */
    SHMCOLL_ALLREDUCE,            /* 1       1 */
    SHMCOLL_ALLGATHER,            /* 1       n */
    SHMCOLL_ALLGATHERV,           /* 1       n       uneven */
    SHMCOLL_GATHER,               /* 1       n root */
    SHMCOLL_GATHERV,              /* 1       n root  uneven */
    SHMCOLL_SCATTER,              /* n root  1 */
    SHMCOLL_SCATTERV,             /* n root  1       uneven */
    SHMCOLL_ALLTOALL,             /* n       n */
    SHMCOLL_ALLTOALLV,            /* n       n       uneven */
    SHMCOLL_ALLTOALLW,            /* n       n       uneven; counted apart for MPI's sake */
    SHMCOLL_REDUCE_SCATTER,       /* n       1       uneven; in place, `out` starts at block 0 */
    SHMCOLL_REDUCE_SCATTER_BLOCK, /* n       1       likewise in place */
    SHMCOLL_SCAN,                 /* 1       1 */
    SHMCOLL_EXSCAN,               /* 1       1, except on rank 0 */
    SHMCOLL_NEIGHBOR_ALLGATHER,   /* 1       s */
    SHMCOLL_NEIGHBOR_ALLGATHERV,  /* 1       s       uneven */
    SHMCOLL_NEIGHBOR_ALLTOALL,    /* d       s */
    SHMCOLL_NEIGHBOR_ALLTOALLV,   /* d       s       uneven */
    SHMCOLL_NEIGHBOR_ALLTOALLW    /* d       s       uneven; counted apart for MPI's sake */
} shmcoll_operation;

typedef struct {
    shmcoll_operation operation;
    int root; /* ignored by operations that have none */
    shmcoll_data in, out;
    const shmcoll_reduction *reduction; /* ignored by operations that only move data */
} shmcoll_collective;

/* Runs any collective to its end. The four functions above are shorter and faster forms of it. */
shmcoll_status shmcoll_run(shmcoll_team *team, const shmcoll_collective *collective);

/* ---- Requests ---- */

typedef struct shmcoll_request shmcoll_request;

/* Called once when a request ends, with no lock held: by the thread that starts it, if it can end
 * at once, or else by any thread that tests, waits or makes progress. */
typedef struct {
    void (*function)(void *context, shmcoll_status status); /* may be NULL */
    void *context;
} shmcoll_completion;

/* Starts a collective behind those pending on the team, and waits for nobody. Whatever the
 * description points to must last until the request ends. A call is declined here or never; if
 * the status is not SHMCOLL_OK there is no request and no completion. `completion` may be NULL;
 * so may `request`, and the request then frees itself. */
shmcoll_status shmcoll_start(shmcoll_team *team, const shmcoll_collective *collective,
                             const shmcoll_completion *completion, shmcoll_request **request);

typedef struct {
    int peer;
    shmcoll_block block;
} shmcoll_message;

/* Starts a batch, like a collective: every rank lists what it sends and what it receives, with at
 * most one message to and one from each peer. Messages are taken in the order in which they
 * become ready, and the batch has one completion. The lists are copied. It is an alltoallv in all
 * else: a rank waits only for those that it receives from, and for those that take a long message.
 */
shmcoll_status shmcoll_start_batch(shmcoll_team *team, const shmcoll_message *sends,
                                   size_t send_count, const shmcoll_message *receives,
                                   size_t receive_count, const shmcoll_completion *completion,
                                   shmcoll_request **request);

/* Collective, and waits for the other ranks. Makes a persistent request with shared memory of its
 * own, so ranks may start different ones in different orders. It may outlive the team. */
shmcoll_status shmcoll_prepare(shmcoll_team *team, const shmcoll_collective *collective,
                               const shmcoll_completion *completion, shmcoll_request **request);

/* Starts a persistent request that is not pending. Its own completion may do this. */
shmcoll_status shmcoll_request_start(shmcoll_request *request);

/* Makes progress once. SHMCOLL_PENDING until the request has ended and its completion has
 * returned, and then its result. */
shmcoll_status shmcoll_request_test(shmcoll_request *request);

shmcoll_status shmcoll_request_wait(shmcoll_request *request);

/* Any thread may call it, also from the completion. A pending request goes on. Accepts NULL. */
void shmcoll_request_free(shmcoll_request *request);

/* Advances the requests of all teams unless another thread is doing so, then runs completions.
 * Never waits and never calls a host's `progress`. Returns whether any request is still pending;
 * while none is, it costs one load. */
bool shmcoll_progress(void);

/* The same for a thread that may run none of the caller's functions. It leaves completions, and
 * requests with a layout or an `apply`, to other threads. Returns whether any request came further.
 */
bool shmcoll_advance(void);

/* ---- Counted signals ---- */

/* A count from each rank of a team to each rank. Whoever takes a signal sees what its sender wrote
 * before sending it. Fewer than 2^32 may be untaken between two ranks. For each peer, one thread at
 * a time may send and one may take. */
typedef struct shmcoll_signals shmcoll_signals;

/* Collective. They may outlive the team, but not its host's context. */
shmcoll_status shmcoll_signals_create(shmcoll_team *team, shmcoll_signals **signals);

/* Local. Accepts NULL. */
void shmcoll_signals_free(shmcoll_signals *signals);

/* Sends `count` signals in one store. Never waits. */
shmcoll_status shmcoll_signal(shmcoll_signals *signals, int peer, int count);

/* Takes up to `most` signals, with at most one load. Returns how many, which is 0 if `most` is not
 * positive, or SHMCOLL_ERR_ARGUMENT. Never waits. */
int shmcoll_signal_poll(shmcoll_signals *signals, int peer, int most);

/* Waits for `count` signals and takes them. If it fails, it takes none. */
shmcoll_status shmcoll_signal_wait(shmcoll_signals *signals, int peer, int count);

/* ---- Boards ---- */

/* A small array of words that all ranks of a team share. Any thread may use it at any time. Whoever
 * reads a value sees what its writer wrote before it. */
typedef struct shmcoll_board shmcoll_board;

typedef enum {
    SHMCOLL_PLAIN,     /* each word is whole; never waits */
    SHMCOLL_CONSISTENT /* wholly before or wholly after any put; tries again while one is under way
                        */
} shmcoll_reading;

/* Collective, with the same `count` of 1 to 2^20 words on every rank. They start as 0. The board
 * may outlive the team, but not its host's context. */
shmcoll_status shmcoll_board_create(shmcoll_team *team, size_t count, shmcoll_board **board);

/* Local. Accepts NULL. */
void shmcoll_board_free(shmcoll_board *board);

/* Takes no lock and writes no shared memory. */
shmcoll_status shmcoll_board_get(const shmcoll_board *board, size_t first, size_t count,
                                 uint32_t *values, shmcoll_reading reading);

/* Puts take turns. */
shmcoll_status shmcoll_board_put(shmcoll_board *board, size_t first, size_t count,
                                 const uint32_t *values);

/* Adds atomically, modulo 2^32, and never waits, not even for a put. `before` may be NULL. */
shmcoll_status shmcoll_board_add(shmcoll_board *board, size_t index, int32_t amount,
                                 uint32_t *before);

#ifdef __cplusplus
}
#endif

#endif
