/* Finds a rendezvous by its label, and runs an allgather through it, with a time limit. */
#include "sys/rendezvous.h"

#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util/atomic.h"
#include "util/error.h"

enum {
    RENDEZVOUS_VERSION = 1,
    SLOT_BYTES = 112,
    YIELDS = 64,
    SLEEP_NS = 250000,
    SLEEPS_PER_CHECK = 32
};

typedef struct {
    shmcoll_word taken; /* whoever changes it from 0 to 1 alone writes the rest */
    /* Whoever sees n may read `process` if n > 0, and the data of round n. The owner cannot be two
     * rounds ahead of a reader, so two buffers are enough. */
    shmcoll_word rounds;
    shmcoll_process process;
    char data[2][SLOT_BYTES];
} rank_slot;

typedef struct {
    /* Rank 0 writes these three before it adds the label. The first two stay in every version. */
    uint32_t magic;
    shmcoll_word version; /* written last */
    uint32_t ranks;
    /* One more than the first rank that gave up, or 0. Publishes nothing. */
    shmcoll_word failed_rank;
    rank_slot slots[];
} rendezvous_header;

static rendezvous_header *header_of(const shmcoll_rendezvous *rendezvous)
{
    return (rendezvous_header *) rendezvous->segment.base;
}

static uint64_t rendezvous_bytes(int ranks)
{
    return shmcoll_round_to_pages(sizeof(rendezvous_header) + (uint64_t) ranks * sizeof(rank_slot));
}

/* Saves the cause, since the caller of the host's exchange reports only that a callback failed. */
static __attribute__((format(printf, 3, 4))) shmcoll_status
fail(shmcoll_rendezvous *rendezvous, shmcoll_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(rendezvous->cause, sizeof rendezvous->cause, format, arguments);
    va_end(arguments);
    rendezvous->status = status;
    return status;
}

/* Ranks may start seconds apart, so a wait soon sleeps. False once the time is up. */
static bool back_off(const shmcoll_rendezvous *rendezvous, uint32_t polls)
{
    if (shmcoll_now_ns() >= rendezvous->deadline_ns)
        return false;
    if (polls < YIELDS)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = SLEEP_NS}, NULL);
    return true;
}

static bool gave_up(const shmcoll_rendezvous *rendezvous)
{
    return shmcoll_load_relaxed(&header_of(rendezvous)->failed_rank) != 0;
}

/* ---- Finding the rendezvous ---- */

static shmcoll_status refuse_file(shmcoll_rendezvous *rendezvous, const char *problem)
{
    return fail(rendezvous, SHMCOLL_ERR_JOIN, "cannot use %s: %s", rendezvous->path.text, problem);
}

static shmcoll_status add_label(shmcoll_rendezvous *rendezvous)
{
    const shmcoll_shm_path own = shmcoll_path_of_nonce(rendezvous->segment.segment_id.nonce);
    for (uint32_t polls = 0; link(own.text, rendezvous->path.text) != 0; polls++) {
        if (errno != EEXIST)
            return refuse_file(rendezvous, strerror(errno));
        const char *problem;
        const int rival = shmcoll_label_open(&rendezvous->path, &problem);
        if (rival >= 0) {
            close(rival);
            return fail(rendezvous, SHMCOLL_ERR_JOIN, "another process is rank 0");
        }
        if (problem)
            return refuse_file(rendezvous, problem);
        if (polls > 0 && !back_off(rendezvous, polls))
            return fail(rendezvous, SHMCOLL_ERR_TIMEOUT, "the stale %s does not go",
                        rendezvous->path.text);
    }
    rendezvous->labelled = true;
    return SHMCOLL_OK;
}

static void remove_label(shmcoll_rendezvous *rendezvous)
{
    if (rendezvous->labelled)
        unlink(rendezvous->path.text);
    rendezvous->labelled = false;
    shmcoll_segment_seal(&rendezvous->segment);
}

static shmcoll_status create(shmcoll_rendezvous *rendezvous)
{
    const shmcoll_status status =
        shmcoll_segment_create_sparse(&rendezvous->segment, rendezvous_bytes(rendezvous->host.size),
                                      rendezvous_bytes(rendezvous->host.size));
    if (status != SHMCOLL_OK)
        return refuse_file(rendezvous, shmcoll_status_text(status));
    rendezvous_header *header = header_of(rendezvous);
    header->magic = SHMCOLL_LABEL_MAGIC;
    header->ranks = (uint32_t) rendezvous->host.size;
    /* Pairs with the acquire in try_open. */
    shmcoll_store_release(&header->version, RENDEZVOUS_VERSION);
    return add_label(rendezvous);
}

/* SHMCOLL_PENDING if there is none yet, or only one that is about to close. */
static shmcoll_status try_open(shmcoll_rendezvous *rendezvous)
{
    const char *problem;
    const int descriptor = shmcoll_label_open(&rendezvous->path, &problem);
    if (descriptor < 0)
        return problem ? refuse_file(rendezvous, problem) : SHMCOLL_PENDING;
    if (shmcoll_segment_map_file(&rendezvous->segment, descriptor) != SHMCOLL_OK)
        return refuse_file(rendezvous, "it cannot be mapped");

    const rendezvous_header *header = header_of(rendezvous);
    /* Pairs with the release in create. */
    if (shmcoll_load_acquire(&header->version) != RENDEZVOUS_VERSION ||
        rendezvous->segment.segment_id.bytes != rendezvous_bytes((int) header->ranks))
        return refuse_file(rendezvous, "another version of shmcoll made it");
    if (gave_up(rendezvous)) {
        shmcoll_segment_close(&rendezvous->segment);
        return SHMCOLL_PENDING;
    }
    if (header->ranks != (uint32_t) rendezvous->host.size)
        return fail(rendezvous, SHMCOLL_ERR_MISMATCH,
                    "rank %d gives a size of %d, but rank 0 gives %u", rendezvous->host.rank,
                    rendezvous->host.size, (unsigned) header->ranks);
    return SHMCOLL_OK;
}

static shmcoll_status find(shmcoll_rendezvous *rendezvous)
{
    shmcoll_status status;
    for (uint32_t polls = 0; (status = try_open(rendezvous)) == SHMCOLL_PENDING; polls++)
        if (!back_off(rendezvous, polls))
            return fail(rendezvous, SHMCOLL_ERR_TIMEOUT, "rank 0 did not come in time");
    return status;
}

/* ---- Exchanging ---- */

static uint32_t rounds_of(const rank_slot *slot)
{
    /* Pairs with the release in exchange_round. */
    return shmcoll_load_acquire(&slot->rounds);
}

/* A dead rank that this round still needs, or -1. All ranks are tested, because the awaited one may
 * not have started while another has died. */
static int find_dead(const shmcoll_rendezvous *rendezvous)
{
    for (int rank = 0; rank < rendezvous->host.size; rank++) {
        const rank_slot *slot = &header_of(rendezvous)->slots[rank];
        const uint32_t rounds = rounds_of(slot);
        /* A rank that has posted this round may have finished and exited normally, except in the
         * first round, which is never the last. */
        if (rounds > 0 && (rounds < rendezvous->rounds || rendezvous->rounds == 1) &&
            shmcoll_process_ended(&slot->process, &rendezvous->self) &&
            (rounds_of(slot) < rendezvous->rounds || rendezvous->rounds == 1))
            return rank;
    }
    return -1;
}

static shmcoll_status await_round(shmcoll_rendezvous *rendezvous, int rank)
{
    const rank_slot *slot = &header_of(rendezvous)->slots[rank];
    for (uint32_t polls = 1; rounds_of(slot) < rendezvous->rounds; polls++) {
        const int dead =
            polls > YIELDS && polls % SLEEPS_PER_CHECK == 0 ? find_dead(rendezvous) : -1;
        if (dead >= 0)
            return fail(rendezvous, SHMCOLL_ERR_PEER, "rank %d has died", dead);
        if (gave_up(rendezvous) && rounds_of(slot) < rendezvous->rounds)
            return fail(rendezvous, SHMCOLL_ERR_PEER, "rank %u gave up while rank %d was awaited",
                        (unsigned) shmcoll_load_relaxed(&header_of(rendezvous)->failed_rank) - 1,
                        rank);
        if (!back_off(rendezvous, polls))
            return fail(rendezvous, SHMCOLL_ERR_TIMEOUT, "rank %d did not come in time", rank);
    }
    return SHMCOLL_OK;
}

/* `all` has `stride` bytes for each rank. */
static bool exchange_round(shmcoll_rendezvous *rendezvous, const char *mine, char *all,
                           size_t bytes, size_t stride)
{
    rank_slot *slots = header_of(rendezvous)->slots;
    const uint32_t buffer = ++rendezvous->rounds % 2;

    memcpy(slots[rendezvous->host.rank].data[buffer], mine, bytes);
    /* Pairs with the acquire in rounds_of. */
    shmcoll_store_release(&slots[rendezvous->host.rank].rounds, rendezvous->rounds);
    for (int rank = 0; rank < rendezvous->host.size; rank++) {
        if (await_round(rendezvous, rank) != SHMCOLL_OK)
            return false;
        memcpy(all + (size_t) rank * stride, slots[rank].data[buffer], bytes);
    }
    /* All ranks have arrived, so rank 0 can remove the label. No rank can finish the next round,
     * and reuse the label, before it has. */
    remove_label(rendezvous);
    return true;
}

static int exchange(void *rendezvous, const void *mine, void *all, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += SLOT_BYTES)
        if (!exchange_round(rendezvous, (const char *) mine + done, (char *) all + done,
                            MIN(bytes - done, SLOT_BYTES), bytes))
            return -1;
    return 0;
}

/* ---- Coming and going ---- */

shmcoll_status shmcoll_rendezvous_enter(shmcoll_rendezvous *rendezvous, const char *label, int rank,
                                        int size, uint64_t deadline_ns)
{
    *rendezvous =
        (shmcoll_rendezvous){.host = {rank, size, .context = rendezvous, .exchange = exchange},
                             .label = label,
                             .path = shmcoll_path_of_label(label),
                             .deadline_ns = deadline_ns,
                             .self = shmcoll_process_self()};
    const shmcoll_status status = rank == 0 ? create(rendezvous) : find(rendezvous);
    if (status != SHMCOLL_OK)
        return status;

    rank_slot *own = &header_of(rendezvous)->slots[rank];
    rendezvous->has_slot = shmcoll_compare_and_swap(&own->taken, 0, 1);
    if (!rendezvous->has_slot)
        return fail(rendezvous, SHMCOLL_ERR_JOIN, "another process is rank %d", rank);
    own->process = rendezvous->self;
    return SHMCOLL_OK;
}

shmcoll_status shmcoll_rendezvous_leave(shmcoll_rendezvous *rendezvous, shmcoll_status status)
{
    if (rendezvous->has_slot && status < 0)
        shmcoll_compare_and_swap(&header_of(rendezvous)->failed_rank, 0,
                                 (uint32_t) rendezvous->host.rank + 1);
    remove_label(rendezvous);
    shmcoll_segment_close(&rendezvous->segment);
    if (rendezvous->status == SHMCOLL_OK)
        return status;
    return shmcoll_fail(rendezvous->status, "joining \"%s\": %s", rendezvous->label,
                        rendezvous->cause);
}
