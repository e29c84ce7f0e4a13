/* What MPICH's own files see of shmcoll, apart from the collectives in offer.h. maint/mpich-graft
 * puts the calls in place. Every object of MPICH depends on this file, so it shows no detail. */
#ifndef SHMCOLL_MPI_CH4_HOOKS_H
#define SHMCOLL_MPI_CH4_HOOKS_H

#include <stdbool.h>

struct MPIR_Comm;
struct MPIR_Datatype;
struct MPIR_Info;
struct MPIR_Request;

/* A member of every communicator. */
typedef struct {
    bool committed;
    bool after_world; /* committed when the world's ranks had agreed on settings and the pool */
    struct MPIDI_SHMCOLL_state *state; /* made by the first collective that we are offered */
} MPIDI_SHMCOLL_comm_t;

/* Returned in place of an MPI error code, which is never negative: MPICH carries on as usual. */
enum { MPIDI_SHMCOLL_PASS = -1 };

/* Returns from the calling function unless `call` passes. */
#define MPIDI_SHMCOLL_OFFER(call)                  \
    do {                                           \
        int shmcoll_result_ = (call);              \
        if (shmcoll_result_ != MPIDI_SHMCOLL_PASS) \
            return shmcoll_result_;                \
    } while (0)

void MPIDI_SHMCOLL_comm_create(struct MPIR_Comm *comm);
/* Collective for MPI_COMM_WORLD. Passes unless it fails. */
int MPIDI_SHMCOLL_comm_commit(struct MPIR_Comm *comm);
void MPIDI_SHMCOLL_comm_free(struct MPIR_Comm *comm);
/* For a predefined communicator in MPI_Finalize, after its attributes' callbacks, which may call
 * collectives. Collective for MPI_COMM_WORLD. */
void MPIDI_SHMCOLL_comm_finalize(const struct MPIR_Comm *comm);
void MPIDI_SHMCOLL_finalize(void);

void MPIDI_SHMCOLL_type_commit(struct MPIR_Datatype *type);
void MPIDI_SHMCOLL_type_free(struct MPIR_Datatype *type);

/* They return NULL or false if the memory is MPICH's to give or to take. */
void *MPIDI_SHMCOLL_alloc_mem(MPI_Aint bytes, const struct MPIR_Info *info);
bool MPIDI_SHMCOLL_free_mem(void *memory);

/* For any persistent collective. Unless it is ours, they return PASS or false. */
int MPIDI_SHMCOLL_persistent_start(struct MPIR_Request *request);
bool MPIDI_SHMCOLL_persistent_free(struct MPIR_Request *request);

/* The last two come before MPICH copies the value out of or into `address`, for any CVAR. */
void MPIDI_SHMCOLL_cvars_register(void);
void MPIDI_SHMCOLL_cvar_read(void *address);
void MPIDI_SHMCOLL_cvar_write(const void *address, const void *value);

#endif
