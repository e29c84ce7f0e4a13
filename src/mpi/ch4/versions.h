/* MPICH's private headers, and the few things in them that differ from 4.0 to 5.0. It comes
 * before any system header, because MPICH chooses the C library's features. */
#ifndef SHMCOLL_MPI_CH4_VERSIONS_H
#define SHMCOLL_MPI_CH4_VERSIONS_H

#include "mpidimpl.h"

#define MPICH_SINCE(major, minor) (MPICH_NUMVERSION >= (major) *10000000 + (minor) *100000)

/* The last argument of a blocking collective, and a value for it that asks for nothing. */
#if MPICH_SINCE(5, 0)
typedef int MPIDI_SHMCOLL_attr_t;
#define NO_ATTRIBUTES 0
#elif MPICH_SINCE(4, 2)
typedef MPIR_Errflag_t MPIDI_SHMCOLL_attr_t;
#define NO_ATTRIBUTES MPIR_ERR_NONE
#else
typedef MPIR_Errflag_t *MPIDI_SHMCOLL_attr_t;
#define NO_ATTRIBUTES (&(MPIR_Errflag_t){MPIR_ERR_NONE})
#endif

/* The end of the arguments for packing and unpacking. */
#if MPICH_SINCE(4, 1)
#define NO_PACKING_FLAGS , MPIR_TYPEREP_FLAG_NONE
#else
#define NO_PACKING_FLAGS
#endif

/* Progress hooks have a VCI, where -1 means all. */
#if MPICH_SINCE(4, 3)
#define ANY_VCI -1,
#define VCI_PARAMETER int vci __attribute__((unused)),
#else
#define ANY_VCI
#define VCI_PARAMETER
#endif

/* Lets MPI_Finalize free a persistent request that the user has not. */
static inline void remember_persistent(MPIR_Request *request)
{
#if MPICH_SINCE(4, 2)
    MPIR_Comm_save_inactive_request(request->comm, request);
#else
    (void) request;
#endif
}

/* Since 5.0 the bindings replace each predefined datatype with one named for its size and kind. */
static inline MPI_Datatype internal_type(MPI_Datatype type)
{
#if MPICH_SINCE(5, 0)
    MPIR_DATATYPE_REPLACE_BUILTIN(type);
#endif
    return type;
}

/* Whether it is a built-in type that the program named, and not an empty one such as MPI_LB. */
static inline bool is_named_type(MPI_Datatype type)
{
#if MPICH_SINCE(5, 0)
    if (!(type & MPIR_TYPE_INDEX_MASK))
        return false;
#endif
    return HANDLE_IS_BUILTIN(type) && MPIR_Datatype_get_basic_size(type) > 0;
}

static inline MPI_Datatype public_type(MPI_Datatype type)
{
#if MPICH_SINCE(5, 0)
    if (!HANDLE_IS_BUILTIN(type) || !MPIR_DATATYPE_IS_INTERNAL(type))
        return type;
    if (type & MPIR_TYPE_INDEX_MASK)
        return MPIR_DATATYPE_GET_ORIG_BUILTIN(type);
    /* MPICH's own calls do not remember a public type, so any of that size and kind will do,
     * except MPI_CHAR, which cannot be reduced. */
    for (int i = 1; i < MPIR_DATATYPE_N_BUILTIN; i++)
        if (MPIR_Internal_types[i].internal_type == (type | i) &&
            MPIR_Internal_types[i].dtype != MPI_CHAR)
            return MPIR_Internal_types[i].dtype;
#endif
    return type;
}

/* For a rank of an intracommunicator; -1 if it was not started together with the calling process.
 */
static inline int world_rank_of(MPIR_Comm *comm, int rank)
{
#if MPICH_SINCE(5, 0)
    const MPIR_Lpid process = MPIR_comm_rank_to_lpid(comm, rank);
    return MPIR_LPID_WORLD_INDEX(process) == 0 ? (int) MPIR_LPID_WORLD_RANK(process) : -1;
#else
    uint64_t process = 0;
    MPID_Comm_get_lpid(comm, rank, &process, false);
    return process < (uint64_t) MPIR_Process.size ? (int) process : -1;
#endif
}

/* No two live communicators of a process have the same. Since 5.0 one that MPICH makes for itself
 * may have another's context id. */
static inline uint64_t identity_of(const MPIR_Comm *comm)
{
#if MPICH_SINCE(5, 0)
    return (uint64_t) comm->context_id << 1 | !!(comm->attr & MPIR_COMM_ATTR__SUBCOMM);
#else
    return comm->context_id;
#endif
}

/* A stream is polled only by its owner, and a thread communicator has ranks that are threads. */
static inline bool has_streams_or_threads(const MPIR_Comm *comm)
{
#if MPICH_SINCE(4, 2)
    return comm->stream_comm_type != MPIR_STREAM_COMM_NONE || comm->threadcomm;
#elif MPICH_SINCE(4, 1)
    return comm->stream_comm_type != MPIR_STREAM_COMM_NONE;
#else
    (void) comm;
    return false;
#endif
}

#endif
