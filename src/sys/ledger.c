/* Charges shared memory against the node's limit, in the node's ledger or in a private one. */
#include "sys/region.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "config/settings.h"

static shmcoll_ledger private_ledger;
static pthread_once_t private_ledger_named = PTHREAD_ONCE_INIT;

/* The node's ledger, or NULL. Written under `adoption`. */
static shmcoll_pointer adopted;
static pthread_mutex_t adoption = PTHREAD_MUTEX_INITIALIZER;

/* 0 or 1. Publishes nothing. */
static shmcoll_word crowded;

shmcoll_ledger *shmcoll_ledger_current(void)
{
    /* Pairs with the release in shmcoll_ledger_adopt. */
    shmcoll_ledger *ledger = shmcoll_pointer_load_acquire(&adopted);
    return ledger ? ledger : &private_ledger;
}

static void name_private_ledger(void)
{
    shmcoll_make_nonce(private_ledger.id.word);
}

shmcoll_ledger_id shmcoll_ledger_identify(const shmcoll_ledger *ledger)
{
    if (ledger != &private_ledger)
        return ledger->id;
    pthread_once(&private_ledger_named, name_private_ledger);
    /* A forked child has its own copy of the private ledger, so the id includes the process id. */
    return (shmcoll_ledger_id){{ledger->id.word[0], ledger->id.word[1] ^ (uint64_t) getpid()}};
}

/* Unless the user has set it, there is room on each rank for full bulk cells and for 64 teams. */
static uint64_t limit_for(uint32_t ranks)
{
    enum { BULK_BYTES = 2 << 20, TEAMS = 64, SLAB_BYTES = 12 << 10 };
    const uint64_t countable = (uint64_t) INT32_MAX * 1024;
    uint64_t limit = (uint64_t) shmcoll_settings_current().value[SHMCOLL_SETTING_LIMIT];
    char origin[16];
    shmcoll_settings_origin(SHMCOLL_SETTING_LIMIT, origin, sizeof origin);
    if (strcmp(origin, "default") == 0) {
        const uint64_t wanted = ranks * (BULK_BYTES + TEAMS * shmcoll_round_to_pages(SLAB_BYTES));
        limit = wanted > limit ? MAX(limit, MIN(wanted, shmcoll_shm_capacity())) : limit;
    }
    return MIN(limit, countable);
}

/* Orders nothing. */
static shmcoll_word most_ranks;

void shmcoll_ledger_expect(int ranks)
{
    uint32_t known;
    do
        known = shmcoll_load_relaxed(&most_ranks);
    while ((int) known < ranks && !shmcoll_compare_and_swap(&most_ranks, known, (uint32_t) ranks));
}

static uint64_t limit_of(const shmcoll_ledger *ledger)
{
    return ledger == &private_ledger ? limit_for(shmcoll_load_relaxed(&most_ranks))
                                     : ledger->limit_bytes;
}

/* Rounds up, without overflow. */
static uint64_t to_kib(uint64_t bytes)
{
    return bytes / 1024 + (bytes % 1024 != 0);
}

bool shmcoll_ledger_charge(shmcoll_ledger *ledger, uint64_t bytes)
{
    const uint64_t limit_kib = limit_of(ledger) / 1024;
    uint32_t before;
    uint64_t after;
    do {
        before = shmcoll_load_relaxed(&ledger->used_kib);
        after = before + to_kib(bytes);
        if (after > limit_kib)
            return false;
    } while (!shmcoll_compare_and_swap(&ledger->used_kib, before, (uint32_t) after));

    uint32_t peak;
    do
        peak = shmcoll_load_relaxed(&ledger->peak_kib);
    while (peak < after && !shmcoll_compare_and_swap(&ledger->peak_kib, peak, (uint32_t) after));
    return true;
}

void shmcoll_ledger_refund(shmcoll_ledger *ledger, uint64_t bytes)
{
    SHMCOLL_ASSERT(shmcoll_load_relaxed(&ledger->used_kib) >= to_kib(bytes));
    shmcoll_fetch_add(&ledger->used_kib, -(int32_t) to_kib(bytes));
}

void shmcoll_ledger_init(shmcoll_ledger *ledger, int ranks)
{
    shmcoll_make_nonce(ledger->id.word);
    ledger->limit_bytes = limit_for((uint32_t) ranks);
}

bool shmcoll_ledger_adopt(shmcoll_ledger *ledger)
{
    pthread_mutex_lock(&adoption);
    const shmcoll_ledger *current = shmcoll_ledger_current();
    const bool is_new =
        current == &private_ledger || memcmp(&current->id, &ledger->id, sizeof ledger->id) != 0;
    if (is_new) /* pairs with the acquire in shmcoll_ledger_current */
        shmcoll_pointer_store_release(&adopted, ledger);
    pthread_mutex_unlock(&adoption);
    return is_new;
}

void shmcoll_ledger_set_crowded(bool is_crowded)
{
    shmcoll_store_relaxed(&crowded, is_crowded);
}

shmcoll_node_state shmcoll_node_query(void)
{
    const shmcoll_ledger *ledger = shmcoll_ledger_current();
    const uint64_t used = shmcoll_load_relaxed(&ledger->used_kib);
    const uint64_t peak = shmcoll_load_relaxed(&ledger->peak_kib); /* may lag behind `used` */
    return (shmcoll_node_state){
        .used_bytes = used * 1024,
        .peak_bytes = MAX(peak, used) * 1024,
        .limit_bytes = limit_of(ledger),
        .node_wide = ledger != &private_ledger,
        .crowded = shmcoll_load_relaxed(&crowded) != 0,
    };
}
