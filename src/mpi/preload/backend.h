/* What the files of the back end share. The back end is ordinary MPI code, compiled once for each
 * ABI and linked to no MPI. A function that returns an int returns an MPI error code. */
#ifndef SHMCOLL_MPI_PRELOAD_BACKEND_H
#define SHMCOLL_MPI_PRELOAD_BACKEND_H

#include "mpi/collectives.h"
#include "mpi/preload/bind.h"
#include "mpi/profile.h"

/* An MPI 3 has no sessions. Their entry points are then declared, but never defined. */
#ifndef MPI_SESSION_NULL
typedef struct shmcoll_no_session *MPI_Session;
#endif

/* ---- Entry points: backend.c ---- */

SHMCOLL_EXPORT shmcoll_backend_attacher shmcoll_backend_attach;

/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* Where calls go on to. What the host lacks is NULL, except for the _c collectives. */
typedef struct {
#define HOOK(name, parameters, arguments) int(*name) parameters;
#include "mpi/preload/entries.def"
} shmcoll_entry_points;

/* For calls that came as MPI_X. Written only by shmcoll_backend_attach(). */
extern shmcoll_entry_points shmcoll_next;

/* The entry points that are written by hand. Each passes its call on through `next`. */
#define COLLECTIVE(...)
#define UNSERVED(...)
#define BARE_HOOK(name) int shmcoll_on_##name(const shmcoll_entry_points *next);
#define HOOK(name, parameters, arguments) \
    int shmcoll_on_##name(const shmcoll_entry_points *next, SPREAD parameters);
#include "mpi/preload/entries.def"

/* large_count.c: gives each _c collective that is missing a shim that calls the int form. */
void shmcoll_large_count_fill_in(shmcoll_entry_points *host);

/* ---- The MPI that we run on: host.c ---- */

/* Addresses in the MPI library. A call by name would come back to our own entry points, and would
 * not find an MPI that was loaded privately. Written only by shmcoll_host_attach(). */
typedef struct {
#define NEEDED(name) __typeof__(PMPI_##name) *name;
#define OPTIONAL(name, symbol, type, parameters) type(*name) parameters;
#include "mpi/preload/host.def"
} shmcoll_host_functions;
/* NOLINTEND(bugprone-macro-parentheses) */

extern shmcoll_host_functions shmcoll_pmpi;

/* Called once, before anything else. Returns NULL, or why we cannot serve this MPI. */
const char *shmcoll_host_attach(void *mpi);

/* Whether its progress engine has a hook from which we may call it. */
bool shmcoll_host_has_hook(void);

bool shmcoll_host_survives_deaths(void);

/* Whether it was started in a way that rules shared memory out, and why. All ranks agree. */
bool shmcoll_host_needs_all_calls(shmcoll_mpi_reason *reason);

/* False if no communicator has processes of several jobs. */
bool shmcoll_host_may_have_other_jobs(void);

/* ---- The private self communicator: self_comm.c ---- */

/* Makes it from the intracommunicator `parent` if it does not exist, and keeps it until the last
 * reference is released. Local. */
int shmcoll_self_retain(MPI_Comm parent);
void shmcoll_self_release(void);

/* Makes it anew from `parent`, to last until it is closed. Local. */
int shmcoll_self_open(MPI_Comm parent);

/* Frees it in spite of any references, because the host is finalizing. */
void shmcoll_self_close(void);

/* The caller must have a reference. */
MPI_Comm shmcoll_self_comm(void);

/* ---- The job: world.c and lifetime.c ---- */

/* Collective over MPI_COMM_WORLD: agrees on the settings and, unless those turn shmcoll off, joins
 * the node. */
int shmcoll_world_join(void);

bool shmcoll_world_is_joined(void);

/* Frees what joining took from the host. Local, unless the ranks' times are to be reported. */
void shmcoll_world_leave(void);

/* For a program on MPI Sessions: the group of the job's processes, or NULL once that is freed. */
void shmcoll_world_set_session_group(const MPI_Group *all);

/* These are local, yet give the same answer on all ranks of an intracommunicator: whether they were
 * all launched together, and if so the number of the call that sets it up. */
bool shmcoll_world_contains(MPI_Comm handle);
int64_t shmcoll_world_warm_up(void);

/* Local. False unless all ranks of an intracommunicator are on this node. If they are, and `ranks`
 * is not NULL, it gets the rank that each has there. */
bool shmcoll_world_node_ranks(MPI_Comm handle, int *ranks);

/* What this node's ranks agreed on in MPI_Init; all zero before that. */
const shmcoll_mpi_node *shmcoll_world_node(void);

/* For a communicator on which the program has no call pending. `handle` must outlive the host's
 * exchanges. */
shmcoll_host shmcoll_world_host(const MPI_Comm *handle);

/* Collective. The ranks keep their order. */
int shmcoll_world_split_by_node(MPI_Comm handle, MPI_Comm *node);

/* Whether we have a session of our own, which keeps the host running without MPI_Init. */
bool shmcoll_session_is_open(void);

/* ---- Identities: lineage.c ---- */

typedef struct shmcoll_record shmcoll_record;

/* Our attribute of a communicator. */
typedef struct {
    uint64_t identity;
    uint64_t children;               /* constructor calls so far */
    struct shmcoll_members *members; /* NULL if it has no identity; else all are of this job */
    shmcoll_record *record;          /* the registry's, to be discarded with it; or NULL */
} shmcoll_lineage;

/* Local, in MPI_Init. */
int shmcoll_lineage_begin(void);

/* Local. Sets the attribute if there is none. An error has been raised. */
int shmcoll_lineage_find(MPI_Comm handle, int size, shmcoll_lineage **lineage,
                         shmcoll_mpi_identity *identity);

/* For a host that starts again after it has finalized. */
void shmcoll_lineage_forget_keyvals(void);

/* ---- Errors: errors.c ---- */

/* Between these two the communicator returns its errors, and so do those made from it. Set-up uses
 * them so that the job does not abort if the host has no communicator left. */
MPI_Errhandler shmcoll_errors_return(MPI_Comm handle);
void shmcoll_errors_restore(MPI_Comm handle, MPI_Errhandler handler);

/* ---- The states of communicators: registry.c ---- */

/* Retires the state of a communicator that is being freed. */
void shmcoll_registry_discard(shmcoll_record *gone);

/* Calls `visit` for every state. No other thread may be using MPI. */
void shmcoll_registry_visit(void (*visit)(shmcoll_mpi_comm *comm));

/* For a host that starts again after it has finalized: old handles will name new things. */
void shmcoll_registry_forget_all(void);

/* ---- Multi-node communicators: multi_node.c and multi_node_collectives.c ---- */

/* A node's leader is its lowest rank, and has this rank in the node's team. */
enum { SHMCOLL_NODE_LEADER = 0 };

typedef struct {
    int node;  /* numbered by the order of their leaders */
    int local; /* the rank in the node's team */
} shmcoll_node_rank;

/* What is marked as agreed is the same on all ranks, and so may choose a call's path. */
struct shmcoll_mpi_multi_node {
    shmcoll_team *team;
    char *scratch;                     /* two buffers for a reduce */
    size_t scratch_bytes;              /* agreed: every rank has this much in each */
    MPI_Comm leaders;                  /* MPI_COMM_NULL on the other ranks; returns its errors */
    size_t most_bytes;                 /* agreed: longer messages go to the host */
    shmcoll_operation_set set_to_host; /* agreed */
    bool consecutive;                  /* agreed: each node has one run of ranks */
    shmcoll_node_rank ranks[];         /* by rank in the communicator */
};

extern const shmcoll_mpi_multi_node_functions shmcoll_multi_node_functions;

int shmcoll_multi_node_run(shmcoll_mpi_comm *comm, const shmcoll_mpi_args *args,
                           const shmcoll_mpi_plan *plan);

/* Frees the leaders' communicator while the host still takes calls. Later calls go to the host. */
void shmcoll_multi_node_close(shmcoll_mpi_multi_node *nodes);

/* ---- Requests and datatypes: hook.c, requests.c and types.c ---- */

/* While there is a reference to the hook, the host's progress engine calls shmcoll_mpi_progress().
 * Only for a host that has a hook. If retaining fails, no reference is taken. */
int shmcoll_hook_retain(void);
void shmcoll_hook_release(void);
bool shmcoll_hook_in_use(void);

/* Gives the host back the requests that are kept for reuse, because it is finalizing. */
void shmcoll_requests_leave_host(void);

/* Called each time the host starts, before any datatype function of mpi/front.h. */
void shmcoll_types_create_keyval(void);

#endif
