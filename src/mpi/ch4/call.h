/* The steps that every offered call takes before it goes to src/mpi. */
#ifndef SHMCOLL_MPI_CH4_CALL_H
#define SHMCOLL_MPI_CH4_CALL_H

#include "mpi/ch4/comm.h"

#include "util/common.h"

_Static_assert((int) MPIDI_SHMCOLL_PASS == (int) SHMCOLL_MPI_USE_HOST,
               "one is returned as the other");

/* Who makes the offer. */
typedef enum { DEVICE, POSIX } level;

/* What the operation's CVAR says. */
typedef struct {
    bool automatic;
    const char *demanded_by; /* NULL unless it names us */
} choice;

#define CVAR(NAME, suffix) MPIR_CVAR_##NAME##_POSIX_INTRA_ALGORITHM##suffix
#define DEMAND(NAME) "MPIR_CVAR_" #NAME "_POSIX_INTRA_ALGORITHM=shmcoll"
#define CHOICE(NAME)                             \
    ((choice){CVAR(NAME, ) == CVAR(NAME, _auto), \
              CVAR(NAME, ) == CVAR(NAME, _shmcoll) ? DEMAND(NAME) : NULL})

/* Expands the arguments first, since the function may be a macro. */
#define CALL(function, ...) function(__VA_ARGS__)

/* A selection file of the user's keeps its say over `auto`. */
SHMCOLL_INLINE bool has_selection_file(level at)
{
    return MPIR_CVAR_CH4_POSIX_COLL_SELECTION_TUNING_JSON_FILE[0] != '\0' ||
           (at == DEVICE && MPIR_CVAR_CH4_COLL_SELECTION_TUNING_JSON_FILE[0] != '\0');
}

SHMCOLL_INLINE bool is_ours(level at, const MPIR_Comm *comm, choice chosen, bool composed)
{
    if (!chosen.demanded_by && (!chosen.automatic || (composed && has_selection_file(at))))
        return false;
    if (at == POSIX)
        return true;
    /* Our own fallback makes calls on subcommunicators. A composition comes back at POSIX. */
    return !is_subcomm(comm) &&
           (!composed || comm->comm_kind == MPIR_COMM_KIND__INTERCOMM || lies_on_one_node(comm));
}

/* For a call that is ours. Returns NULL if it goes no further, with an error code or
 * SHMCOLL_MPI_USE_HOST in *result. */
SHMCOLL_INLINE shmcoll_mpi_comm *admit(MPIR_Comm *comm, choice chosen, int *result)
{
    MPIDI_SHMCOLL_state_t *known = MPIDI_POSIX_COMM(comm, shmcoll).state;
    shmcoll_mpi_comm *state = known ? &known->shared : NULL;
    if (SHMCOLL_RARELY(!state || has_streams_or_threads(comm)))
        state = MPIDI_SHMCOLL_comm_adopt(comm, result);
    if (state)
        state->demanded_by = chosen.demanded_by;
    return state;
}

#endif
