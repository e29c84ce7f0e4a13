/* The functions that ch4 offers its collectives to. Each takes the arguments of MPICH's own, which
 * differ between versions, and returns an MPI error code or MPIDI_SHMCOLL_PASS.
 *
 * MPIDI_SHMCOLL_<Name> is called first in MPID_<Name>. It takes a communicator that lies on one
 * node, whose calls ch4's compositions would relay through rank 0. MPIDI_SHMCOLL_POSIX_<Name> is
 * called first in the POSIX module, and takes the steps that a composition makes inside a node. */
#ifndef SHMCOLL_MPI_CH4_OFFER_H
#define SHMCOLL_MPI_CH4_OFFER_H

/* Expands to its other arguments if the first, the column `basic` of ops.def, is 1. */
#define MPIDI_SHMCOLL_IF(basic, ...) MPIDI_SHMCOLL_IF_##basic(__VA_ARGS__)
#define MPIDI_SHMCOLL_IF_0(...)
#define MPIDI_SHMCOLL_IF_1(...) __VA_ARGS__

#define OPERATION(NAME, name, Name, in, out, lengths, work, LIST, basic)             \
    __typeof__(MPIR_##Name##_impl) MPIDI_SHMCOLL_##Name, MPIDI_SHMCOLL_POSIX_##Name; \
    __typeof__(MPIR_I##name##_impl) MPIDI_SHMCOLL_I##name;                           \
    MPIDI_SHMCOLL_IF(basic, __typeof__(MPIR_##Name##_init_impl) MPIDI_SHMCOLL_##Name##_init;)
#include "coll/ops.def"

/* Called first in ch4's composition "alpha" of reduce, in the versions where that is faulty. */
__typeof__(MPIR_Reduce_impl) MPIDI_SHMCOLL_Reduce_alpha;

#endif
