/* The meter: counts the waits, polls and cache-line transfers of one simulated call.
 *
 * A flag is a value written to a shared word that peers poll: a counter or a line's stamp.
 * Each rank has a logical (Lamport) clock, and each flag carries its writer's. A poll waits
 * for the earliest value of the word that satisfies it, and sees no value from the reader's future.
 * So a rank gains nothing from a peer that the one thread happened to run further ahead.
 *
 * Flags from before the call cost nothing, and neither does a rank's own memory. */
#include "tools/sim/simulation.h"

#include <stdlib.h>

#include "coll/sparse.h"

enum {
    NOBODY = -1,
    /* Far more flags than a ring lets one rank get ahead of another. A power of two. */
    MOST_REMEMBERED = 1024,
    /* A rank's heads in all the windows that its ring can hold. */
    WINDOW_WORDS = SHMCOLL_SPARSE_MOST_ROUNDS * sizeof(shmcoll_stream_head) / SHMCOLL_LINE_BYTES,
    STREAM_WORDS = SHMCOLL_RING_SPANS * WINDOW_WORDS
};

typedef struct {
    uint32_t value;
    int32_t writer, last_reader;
    shmcoll_path clock;
    shmcoll_flag_readers readers;
} flag_value;

/* The flags written to one shared word during the call. */
typedef struct {
    flag_value *flags; /* the latest `capacity` of them; see nth() */
    uint32_t count, capacity;
    uint32_t before; /* its value at the start */
} history;

typedef struct {
    shmcoll_path clock;
    uint64_t read, served;
    int32_t polling; /* the peer whose lines it is reading; together they count as one poll */
    /* The data that it read last, which is in its own cache until that peer raises a flag. */
    int32_t cached_peer;
    uintptr_t cached_from, cached_to;
    history *stream_words; /* by line of the heads in its window; NULL until it has a flag there */
} rank_state;

static struct {
    shmcoll_team *const *teams;   /* NULL while stopped */
    uintptr_t dummy, dummy_bytes; /* the ranks' own buffers, one after another; the bytes of each */
    int32_t current;              /* the rank that is running */
    rank_state *ranks;
    history *words; /* by line of the team's first region */
    size_t word_count;
    uint64_t flags;
    bool out_of_memory;
    shmcoll_counts counts;
} meter;

static shmcoll_path later(shmcoll_path a, shmcoll_path b)
{
    return (shmcoll_path){MAX(a.waits, b.waits), MAX(a.polls, b.polls), MAX(a.lines, b.lines)};
}

static bool precedes(shmcoll_path a, shmcoll_path b)
{
    return a.waits < b.waits && a.polls < b.polls && a.lines < b.lines;
}

/* ---- Addresses, which differ from rank to rank ---- */

static const shmcoll_team *running(void)
{
    return meter.teams[meter.current];
}

static int32_t owner_in(const shmcoll_ring *ring, uint32_t first, uint32_t lines,
                        const void *address)
{
    const uintptr_t offset = (uintptr_t) address - (uintptr_t) ring->memory.first;
    const uintptr_t rank = offset / ring->memory.stride;
    return rank < (uintptr_t) running()->size &&
                   offset % ring->memory.stride / SHMCOLL_LINE_BYTES - first < lines
               ? (int32_t) rank
               : NOBODY;
}

static int32_t owner_of_line(const void *address)
{
    const shmcoll_ring *ring = &running()->channel.lines;
    const int32_t owner = owner_in(ring, 0, SHMCOLL_BANK_LINES, address);
    return owner != NOBODY ? owner
                           : owner_in(ring, SHMCOLL_BANK_DISTANCE, SHMCOLL_BANK_LINES, address);
}

static int32_t owner_of_cell(const void *address)
{
    const shmcoll_ring *ring = &running()->channel.cells;
    return owner_in(ring, 0, ring->capacity, address);
}

static int32_t owner_of_buffer(const void *address)
{
    const uintptr_t rank = ((uintptr_t) address - meter.dummy) / meter.dummy_bytes;
    return rank < (uintptr_t) running()->size ? (int32_t) rank : NOBODY;
}

static int32_t owner_of_data(const void *address)
{
    const int32_t owner = MAX(owner_of_cell(address), owner_of_buffer(address));
    return owner != NOBODY ? owner : owner_of_line(address);
}

static size_t offset_of_word(const shmcoll_word *word)
{
    return (size_t) ((const char *) word - running()->region.slabs);
}

static int32_t owner_of_word(const shmcoll_word *word)
{
    const int32_t owner = owner_of_cell(word);
    return owner != NOBODY ? owner
                           : (int32_t) (offset_of_word(word) / running()->region.slab_bytes);
}

static size_t offset_in_cells(int32_t owner, const void *address)
{
    return (size_t) ((const char *) address -
                     (const char *) shmcoll_ring_at(&running()->channel.cells, owner, 0));
}

/* NULL if out of memory. */
static history *history_of(const shmcoll_word *word)
{
    const int32_t owner = owner_of_cell(word);
    if (owner == NOBODY)
        return &meter.words[offset_of_word(word) / SHMCOLL_LINE_BYTES];
    history **words = &meter.ranks[owner].stream_words;
    if (!*words && !(*words = calloc(STREAM_WORDS, sizeof **words)))
        return NULL;
    const shmcoll_span *window = &running()->sparse->window;
    const size_t quarter = window->offset / (window->bytes / SHMCOLL_LINE_BYTES);
    return &(*words)[quarter * WINDOW_WORDS + offset_in_cells(owner, word) / SHMCOLL_LINE_BYTES -
                     window->offset];
}

static bool is_drained_counter(const shmcoll_word *word)
{
    const shmcoll_channel *channel = &running()->channel;
    return word == &shmcoll_ring_head_of(&channel->lines, meter.current)->drained.low_bits ||
           word == &shmcoll_ring_head_of(&channel->cells, meter.current)->drained.low_bits;
}

static void fetch(int32_t peer, uint64_t bytes, uint64_t lines)
{
    meter.ranks[meter.current].clock.lines += lines;
    meter.ranks[meter.current].read += bytes;
    meter.ranks[peer].served += bytes;
}

/* ---- Flags ---- */

static bool reached(uint32_t value, uint32_t wanted)
{
    return (int32_t) (value - wanted) >= 0;
}

static flag_value *nth(const history *past, uint32_t n)
{
    return &past->flags[n % past->capacity];
}

static bool make_room(history *past)
{
    if (past->count < past->capacity || past->capacity == MOST_REMEMBERED)
        return true;
    const uint32_t capacity = past->capacity ? 2 * past->capacity : 1;
    flag_value *flags = realloc(past->flags, capacity * sizeof *flags);
    if (!flags)
        return false;
    past->flags = flags;
    past->capacity = capacity;
    return true;
}

void shmcoll_probe_raise(shmcoll_word *word, uint32_t value)
{
    if (meter.teams) {
        rank_state *self = &meter.ranks[meter.current];
        history *past = history_of(word);
        if (past && past->count == 0)
            past->before = shmcoll_load_relaxed(word);
        if (past && make_room(past))
            *nth(past, past->count++) =
                (flag_value){value, meter.current, NOBODY, .clock = self->clock};
        else
            meter.out_of_memory = true;
        meter.counts.foreign_writes +=
            owner_of_cell(word) == NOBODY && owner_of_word(word) != meter.current;
        meter.counts.flags += !is_drained_counter(word);
        meter.flags++;
        self->polling = NOBODY;
    }
    shmcoll_store_relaxed(word, value);
}

void shmcoll_probe_clear(shmcoll_word *word)
{
    history *past = meter.teams ? history_of(word) : NULL;
    if (past)
        past->count = 0;
    shmcoll_store_relaxed(word, 0);
}

/* The first time that the running rank reads a peer's flag, its clock moves past the writer's. */
static void receive(flag_value *flag, const shmcoll_word *word)
{
    const int32_t peer = flag->writer;
    rank_state *self = &meter.ranks[meter.current];
    if (peer == meter.current || flag->last_reader == meter.current)
        return;
    flag->last_reader = meter.current;
    meter.flags++;

    shmcoll_path handed = flag->clock;
    handed.waits++;
    self->clock = later(self->clock, handed);
    self->clock.polls += self->polling != peer;
    self->polling = owner_of_line(word);
    fetch(peer, 0, 1);
    shmcoll_crossings_add_flag(peer, meter.current, &flag->readers);
    if (self->cached_peer == peer)
        self->cached_peer = NOBODY;
}

uint32_t shmcoll_probe_poll(const shmcoll_word *word, uint32_t wanted)
{
    const uint32_t now = shmcoll_load_relaxed(word);
    const history *past = meter.teams ? history_of(word) : NULL;
    if (!past || past->count == 0 || !reached(now, wanted))
        return now;
    if (reached(past->before, wanted))
        return past->before;

    const uint32_t oldest = past->count > past->capacity ? past->count - past->capacity : 0;
    uint32_t n = past->count - 1;
    while (n > oldest && reached(nth(past, n - 1)->value, wanted))
        n--;
    receive(nth(past, n), word);
    while (n + 1 < past->count &&
           precedes(nth(past, n + 1)->clock, meter.ranks[meter.current].clock))
        n++;
    return nth(past, n)->value;
}

/* ---- Data ---- */

/* Tells the laps of a ring apart. A rank reads only in the span that it has taken last. */
static uint64_t key_of(int32_t peer, const void *data)
{
    enum { KIND_SHIFT = 60 };
    const uintptr_t address = (uintptr_t) data, in_line = address % SHMCOLL_LINE_BYTES;
    if (owner_of_line(data) != NOBODY) {
        const shmcoll_line *line = (const shmcoll_line *) ((const char *) data - in_line);
        return (uint64_t) shmcoll_load_relaxed(&line->stamp) * SHMCOLL_LINE_BYTES + in_line;
    }
    if (owner_of_buffer(data) != NOBODY)
        return (UINT64_C(2) << KIND_SHIFT) + address - meter.dummy;
    const shmcoll_ring *cells = &running()->channel.cells;
    return (UINT64_C(1) << KIND_SHIFT) + (cells->position - cells->offset) * SHMCOLL_LINE_BYTES +
           offset_in_cells(peer, data);
}

static void count_read(const void *data, size_t bytes)
{
    const int32_t peer = owner_of_data(data);
    if (peer == NOBODY || peer == meter.current || bytes == 0)
        return;

    rank_state *self = &meter.ranks[meter.current];
    const uintptr_t from = (uintptr_t) data, to = from + bytes;
    const bool continues =
        self->cached_peer == peer && from >= self->cached_from && from <= self->cached_to;
    if (!continues) {
        self->cached_peer = peer;
        self->cached_from = self->cached_to = from;
    }
    if (to <= self->cached_to)
        return;
    const uintptr_t first_line =
        continues ? howmany(self->cached_to, SHMCOLL_LINE_BYTES) : from / SHMCOLL_LINE_BYTES;
    /* Data in the ring of lines shares its line with a flag, whose transfer is counted already. */
    const bool in_flags = owner_of_line(data) != NOBODY;
    fetch(peer, to - self->cached_to, in_flags ? 0 : howmany(to, SHMCOLL_LINE_BYTES) - first_line);
    /* A stream's buffer is written again within its span, but each byte has only one reader. */
    const bool is_shared = in_flags || !running()->sparse->window.bytes ||
                           running()->sparse->window.end != running()->channel.cells.position;
    shmcoll_crossings_add_data(peer, meter.current,
                               (shmcoll_access){key_of(peer, data) + (self->cached_to - from),
                                                to - self->cached_to, is_shared, in_flags});
    self->cached_to = to;
}

static void count_write(const void *data, size_t bytes)
{
    const int32_t owner = owner_of_data(data);
    if (bytes == 0 || owner == NOBODY || owner == meter.current)
        return;
    /* A line that is written in a peer's buffer is transferred as one that is read there. */
    if (owner_of_buffer(data) == NOBODY) {
        meter.counts.foreign_writes++;
        return;
    }
    fetch(owner, bytes, howmany(bytes, SHMCOLL_LINE_BYTES));
    shmcoll_crossings_add_data(owner, meter.current, (shmcoll_access){.bytes = bytes});
}

void *shmcoll_probe_copy(void *to, const void *from, size_t bytes)
{
    if (meter.teams) {
        count_read(from, bytes);
        count_write(to, bytes);
        if (owner_of_buffer(from) != NOBODY || owner_of_buffer(to) != NOBODY)
            return to;
    }
    return memmove(to, from, bytes);
}

void shmcoll_meter_combine(void *out, const void *left, const void *right, size_t count)
{
    count_read(left, count);
    count_read(right, count);
    count_write(out, count);
}

/* ---- Starting and stopping ---- */

bool shmcoll_meter_start(shmcoll_team *const *teams, const shmcoll_place *places, const void *dummy,
                         size_t dummy_bytes)
{
    const size_t size = (size_t) teams[0]->size;
    meter.word_count = size * teams[0]->region.slab_bytes / SHMCOLL_LINE_BYTES;
    meter.words = calloc(meter.word_count, sizeof *meter.words);
    meter.ranks = calloc(size, sizeof *meter.ranks);
    if (!shmcoll_crossings_start(places, (int32_t) size) || !meter.words || !meter.ranks) {
        shmcoll_crossings_stop((shmcoll_traffic[SHMCOLL_KINDS]){0});
        free(meter.words);
        free(meter.ranks);
        return false;
    }
    for (size_t rank = 0; rank < size; rank++)
        meter.ranks[rank].polling = meter.ranks[rank].cached_peer = NOBODY;
    meter.teams = teams;
    meter.dummy = (uintptr_t) dummy;
    meter.dummy_bytes = dummy_bytes;
    return true;
}

void shmcoll_meter_switch_to(int32_t rank)
{
    meter.current = rank;
}

uint64_t shmcoll_meter_flags(void)
{
    return meter.flags;
}

bool shmcoll_meter_stop(shmcoll_counts *counts)
{
    *counts = meter.counts;
    for (int32_t rank = 0; rank < running()->size; rank++) {
        const rank_state *each = &meter.ranks[rank];
        counts->path = later(counts->path, each->clock);
        counts->most_read = MAX(counts->most_read, each->read);
        counts->most_served = MAX(counts->most_served, each->served);
        for (size_t i = 0; each->stream_words && i < STREAM_WORDS; i++)
            free(each->stream_words[i].flags);
        free(each->stream_words);
    }
    for (size_t i = 0; i < meter.word_count; i++)
        free(meter.words[i].flags);
    free(meter.words);
    free(meter.ranks);

    const bool whole = shmcoll_crossings_stop(counts->crossing) && !meter.out_of_memory;
    memset(&meter, 0, sizeof meter);
    return whole;
}
