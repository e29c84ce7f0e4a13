/* The large private buffers that a call in bulk cells needs. They belong to the process and are
 * lent to calls, so their number follows that of the calls under way, and not that of the teams. */
#include "team/team.h"

enum { MOST_IDLE = 16 };

static struct {
    pthread_mutex_t lock; /* guards the rest */
    shmcoll_scratch idle[MOST_IDLE];
    int count;
} lender = {.lock = PTHREAD_MUTEX_INITIALIZER};

static size_t bytes_of(shmcoll_scratch scratch)
{
    return (size_t) (scratch.sink - scratch.source);
}

shmcoll_scratch shmcoll_scratch_borrow(size_t span_bytes)
{
    shmcoll_scratch found = {0};
    pthread_mutex_lock(&lender.lock);
    for (int i = lender.count - 1; i >= 0 && !found.source; i--) {
        if (bytes_of(lender.idle[i]) >= span_bytes) {
            found = lender.idle[i];
            lender.idle[i] = lender.idle[--lender.count];
        }
    }
    pthread_mutex_unlock(&lender.lock);
    return found.source ? found : shmcoll_scratch_create(span_bytes);
}

/* When there are too many, the shortest goes. So one that is long enough for every team remains. */
void shmcoll_scratch_return(shmcoll_scratch scratch)
{
    pthread_mutex_lock(&lender.lock);
    if (lender.count < MOST_IDLE) {
        lender.idle[lender.count++] = scratch;
        scratch.source = NULL;
    }
    for (int i = 0; scratch.source && i < MOST_IDLE; i++) {
        const shmcoll_scratch other = lender.idle[i];
        if (bytes_of(other) < bytes_of(scratch)) {
            lender.idle[i] = scratch;
            scratch = other;
        }
    }
    pthread_mutex_unlock(&lender.lock);
    free(scratch.source);
}
