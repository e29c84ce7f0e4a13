/* The blocking collectives. A call that is ours but cannot run in shared memory goes to MPICH's
 * point-to-point algorithms, never to its release_gather, which has a limit of its own. */
#include "mpi/ch4/call.h"
#include "mpi/ch4/lock.h"
#include "mpi/ch4/shapes.h"

#include "mpi/collectives.h"

#define AS_IS(datatype) (datatype)
#define PARAMETERS(SHAPE) SHAPE##_PARAMETERS MPIR_Comm *comm, MPIDI_SHMCOLL_attr_t attr
#define ARGUMENTS(SHAPE) SHAPE##_ARGUMENTS(AS_IS) comm, attr

/* Only at POSIX would passing lead to release_gather. At DEVICE it lets the netmod have a call that
 * spans nodes. */
static inline bool falls_back(level at, const shmcoll_mpi_comm *state, int result)
{
    return result == SHMCOLL_MPI_USE_HOST && (at == POSIX || (state && !state->bypassed));
}

#define OPERATION(Name, NAME, name, SHAPE, composed)                                          \
    SHMCOLL_INLINE int offer_##name(level at, PARAMETERS(SHAPE))                              \
    {                                                                                         \
        if (!is_ours(at, comm, CHOICE(NAME), composed))                                       \
            return MPIDI_SHMCOLL_PASS;                                                        \
        int result = MPI_SUCCESS;                                                             \
        shmcoll_mpi_comm *state = admit(comm, CHOICE(NAME), &result);                         \
        if (state && (state->bypassed || !SHAPE##_SKIPPED)) {                                 \
            leave_mpich();                                                                    \
            result = CALL(shmcoll_mpi_##name, SHAPE##_ARGUMENTS(public_type) comm->handle);   \
            enter_mpich();                                                                    \
        }                                                                                     \
        return falls_back(at, state, result) ? MPIR_##Name##_impl(ARGUMENTS(SHAPE)) : result; \
    }                                                                                         \
                                                                                              \
    int MPIDI_SHMCOLL_##Name(PARAMETERS(SHAPE))                                               \
    {                                                                                         \
        return offer_##name(DEVICE, ARGUMENTS(SHAPE));                                        \
    }                                                                                         \
                                                                                              \
    int MPIDI_SHMCOLL_POSIX_##Name(PARAMETERS(SHAPE))                                         \
    {                                                                                         \
        return offer_##name(POSIX, ARGUMENTS(SHAPE));                                         \
    }

#define PERSISTENT(...)
#include "mpi/ch4/operations.def"

/* Before 4.1.3, composition "alpha" crashes on MPI_IN_PLACE at a root that does not lead its node,
 * and loses rank 0's operand if that rank has a node to itself. Only the root knows of the first,
 * so "beta" takes every call. */
int MPIDI_SHMCOLL_Reduce_alpha(PARAMETERS(REDUCE))
{
    return is_ours(POSIX, comm, CHOICE(REDUCE), true)
               ? MPIDI_Reduce_intra_composition_beta(ARGUMENTS(REDUCE))
               : MPIDI_SHMCOLL_PASS;
}
