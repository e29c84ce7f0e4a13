/* The shared half of the directory; directory.h gives the protocol. */
#include <errno.h>
#include <string.h>

#include "team/team.h"

/* Enough for a few patterns of communicators, and for each rank's own. */
static uint32_t most_kept(const shmcoll_directory *directory)
{
    return 16 + 2 * (uint32_t) directory->ranks;
}

/* False, without the lock, if the lists can no longer be trusted. */
static bool lock(shmcoll_directory *directory)
{
    /* The ranks of a new team come at the same moment, and each holds the lock only briefly. */
    enum { TRIES = 1000 };
    shmcoll_directory_header *shared = directory->shared;
    int error = EBUSY;
    for (int tries = 0; tries < TRIES && (error = pthread_mutex_trylock(&shared->lock)) == EBUSY;
         tries++)
        shmcoll_cpu_relax();
    if (error == EBUSY)
        error = pthread_mutex_lock(&shared->lock);
    if (error == EOWNERDEAD) {
        shared->broken = true;
        error = pthread_mutex_consistent(&shared->lock);
    }
    if (error == 0 && shared->broken)
        pthread_mutex_unlock(&shared->lock);
    return error == 0 && !shared->broken;
}

static void unlock(shmcoll_directory *directory)
{
    pthread_mutex_unlock(&directory->shared->lock);
}

/* ---- Entries ---- */

static uint32_t number_of(const shmcoll_directory *directory, const shmcoll_entry *entry)
{
    return (uint32_t) (entry - directory->entries);
}

static void push(const shmcoll_directory *directory, uint32_t *list, shmcoll_entry *entry)
{
    entry->next = *list;
    *list = number_of(directory, entry);
}

static shmcoll_entry *pop(const shmcoll_directory *directory, uint32_t *link)
{
    shmcoll_entry *entry = &directory->entries[*link];
    *link = entry->next;
    return entry;
}

static shmcoll_team_header *header_of(const shmcoll_directory *directory,
                                      const shmcoll_entry *entry)
{
    return (shmcoll_team_header *) shmcoll_pool_at(&directory->pool, entry->region.first);
}

/* The table's pages are reserved as it grows. NULL if there is no room. */
static shmcoll_entry *new_entry(shmcoll_directory *directory)
{
    shmcoll_directory_header *shared = directory->shared;
    if (shared->unused)
        return pop(directory, &shared->unused);
    const size_t page_bytes = directory->pool.page_bytes;
    shmcoll_entry *entry = &directory->entries[shared->entry_count + 1];
    if (shared->entry_count + 1 == directory->most_entries ||
        ((shared->entry_count + 1) * sizeof *entry % page_bytes == 0 &&
         shmcoll_pages_reserve(entry, page_bytes) != SHMCOLL_OK))
        return NULL;
    shared->entry_count++;
    return entry;
}

/* ---- Giving memory up ---- */

static shmcoll_extent unlist_bulk(shmcoll_directory *directory, shmcoll_entry *entry)
{
    const shmcoll_extent bulk = entry->bulk;
    uint32_t *link = &directory->shared->with_bulk;
    if (bulk.count == 0)
        return bulk;
    while (*link != number_of(directory, entry))
        link = &directory->entries[*link].next_bulk;
    *link = entry->next_bulk;
    entry->bulk = (shmcoll_extent){0};
    return bulk;
}

static void drop(shmcoll_directory *directory, shmcoll_entry *entry)
{
    SHMCOLL_ASSERT(shmcoll_load_relaxed(&entry->references) == 0);
    shmcoll_extent bulk = unlist_bulk(directory, entry);
    shmcoll_pool_return(&directory->pool, &bulk);
    shmcoll_pool_return(&directory->pool, &entry->region);
    shmcoll_fetch_add(&entry->serial, 1);
    shmcoll_fetch_add(&directory->shared->drops, 1);
    push(directory, &directory->shared->unused, entry);
}

static bool drop_oldest_kept(shmcoll_directory *directory)
{
    uint32_t *link = &directory->shared->kept;
    if (!*link)
        return false;
    while (directory->entries[*link].next)
        link = &directory->entries[*link].next;
    directory->shared->kept_count--;
    drop(directory, pop(directory, link));
    return true;
}

/* Keeps or drops the teams that have been freed since the lock was last taken. */
static void collect_freed(shmcoll_directory *directory)
{
    shmcoll_directory_header *shared = directory->shared;
    uint32_t freed;
    /* The swap pairs with the one in shmcoll_directory_release. */
    do
        freed = shmcoll_load_relaxed(&shared->freed);
    while (freed && !shmcoll_compare_and_swap(&shared->freed, freed, 0));
    while (freed) {
        shmcoll_entry *entry = pop(directory, &freed);
        if (shmcoll_load_relaxed(&entry->balance) || shmcoll_load_relaxed(&entry->unfit)) {
            drop(directory, entry);
        } else {
            push(directory, &shared->kept, entry);
            shared->kept_count++;
        }
    }
    while (shared->kept_count > most_kept(directory))
        drop_oldest_kept(directory);
}

/* Takes the bulk cells of the idle team that has had them longest. There are none if no team is. */
static shmcoll_extent take_idle_bulk(shmcoll_directory *directory, const shmcoll_entry **owner)
{
    for (uint32_t next = directory->shared->with_bulk; next;) {
        shmcoll_entry *entry = &directory->entries[next];
        next = entry->next_bulk;
        *owner = entry;
        if (shmcoll_bulk_revoke(header_of(directory, entry)->statuses, entry->size))
            return unlist_bulk(directory, entry);
    }
    return (shmcoll_extent){0};
}

static bool make_room(shmcoll_directory *directory)
{
    if (drop_oldest_kept(directory))
        return true;
    const shmcoll_entry *owner;
    shmcoll_extent bulk = take_idle_bulk(directory, &owner);
    const bool found = bulk.count > 0;
    shmcoll_pool_return(&directory->pool, &bulk);
    return found;
}

bool shmcoll_directory_make_room(void)
{
    shmcoll_directory *directory = shmcoll_directory_current();
    if (!directory || !lock(directory))
        return false;
    const uint32_t drops = shmcoll_load_relaxed(&directory->shared->drops);
    collect_freed(directory);
    const bool made =
        drops != shmcoll_load_relaxed(&directory->shared->drops) || make_room(directory);
    unlock(directory);
    return made;
}

void shmcoll_directory_drop_kept(shmcoll_directory *directory)
{
    if (!lock(directory))
        return;
    collect_freed(directory);
    while (drop_oldest_kept(directory))
        continue;
    unlock(directory);
}

/* ---- Taking memory ---- */

static shmcoll_place place_of(shmcoll_directory *directory, int32_t node_rank)
{
    shmcoll_node_rank *rank = &directory->shared->ranks[node_rank];
    if (!rank->located)
        rank->place = shmcoll_place_locate(rank->cpus);
    rank->located = true;
    return rank->place;
}

/* Makes room until the pages are granted. `members` are ranks of the node. */
static shmcoll_status take_pages(shmcoll_directory *directory, uint32_t head, uint32_t each,
                                 const int *members, int32_t size, shmcoll_extent *extent)
{
    int32_t *numa = calloc((size_t) size, sizeof *numa);
    bool spread = false;
    for (int32_t rank = 0; numa && rank < size; rank++) {
        numa[rank] = place_of(directory, members[rank]).numa;
        spread |= numa[rank] != numa[0];
    }
    /* The caller is a member, so if all share a NUMA node the pages come to lie there anyway. */
    shmcoll_status status;
    do
        status =
            shmcoll_pool_take(&directory->pool, head, each, size, spread ? numa : NULL, extent);
    while (status != SHMCOLL_OK && make_room(directory));
    free(numa);
    return status;
}

static shmcoll_status create_region(shmcoll_directory *directory, shmcoll_entry *entry,
                                    const int *members)
{
    const size_t page_bytes = directory->pool.page_bytes;
    const shmcoll_status status = take_pages(
        directory, (uint32_t) howmany(shmcoll_team_header_bytes(entry->size), page_bytes),
        (uint32_t) howmany(sizeof(shmcoll_channel_slab), page_bytes), members, entry->size,
        &entry->region);
    if (status != SHMCOLL_OK)
        return status;
    shmcoll_team_header *header = header_of(directory, entry);
    shmcoll_team_configure(&header->config, entry->size);
    for (int32_t rank = 0; rank < entry->size; rank++) {
        header->statuses[rank].process = directory->shared->ranks[members[rank]].process;
        header->statuses[rank].place = place_of(directory, members[rank]);
        header->statuses[rank].node_rank = members[rank];
    }
    return SHMCOLL_OK;
}

shmcoll_status shmcoll_directory_take_bulk(const shmcoll_team *team, uint64_t bytes,
                                           shmcoll_extent *extent)
{
    shmcoll_directory *directory = team->listing.directory;
    shmcoll_entry *entry = team->listing.entry;
    const shmcoll_ledger *ledger = directory->pool.ledger;
    const size_t page_bytes = directory->pool.page_bytes;
    const uint64_t size = (uint64_t) team->size;
    if (!lock(directory))
        return SHMCOLL_DECLINED_SYSTEM;
    collect_freed(directory);

    /* Past half of the limit, idle cells go first. Those of the same ranks serve as they are. */
    uint32_t each = (uint32_t) howmany(bytes, page_bytes);
    *extent = (shmcoll_extent){0};
    while (shmcoll_load_relaxed(&ledger->used_kib) * UINT64_C(1024) + bytes * size >
           ledger->limit_bytes / 2) {
        const shmcoll_entry *owner = entry;
        *extent = take_idle_bulk(directory, &owner);
        if (extent->count == 0 ||
            (owner->members == entry->members && extent->count == each * size))
            break;
        shmcoll_pool_return(&directory->pool, extent);
    }

    shmcoll_status status = SHMCOLL_OK;
    if (extent->count == 0) {
        while (bytes > shmcoll_bulk_half_of_rest(team->size) && drop_oldest_kept(directory))
            continue;
        int *members = calloc(size, sizeof *members);
        for (int32_t rank = 0; members && rank < team->size; rank++)
            members[rank] = team->watchdog.statuses[rank].node_rank;
        status = members ? SHMCOLL_DECLINED_LIMIT : SHMCOLL_DECLINED_SYSTEM;
        for (bytes = MIN(bytes, shmcoll_bulk_half_of_rest(team->size));
             members && status != SHMCOLL_OK && bytes >= SHMCOLL_LEAST_BULK_BYTES; bytes /= 2)
            status = take_pages(directory, 0, (uint32_t) howmany(bytes, page_bytes), members,
                                team->size, extent);
        free(members);
    }
    if (status == SHMCOLL_OK) {
        uint32_t *link = &directory->shared->with_bulk;
        while (*link)
            link = &directory->entries[*link].next_bulk;
        *link = number_of(directory, entry);
        entry->next_bulk = 0;
        entry->bulk = *extent;
    }
    unlock(directory);
    return status;
}

void shmcoll_directory_return_bulk(const shmcoll_team *team)
{
    shmcoll_directory *directory = team->listing.directory;
    if (!lock(directory))
        return;
    shmcoll_extent bulk = unlist_bulk(directory, team->listing.entry);
    shmcoll_pool_return(&directory->pool, &bulk);
    unlock(directory);
}

/* ---- Coming and going ---- */

/* For the first rank to come. NULL if there is no room even for an entry. */
static shmcoll_entry *decide(shmcoll_directory *directory, uint64_t hash, const int *members,
                             int32_t size)
{
    shmcoll_directory_header *shared = directory->shared;
    const uint64_t settings = shmcoll_settings_stamp();
    collect_freed(directory);

    shmcoll_entry *entry = NULL;
    for (uint32_t *link = &shared->kept; *link; link = &directory->entries[*link].next) {
        const shmcoll_entry *kept = &directory->entries[*link];
        if (kept->members != hash || kept->settings != settings)
            continue;
        shared->kept_count--;
        entry = pop(directory, link);
        entry->generation++;
        break;
    }
    if (!entry) {
        if (!(entry = new_entry(directory)))
            return NULL;
        entry->members = hash;
        entry->settings = settings;
        entry->size = size;
        entry->generation = 1;
        entry->status = create_region(directory, entry, members);
    }
    entry->absent = size;
    /* Relaxed: the lock publishes them. */
    shmcoll_store_relaxed(&entry->references, entry->status == SHMCOLL_OK ? (uint32_t) size : 0);
    shmcoll_store_relaxed(&entry->balance, 0);
    shmcoll_store_relaxed(&entry->unfit, 0);
    return entry;
}

/* What a rank adds to a sum that is 0 exactly when all ranks have added the same `value`. */
static uint64_t share_of(uint64_t value, bool is_leader, int32_t size)
{
    return is_leader ? value * (uint64_t) (size - 1) : -value;
}

shmcoll_status shmcoll_directory_enter(shmcoll_directory *directory, uint64_t identity,
                                       const int *members, int32_t rank, int32_t size,
                                       shmcoll_listing *listing)
{
    shmcoll_directory_header *shared = directory->shared;
    uint64_t hash = (uint64_t) size;
    for (int32_t i = 0; i < size; i++)
        hash = shmcoll_mix(hash, (uint64_t) members[i]);
    if (!lock(directory))
        return SHMCOLL_DECLINED_SYSTEM;

    uint32_t *link = &shared->forming;
    while (*link && (directory->entries[*link].identity != identity ||
                     directory->entries[*link].members != hash))
        link = &directory->entries[*link].next;
    if (!*link) {
        /* While a team without an entry is forming, a rank cannot tell whether it is the first of
         * its own, so no new entry is made. */
        shmcoll_entry *decided = shared->unlisted ? NULL : decide(directory, hash, members, size);
        if (!decided) {
            shared->unlisted += share_of(shmcoll_mix(hash, identity), rank == SHMCOLL_LEADER, size);
            unlock(directory);
            return SHMCOLL_DECLINED_FULL;
        }
        decided->identity = identity;
        push(directory, link = &shared->forming, decided);
    }

    shmcoll_entry *entry = &directory->entries[*link];
    const shmcoll_status status = (shmcoll_status) entry->status;
    *listing =
        (shmcoll_listing){directory,         entry,         shmcoll_load_relaxed(&entry->serial),
                          entry->generation, entry->region, NULL};
    if (--entry->absent == 0) {
        pop(directory, link);
        if (status != SHMCOLL_OK)
            push(directory, &shared->unused, entry);
    }
    unlock(directory);
    return status;
}

void shmcoll_directory_release(const shmcoll_listing *listing, int32_t rank, int32_t size,
                               uint32_t position, bool fit)
{
    shmcoll_entry *entry = listing->entry;
    shmcoll_word *freed = &listing->directory->shared->freed;
    shmcoll_fetch_add(&entry->balance, (int32_t) share_of(position, rank == SHMCOLL_LEADER, size));
    if (!fit)
        shmcoll_store_relaxed(&entry->unfit, 1);
    /* Pairs with the other ranks' subtractions: the last one sees all that they did. */
    if (shmcoll_fetch_add(&entry->references, -1) != 1)
        return;
    /* Every rank has come and gone, so the entry is in no list. The swap pairs with the one in
     * collect_freed. */
    do
        entry->next = shmcoll_load_relaxed(freed);
    while (!shmcoll_compare_and_swap(freed, entry->next, number_of(listing->directory, entry)));
}
