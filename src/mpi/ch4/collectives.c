/* The collectives that ch4 offers to us (offer.h): decides whether a call is ours, and passes it to
 * src/mpi. */
#include "mpi/ch4/glue.h"

_Static_assert((int) MPIDI_SHMCOLL_PASS == (int) SHMCOLL_MPI_USE_HOST,
               "one is returned as the other");

/* ---- Whether a call is ours ---- */

/* Who makes the offer. */
typedef enum { DEVICE, POSIX } level;

/* What the operation's CVAR says. */
typedef struct {
    bool automatic;
    const char *demanded_by; /* NULL unless it is set to shmcoll */
} choice;

#define CVAR(NAME, suffix) MPIR_CVAR_##NAME##_POSIX_INTRA_ALGORITHM##suffix
#define DEMAND(NAME) "MPIR_CVAR_" #NAME "_POSIX_INTRA_ALGORITHM=shmcoll"
#define CHOICE(NAME)                             \
    ((choice){CVAR(NAME, ) == CVAR(NAME, _auto), \
              CVAR(NAME, ) == CVAR(NAME, _shmcoll) ? DEMAND(NAME) : NULL})

/* If the user has given MPICH a selection file, that file decides what `auto` means. */
SHMCOLL_INLINE bool has_selection_file(level at)
{
    return MPIR_CVAR_CH4_POSIX_COLL_SELECTION_TUNING_JSON_FILE[0] != '\0' ||
           (at == DEVICE && MPIR_CVAR_CH4_COLL_SELECTION_TUNING_JSON_FILE[0] != '\0');
}

/* MPICH composes the basic blocking operations of steps inside and between nodes, and selects
 * their algorithms by those files. Such a call is `composed`. */
SHMCOLL_INLINE bool is_ours(level at, const MPIR_Comm *comm, choice chosen, bool composed)
{
    if (!chosen.demanded_by && (!chosen.automatic || (composed && has_selection_file(at))))
        return false;
    if (at == POSIX)
        return MPIDI_SHMCOLL_enabled;
    /* Calls on subcommunicators come from our own fallback. A composed call on several nodes is
     * left to ch4, which offers its steps inside this node at POSIX. */
    return !is_subcomm(comm) &&
           (!composed || !MPIDI_SHMCOLL_enabled || comm->comm_kind == MPIR_COMM_KIND__INTERCOMM ||
            lies_on_one_node(comm));
}

/* For a call that is ours. Returns NULL if it goes no further, with an error code or
 * SHMCOLL_MPI_USE_HOST in *result. */
SHMCOLL_INLINE shmcoll_mpi_comm *admit(MPIR_Comm *comm, choice chosen, int *result)
{
    MPIDI_SHMCOLL_state_t *known = MPIDI_POSIX_COMM(comm, shmcoll).state;
    shmcoll_mpi_comm *state = known ? &known->shared : NULL;
    if (SHMCOLL_RARELY(!state || has_streams_or_threads(comm)))
        state = MPIDI_SHMCOLL_comm_adopt(comm, result);
    if (!state)
        return NULL;
    state->demanded_by = chosen.demanded_by;
    MPIDI_POSIX_COMM(comm, shmcoll).state->usual =
        state->team && !chosen.demanded_by && !is_subcomm(comm) && !has_selection_file(DEVICE);
    return state;
}

SHMCOLL_INLINE bool is_empty(const shmcoll_mpi_side *side)
{
    MPI_Aint size = 0;
    if (side->count != 0)
        MPIR_Datatype_get_size_macro(side->type, size);
    return size == 0;
}

/* MPICH's bindings return at once from some operations on a rank whose count is 0, without offering
 * the call. Another rank may describe the same empty message with a datatype of size 0, and must
 * then return at once too, unless the communicator is left to MPICH. */
SHMCOLL_INLINE bool must_skip(const shmcoll_mpi_comm *state, const shmcoll_mpi_args *args,
                              const MPIR_Comm *comm)
{
    if (state->bypassed)
        return false;
    switch (args->operation) {
    case SHMCOLL_BCAST:
        return MPICH_SINCE(4, 1) && is_empty(&args->out);
    case SHMCOLL_ALLGATHER:
    case SHMCOLL_ALLTOALL:
        return is_empty(&args->out);
    case SHMCOLL_GATHER:
        return comm->rank == args->root ? is_empty(&args->out) : is_empty(&args->in);
    case SHMCOLL_SCATTER:
        return comm->rank == args->root ? is_empty(&args->in) : is_empty(&args->out);
    default:
        return false;
    }
}

/* Makes a copy, so that the address of `args` is never passed on and the compiler can treat its
 * operation as a constant. An alltoallw's arrays keep their internal types, which types.c reads. */
SHMCOLL_INLINE shmcoll_mpi_args with_public_types(const shmcoll_mpi_args *args)
{
    shmcoll_mpi_args copy = *args;
    copy.in.type = public_type(args->in.type);
    copy.out.type = public_type(args->out.type);
    return copy;
}

/* ---- Blocking ---- */

/* Whether a call can skip all of the above, which reads a dozen cache lines. Most can: they are on
 * a communicator that has had a call run in shared memory, and have elements of a named type. */
SHMCOLL_INLINE bool is_usual(choice chosen, const shmcoll_mpi_args *args, const MPIR_Comm *comm)
{
    const MPIDI_SHMCOLL_state_t *state = MPIDI_POSIX_COMM(comm, shmcoll).state;
    return shmcoll_operations[args->operation].basic && state && state->usual && chosen.automatic &&
           !shmcoll_mpi_timing && !has_global_lock() && !has_streams_or_threads(comm) &&
           (args->operation == SHMCOLL_BARRIER ||
            (args->out.count > 0 && is_named_type(args->out.type)));
}

/* Returns false if the call is to go to MPICH's point-to-point algorithms instead. */
SHMCOLL_INLINE bool run(level at, choice chosen, const shmcoll_mpi_args *args, MPIR_Comm *comm,
                        int *result)
{
    if (!is_ours(at, comm, chosen, shmcoll_operations[args->operation].basic)) {
        *result = MPIDI_SHMCOLL_PASS;
        return true;
    }
    *result = MPI_SUCCESS;
    const shmcoll_mpi_comm *state = admit(comm, chosen, result);
    if (state && !must_skip(state, args, comm)) {
        leave_mpich();
        const shmcoll_mpi_args copy = with_public_types(args);
        *result = shmcoll_mpi_blocking(&copy, comm->handle);
        enter_mpich();
    }
    /* Passing a call could lead to MPICH's release_gather, which has a limit on memory of its own.
     * So only a communicator that we do not serve is passed, at DEVICE, for the netmod to take. */
    return *result != SHMCOLL_MPI_USE_HOST || (at == DEVICE && (!state || state->bypassed));
}

/* ---- Nonblocking and persistent ----
 *
 * MPICH composes none of these, so those that we pass go to its point-to-point schedules. */

/* Marks a persistent request whose schedule is a shmcoll_mpi_request. */
#define OUR_SCHEDULE ((enum MPIR_sched_type)(MPIR_SCHED_GENTRAN + 100))

SHMCOLL_INLINE int start(choice chosen, const shmcoll_mpi_args *args, MPIR_Comm *comm,
                         MPIR_Request **request)
{
    int result = MPIDI_SHMCOLL_PASS;
    const shmcoll_mpi_comm *state =
        is_ours(DEVICE, comm, chosen, false) ? admit(comm, chosen, &result) : NULL;
    if (!state)
        return result;
    if (must_skip(state, args, comm)) {
        *request = MPIR_Request_create_complete(MPIR_REQUEST_KIND__COLL);
        return MPI_SUCCESS;
    }
    MPI_Request started = MPI_REQUEST_NULL;
    const shmcoll_mpi_args copy = with_public_types(args);
    result = shmcoll_mpi_start(&copy, comm->handle, &started);
    if (result == MPI_SUCCESS)
        *request = request_of(started);
    return result;
}

static int prepare(choice chosen, const shmcoll_mpi_args *args, MPIR_Comm *comm,
                   MPIR_Request **wrapped)
{
    int result = MPIDI_SHMCOLL_PASS;
    if (!is_ours(DEVICE, comm, chosen, false) || !admit(comm, chosen, &result))
        return result;
    shmcoll_mpi_request *made = NULL;
    leave_mpich();
    const shmcoll_mpi_args copy = with_public_types(args);
    result = shmcoll_mpi_prepare(&copy, comm->handle, &made);
    enter_mpich();
    if (result != MPI_SUCCESS)
        return result;

    MPIR_Request *request = MPIR_Request_create(MPIR_REQUEST_KIND__PREQUEST_COLL);
    if (!request) {
        shmcoll_mpi_request_free(made);
        return shmcoll_front_raise(comm->handle, MPI_ERR_NO_MEM, "no memory for a request");
    }
    request->comm = comm;
    MPIR_Comm_add_ref(comm);
    remember_persistent(request);
    request->u.persist_coll.sched_type = OUR_SCHEDULE;
    request->u.persist_coll.sched = made;
    request->u.persist_coll.real_request = NULL;
    *wrapped = request;
    return MPI_SUCCESS;
}

int MPIDI_SHMCOLL_persistent_start(MPIR_Request *request)
{
    if (request->u.persist_coll.sched_type != OUR_SCHEDULE)
        return MPIDI_SHMCOLL_PASS;
    MPI_Request inner = MPI_REQUEST_NULL;
    int mpi_errno = shmcoll_mpi_persistent_start(request->u.persist_coll.sched, &inner);
    request->status.MPI_ERROR = mpi_errno;
    if (mpi_errno == MPI_SUCCESS) {
        request->u.persist_coll.real_request = request_of(inner);
        request->cc_ptr = &request_of(inner)->cc;
    }
    return mpi_errno;
}

bool MPIDI_SHMCOLL_persistent_free(MPIR_Request *request)
{
    if (request->u.persist_coll.sched_type != OUR_SCHEDULE)
        return false;
    shmcoll_mpi_request_free(request->u.persist_coll.sched);
    return true;
}

/* ---- Timing ---- */

/* False if the call is not to be timed, or is being timed already. */
static bool start_timer(shmcoll_mpi_timer *timer, shmcoll_mpi_form form,
                        const shmcoll_mpi_args *args, MPIR_Comm *comm, choice chosen)
{
    if (shmcoll_mpi_timer_is_running() || is_subcomm(comm))
        return false;
    int ignored; /* the call itself meets the same failure */
    shmcoll_mpi_comm *state = admit(comm, chosen, &ignored);
    /* A team's ranks number their timed calls, so all must time the same ones. */
    if (form != SHMCOLL_MPI_PERSISTENT && state && must_skip(state, args, comm))
        return false;
    const shmcoll_mpi_args copy = with_public_types(args);
    return shmcoll_mpi_timer_start(timer, form + args->operation, &copy, state);
}

/* MPICH's own algorithm runs after an offer has returned. So to time a call whoever takes it, this
 * makes the call again from the top, and returns its result. */
#define TIME(form, NAME, LIST, chosen, again)                                          \
    if (SHMCOLL_RARELY(shmcoll_mpi_timing)) {                                          \
        shmcoll_mpi_timer timer;                                                       \
        if (start_timer(&timer, SHMCOLL_MPI_##form, ARGS(NAME, LIST), comm, chosen)) { \
            const int timed = again;                                                   \
            shmcoll_mpi_timer_stop(&timer);                                            \
            return timed;                                                              \
        }                                                                              \
    }

/* ---- The entry points ---- */

#define PARAMETERS(LIST) SHMCOLL_MPI_PARAMETERS(LIST, MPI_Aint, MPI_Aint) MPIR_Comm *comm
#define ARGS(NAME, LIST) SHMCOLL_MPI_ARGS(SHMCOLL_##NAME, LIST)

/* The neighbourhood collectives lack the last argument. */
#define LAST_EVEN(...) , __VA_ARGS__
#define LAST_ALL_KNOW LAST_EVEN
#define LAST_OWN_ONLY LAST_EVEN
#define LAST_NEIGHBORS(...)

#define BLOCKING(function, at, NAME, Name, LAST, LIST)                                           \
    static __attribute__((noinline)) int function##_unusual(PARAMETERS(LIST)                     \
                                                                LAST(MPIDI_SHMCOLL_attr_t attr)) \
    {                                                                                            \
        if ((at) == DEVICE)                                                                      \
            TIME(BLOCKING, NAME, LIST, CHOICE(NAME),                                             \
                 MPIR_##Name(SHMCOLL_MPI_ARGUMENTS(LIST) comm LAST(attr)))                       \
        int result;                                                                              \
        if (run(at, CHOICE(NAME), ARGS(NAME, LIST), comm, &result))                              \
            return result;                                                                       \
        return MPIR_##Name##_impl(SHMCOLL_MPI_ARGUMENTS(LIST) comm LAST(attr));                  \
    }                                                                                            \
    int function(PARAMETERS(LIST) LAST(MPIDI_SHMCOLL_attr_t attr))                               \
    {                                                                                            \
        if ((at) != DEVICE || !is_usual(CHOICE(NAME), ARGS(NAME, LIST), comm))                   \
            return function##_unusual(SHMCOLL_MPI_ARGUMENTS(LIST) comm LAST(attr));              \
        const shmcoll_mpi_args copy = with_public_types(ARGS(NAME, LIST));                       \
        const int result = shmcoll_mpi_blocking(&copy, comm->handle);                            \
        return result != SHMCOLL_MPI_USE_HOST                                                    \
                   ? result                                                                      \
                   : MPIR_##Name##_impl(SHMCOLL_MPI_ARGUMENTS(LIST) comm LAST(attr));            \
    }

#define NONBLOCKING(NAME, name, LIST)                                   \
    int MPIDI_SHMCOLL_I##name(PARAMETERS(LIST), MPIR_Request **request) \
    {                                                                   \
        TIME(NONBLOCKING, NAME, LIST, CHOICE(I##NAME),                  \
             MPIR_I##name(SHMCOLL_MPI_ARGUMENTS(LIST) comm, request))   \
        return start(CHOICE(I##NAME), ARGS(NAME, LIST), comm, request); \
    }

#define PERSISTENT(NAME, Name, LIST)                                                           \
    int MPIDI_SHMCOLL_##Name##_init(PARAMETERS(LIST), MPIR_Info *info, MPIR_Request **request) \
    {                                                                                          \
        TIME(PERSISTENT, NAME, LIST, CHOICE(NAME##_INIT),                                      \
             MPIR_##Name##_init(SHMCOLL_MPI_ARGUMENTS(LIST) comm, info, request))              \
        return prepare(CHOICE(NAME##_INIT), ARGS(NAME, LIST), comm, request);                  \
    }

#define OPERATION(NAME, name, Name, in, out, lengths, work, LIST, basic)          \
    BLOCKING(MPIDI_SHMCOLL_##Name, DEVICE, NAME, Name, LAST_##lengths, LIST)      \
    BLOCKING(MPIDI_SHMCOLL_POSIX_##Name, POSIX, NAME, Name, LAST_##lengths, LIST) \
    NONBLOCKING(NAME, name, LIST)                                                 \
    MPIDI_SHMCOLL_IF(basic, PERSISTENT(NAME, Name, LIST))
#include "coll/ops.def"

/* Before 4.1.3, composition "alpha" crashes on MPI_IN_PLACE at a root that does not lead its node,
 * and loses rank 0's operand if that rank has a node to itself. Only the root knows of the first,
 * so "beta" takes every call. */
int MPIDI_SHMCOLL_Reduce_alpha(PARAMETERS(REDUCE), MPIDI_SHMCOLL_attr_t attr)
{
    return is_ours(POSIX, comm, CHOICE(REDUCE), true)
               ? MPIDI_Reduce_intra_composition_beta(SHMCOLL_MPI_ARGUMENTS(REDUCE) comm, attr)
               : MPIDI_SHMCOLL_PASS;
}
