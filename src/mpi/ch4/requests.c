/* The nonblocking and the persistent collectives. MPICH composes none of them, so those that we
 * pass go to its point-to-point schedules. */
#include "mpi/ch4/call.h"
#include "mpi/ch4/lock.h"
#include "mpi/ch4/progress.h"
#include "mpi/ch4/shapes.h"
#include "mpi/collectives.h"

/* Marks a persistent request whose schedule is a shmcoll_mpi_persistent. */
#define OUR_SCHEDULE ((enum MPIR_sched_type)(MPIR_SCHED_GENTRAN + 100))

/* Returns NULL if the call goes no further, with its result in *result. */
SHMCOLL_INLINE shmcoll_mpi_comm *take(MPIR_Comm *comm, choice chosen, int *result)
{
    *result = MPIDI_SHMCOLL_PASS;
    return is_ours(DEVICE, comm, chosen, false) ? admit(comm, chosen, result) : NULL;
}

static int wrap_persistent(shmcoll_mpi_persistent *made, MPIR_Comm *comm, MPIR_Request **wrapped)
{
    MPIR_Request *request = MPIR_Request_create(MPIR_REQUEST_KIND__PREQUEST_COLL);
    if (!request) {
        shmcoll_mpi_persistent_free(made);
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
    shmcoll_mpi_persistent_free(request->u.persist_coll.sched);
    return true;
}

#define OPERATION(Name, NAME, name, SHAPE, composed)                                               \
    int MPIDI_SHMCOLL_I##name(SHAPE##_PARAMETERS MPIR_Comm *comm, MPIR_Request **request)          \
    {                                                                                              \
        int result;                                                                                \
        const shmcoll_mpi_comm *state = take(comm, CHOICE(I##NAME), &result);                      \
        if (!state)                                                                                \
            return result;                                                                         \
        if (!state->bypassed && SHAPE##_SKIPPED) {                                                 \
            *request = MPIR_Request_create_complete(MPIR_REQUEST_KIND__COLL);                      \
            return MPI_SUCCESS;                                                                    \
        }                                                                                          \
        MPI_Request started = MPI_REQUEST_NULL;                                                    \
        result = CALL(shmcoll_mpi_i##name, SHAPE##_ARGUMENTS(public_type) comm->handle, &started); \
        if (result == MPI_SUCCESS)                                                                 \
            *request = request_of(started);                                                        \
        return result;                                                                             \
    }

#define PERSISTENT(Name, NAME, name, SHAPE)                                                      \
    int MPIDI_SHMCOLL_##Name##_init(SHAPE##_PARAMETERS MPIR_Comm *comm, MPIR_Info *info,         \
                                    MPIR_Request **request)                                      \
    {                                                                                            \
        (void) info;                                                                             \
        int result;                                                                              \
        if (!take(comm, CHOICE(NAME##_INIT), &result))                                           \
            return result;                                                                       \
        shmcoll_mpi_persistent *made = NULL;                                                     \
        leave_mpich();                                                                           \
        result =                                                                                 \
            CALL(shmcoll_mpi_##name##_init, SHAPE##_ARGUMENTS(public_type) comm->handle, &made); \
        enter_mpich();                                                                           \
        return result == MPI_SUCCESS ? wrap_persistent(made, comm, request) : result;            \
    }

#include "mpi/ch4/operations.def"
