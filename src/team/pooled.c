/* Teams in the node's pool: attaching the pool, and each process's half of making, keeping and
 * taking over a team. directory.h gives the protocol. */
#include <string.h>
#include <sys/mman.h>

#include "sys/cpus.h"
#include "team/team.h"
#include "util/error.h"

/* Written under `adoption`. */
static shmcoll_pointer current;
static pthread_mutex_t adoption = PTHREAD_MUTEX_INITIALIZER;

shmcoll_directory *shmcoll_directory_current(void)
{
    /* Pairs with the release in adopt. */
    shmcoll_directory *directory = shmcoll_pointer_load_acquire(&current);
    return directory && directory->process == shmcoll_process_id() ? directory : NULL;
}

/* ---- Attaching ---- */

/* The segment has the header, the bits of the pages, the entries and then the pages. */
typedef struct {
    uint64_t bits_at, entries_at, pages_at, bytes;
    uint32_t pages, entries;
} layout;

static layout layout_for(int ranks, uint64_t pool_bytes)
{
    enum { SPARE_ENTRIES = 4096 }; /* for teams that are declined */
    const uint64_t page_bytes = shmcoll_page_bytes();
    layout parts = {.pages = (uint32_t) MIN(pool_bytes / page_bytes, INT32_MAX)};
    parts.entries = parts.pages / 2 + SPARE_ENTRIES;
    parts.bits_at = sizeof(shmcoll_directory_header) + (uint64_t) ranks * sizeof(shmcoll_node_rank);
    parts.entries_at = shmcoll_round_to_pages(parts.bits_at + howmany(parts.pages, NBBY));
    parts.pages_at =
        parts.entries_at + shmcoll_round_to_pages(parts.entries * sizeof(shmcoll_entry));
    parts.bytes = parts.pages_at + parts.pages * page_bytes;
    return parts;
}

static shmcoll_status create_pool(shmcoll_segment *segment, layout parts)
{
    const shmcoll_status status = shmcoll_segment_create_sparse(
        segment, parts.bytes, parts.entries_at + shmcoll_page_bytes());
    if (status != SHMCOLL_OK)
        return status;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    const int error =
        pthread_mutex_init(&((shmcoll_directory_header *) segment->base)->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    return error ? SHMCOLL_DECLINED_SYSTEM : SHMCOLL_OK;
}

static shmcoll_status join_pool(shmcoll_segment *segment, const shmcoll_segment_id *id,
                                const shmcoll_host *host)
{
    const shmcoll_status status = segment->creator ? SHMCOLL_OK : shmcoll_segment_open(segment, id);
    if (status != SHMCOLL_OK)
        return status;
    /* A core dump would read, and so allocate, every page. */
    madvise(segment->base, (size_t) id->bytes, MADV_DONTDUMP);
    shmcoll_node_rank *own = &((shmcoll_directory_header *) segment->base)->ranks[host->rank];
    own->process = shmcoll_process_self();
    return shmcoll_cpus_describe(host->cpus, own->cpus, sizeof own->cpus);
}

/* False if another thread of this process is a rank too, and has adopted its own mapping. */
static bool adopt(shmcoll_directory *directory, const shmcoll_segment *segment, layout parts,
                  int ranks)
{
    static shmcoll_segment_id adopted;
    pthread_mutex_lock(&adoption);
    const bool is_new = memcmp(&adopted, &segment->segment_id, sizeof adopted) != 0;
    if (is_new) {
        adopted = segment->segment_id;
        *directory = (shmcoll_directory){
            .shared = (shmcoll_directory_header *) segment->base,
            .entries = (shmcoll_entry *) (segment->base + parts.entries_at),
            .most_entries = parts.entries,
            .ranks = ranks,
            .process = shmcoll_process_id(),
            .pool = {segment->base + parts.pages_at, shmcoll_page_bytes(), parts.pages,
                     (uint8_t *) segment->base + parts.bits_at, shmcoll_ledger_current()},
            .kept_lock = PTHREAD_MUTEX_INITIALIZER,
            .earlier = shmcoll_directory_current()};
        shmcoll_pointer_store_release(&current,
                                      directory); /* pairs with shmcoll_directory_current */
    }
    pthread_mutex_unlock(&adoption);
    return is_new;
}

shmcoll_status shmcoll_pool_attach(const shmcoll_host *host)
{
    shmcoll_exchanges exchanges;
    shmcoll_status status = shmcoll_exchanges_begin(&exchanges, host);
    if (status != SHMCOLL_OK)
        return status;
    const shmcoll_node_state node = shmcoll_node_query();
    shmcoll_directory *directory = malloc(sizeof *directory);
    shmcoll_segment segment = {0};
    shmcoll_vote vote = {0};

    status = node.node_wide && directory ? SHMCOLL_OK : SHMCOLL_DECLINED_SYSTEM;
    if (status == SHMCOLL_OK && host->rank == SHMCOLL_LEADER) {
        /* Twice what can be in use, so that gaps between regions cause no refusal. */
        vote.size = 2 * MIN(node.limit_bytes, shmcoll_shm_capacity());
        status = create_pool(&segment, layout_for(host->size, vote.size));
        vote.segment_id = segment.segment_id;
    }
    status = shmcoll_exchanges_agree(&exchanges, status, &vote);
    if (status == SHMCOLL_OK)
        status =
            shmcoll_exchanges_agree(&exchanges, join_pool(&segment, &vote.segment_id, host), &vote);
    shmcoll_exchanges_end(&exchanges);
    shmcoll_segment_seal(&segment);
    if (status != SHMCOLL_OK || !directory ||
        !adopt(directory, &segment, layout_for(host->size, vote.size), host->size)) {
        shmcoll_segment_close(&segment);
        free(directory);
    }
    return status;
}

/* ---- The private states that are kept ---- */

/* Frees those whose regions have been dropped. The caller holds `kept_lock`. */
static void free_stale(shmcoll_directory *directory)
{
    const uint32_t drops = shmcoll_load_relaxed(&directory->shared->drops);
    for (shmcoll_team **link = &directory->kept; *link && drops != directory->drops_seen;) {
        shmcoll_team *team = *link;
        if (shmcoll_load_relaxed(&team->listing.entry->serial) == team->listing.serial) {
            link = &team->listing.next_kept;
        } else {
            *link = team->listing.next_kept;
            shmcoll_team_destroy(team);
        }
    }
    directory->drops_seen = drops;
}

static shmcoll_team *take_kept(const shmcoll_listing *listing, int32_t rank)
{
    shmcoll_directory *directory = listing->directory;
    pthread_mutex_lock(&directory->kept_lock);
    shmcoll_team **link = &directory->kept;
    while ((*link)->listing.entry != listing->entry || (*link)->listing.serial != listing->serial ||
           (*link)->rank != rank) {
        link = &(*link)->listing.next_kept;
        SHMCOLL_ASSERT(*link); /* a team is taken over only if every rank has kept its state */
    }
    shmcoll_team *team = *link;
    *link = team->listing.next_kept;
    pthread_mutex_unlock(&directory->kept_lock);
    return team;
}

void shmcoll_pooled_free(shmcoll_team *team)
{
    const shmcoll_listing listing = team->listing;
    const shmcoll_channel *channel = &team->channel;
    const int32_t rank = team->rank, size = team->size;
    const uint64_t position =
        shmcoll_mix(shmcoll_mix(channel->lines.position, channel->signature.sequence),
                    shmcoll_bulk_epoch(team));
    /* A report of a hang numbers the calls from the team's first. */
    const bool fit = !team->watchdog.lost && !team->watchdog.timeout_ns;

    if (fit) {
        pthread_mutex_lock(&listing.directory->kept_lock);
        free_stale(listing.directory);
        team->listing.next_kept = listing.directory->kept;
        listing.directory->kept = team;
        pthread_mutex_unlock(&listing.directory->kept_lock);
    } else {
        shmcoll_team_destroy(team);
    }
    shmcoll_directory_release(&listing, rank, size, (uint32_t) position, fit);
}

void shmcoll_pool_leave(int rank)
{
    shmcoll_directory *directory = shmcoll_directory_current();
    if (!directory || rank < 0 || rank >= directory->ranks)
        return;
    shmcoll_store_release(&directory->shared->ranks[rank].left, 1); /* pairs with has_left */
    shmcoll_directory_drop_kept(directory);
    pthread_mutex_lock(&directory->kept_lock);
    free_stale(directory);
    pthread_mutex_unlock(&directory->kept_lock);
}

/* ---- Making a team ---- */

static shmcoll_team *make_team(const shmcoll_listing *listing, const shmcoll_host *host)
{
    const shmcoll_pool *pool = &listing->directory->pool;
    char *region = shmcoll_pool_at(pool, listing->region.first);
    shmcoll_team *team = shmcoll_team_allocate(host);
    if (!team)
        return NULL;
    team->listing = *listing;
    team->region = (shmcoll_region){
        .segment.segment_id.bytes = listing->region.count * pool->page_bytes,
        .slabs = region + shmcoll_round_to_pages(shmcoll_team_header_bytes(host->size)),
        .slab_bytes = (size_t) shmcoll_round_to_pages(sizeof(shmcoll_channel_slab)),
        .common = region,
        .process = shmcoll_process_id()};
    if (shmcoll_team_join_region(team, host, NULL))
        return team;
    shmcoll_team_destroy(team);
    return NULL;
}

static shmcoll_team *take_over(const shmcoll_listing *listing, const shmcoll_host *host)
{
    shmcoll_team *team = take_kept(listing, host->rank);
    team->listing = *listing;
    shmcoll_store_relaxed(&team->extra_references, 0); /* no other thread knows the team */
    team->progress = host->progress;
    team->context = host->context;
    team->accepts_shorter_bcasts = team->declines_long_calls = team->trusts_layouts = false;
    free(team->graph);
    team->graph = NULL;
    team->bulk.wanted_by = 0;
    team->bulk.refusal = SHMCOLL_OK;
    for (shmcoll_operation operation = 0; operation < SHMCOLL_OPERATION_COUNT; operation++)
        memset(team->selection[operation].calls, 0, sizeof team->selection[operation].calls);
    return team;
}

static bool are_node_ranks(const shmcoll_directory *directory, const int *members, int size)
{
    for (int rank = 0; rank < size; rank++)
        if (members[rank] < 0 || members[rank] >= directory->ranks)
            return false;
    return true;
}

shmcoll_status shmcoll_team_open(const shmcoll_host *host, uint64_t identity, const int *members,
                                 shmcoll_team **team)
{
    shmcoll_directory *directory = shmcoll_directory_current();
    if (!team)
        return SHMCOLL_REFUSE("the place for the new team is NULL");
    *team = NULL;
    shmcoll_status status = shmcoll_host_check(host);
    if (status != SHMCOLL_OK)
        return status;
    if (!directory)
        return SHMCOLL_REFUSE("there is no pool: shmcoll_pool_attach has not succeeded");
    if (!members || !are_node_ranks(directory, members, host->size))
        return SHMCOLL_REFUSE("a team's members must be among the pool's %d ranks",
                              (int) directory->ranks);

    shmcoll_listing listing;
    if ((status = shmcoll_directory_enter(directory, identity, members, host->rank, host->size,
                                          &listing)))
        return status;
    *team = listing.generation > 1 ? take_over(&listing, host) : make_team(&listing, host);
    if (*team) {
        shmcoll_watchdog_begin(*team);
        return SHMCOLL_OK;
    }
    /* The peers may have begun their calls, which then fail as if this rank had freed the team. */
    shmcoll_team_header *header =
        (shmcoll_team_header *) shmcoll_pool_at(&directory->pool, listing.region.first);
    shmcoll_store_release(&header->statuses[host->rank].left, listing.generation);
    shmcoll_directory_release(&listing, host->rank, host->size, 0, false);
    return shmcoll_fail(SHMCOLL_ERR_MEMORY, "no memory for a team of %d ranks", host->size);
}
