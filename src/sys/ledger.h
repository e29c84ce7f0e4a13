/* The count of shared memory that a job holds on a node. Until shmcoll_node_attach succeeds, a
 * process has a private one. A ledger lasts until the process exits. */
#ifndef SHMCOLL_SYS_LEDGER_H
#define SHMCOLL_SYS_LEDGER_H

#include "util/atomic.h"

/* Equal in two processes only if they count in the same ledger. */
typedef struct {
    uint64_t word[2];
} shmcoll_ledger_id;

typedef struct {
    /* Written before any other rank sees the ledger, and never again. */
    shmcoll_ledger_id id;
    uint64_t limit_bytes;
    /* Any rank changes these, by atomic updates. They publish no other data. */
    shmcoll_word used_kib;
    shmcoll_word peak_kib;
} shmcoll_ledger;

/* The ledger that this process charges now. */
shmcoll_ledger *shmcoll_ledger_current(void);

shmcoll_ledger_id shmcoll_ledger_identify(const shmcoll_ledger *ledger);

/* False, with nothing charged, if the limit would be passed. */
bool shmcoll_ledger_charge(shmcoll_ledger *ledger, uint64_t bytes);

void shmcoll_ledger_refund(shmcoll_ledger *ledger, uint64_t bytes);

/* Prepares zeroed shared memory as a ledger with this process's limit. */
void shmcoll_ledger_init(shmcoll_ledger *ledger);

/* Makes `ledger` the current one; it must then stay mapped. False if another thread of this process
 * has already adopted it through a mapping of its own. */
bool shmcoll_ledger_adopt(shmcoll_ledger *ledger);

/* What shmcoll_node_query reports from now on. */
void shmcoll_ledger_set_crowded(bool is_crowded);

#endif
