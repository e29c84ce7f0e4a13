/* Keeps a datatype or an operation alive for a request, although the program may free it. */
#include <pthread.h>
#include <stdlib.h>

#include "preload/backend.h"

/* The host keeps a type, and its handle, for as long as another is made of it. A duplicate would
 * do too, but would run the program's attribute callbacks. */
int shmcoll_front_type_hold(MPI_Datatype type, MPI_Datatype *hold)
{
    return PMPI_Type_contiguous(1, type, hold);
}

void shmcoll_front_type_release(MPI_Datatype hold)
{
    PMPI_Type_free(&hold);
}

/* Nothing can be made of an operation, so MPI_Op_free is put off instead. */
typedef struct held_op {
    MPI_Op op;
    long holders;
    bool freed; /* by the program */
    struct held_op *next;
} held_op;

static held_op *held_ops;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards them; never held in the host */

/* The link to the operation's record, or the one that ends the list. */
static held_op **link_to(MPI_Op op)
{
    held_op **link = &held_ops;
    while (*link && (*link)->op != op)
        link = &(*link)->next;
    return link;
}

int shmcoll_front_op_hold(MPI_Op op)
{
    pthread_mutex_lock(&lock);
    held_op **link = link_to(op);
    if (!*link)
        *link = calloc(1, sizeof **link);
    held_op *held = *link;
    if (held) {
        held->op = op;
        held->holders++;
    }
    pthread_mutex_unlock(&lock);
    return held ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}

void shmcoll_front_op_release(MPI_Op op)
{
    pthread_mutex_lock(&lock);
    held_op **link = link_to(op);
    held_op *unheld = *link && --(*link)->holders == 0 ? *link : NULL;
    if (unheld)
        *link = unheld->next;
    pthread_mutex_unlock(&lock);

    if (unheld && unheld->freed)
        shmcoll_next.Op_free(&op);
    free(unheld);
}

int shmcoll_MPI_Op_free(MPI_Op *op)
{
    pthread_mutex_lock(&lock);
    held_op *held = op ? *link_to(*op) : NULL;
    if (held)
        held->freed = true;
    pthread_mutex_unlock(&lock);

    if (!held)
        return shmcoll_next.Op_free(op);
    *op = MPI_OP_NULL;
    return MPI_SUCCESS;
}
