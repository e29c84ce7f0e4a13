#include "sys/rendezvous.h"

#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util/atomic.h"
#include "util/common.h"
#include "util/error.h"

enum {
    RENDEZVOUS_VERSION = 1,
    MAIL_BYTES = 112,
    YIELDS = 64,
    NAP_NS = 250000,
    NAPS_PER_CHECK = 32
};

typedef struct {
    shmcoll_word taken; /* whoever changes it from 0 to 1 alone writes the rest */
    /* Whoever sees n may read `process` if n > 0, and the mail of round n. The owner cannot be two
     * rounds ahead of a reader, so two boxes are enough. */
    shmcoll_word rounds;
    shmcoll_process process;
    char mail[2][MAIL_BYTES];
} seat;

typedef struct {
    /* Rank 0 writes these three before it adds the label. The first two stay in every version. */
    uint32_t magic;
    shmcoll_word version; /* written last */
    uint32_t ranks;
    /* One more than the first rank that gave up, or 0. Publishes nothing. */
    shmcoll_word quitter;
    seat seats[];
} rendezvous_header;

static rendezvous_header *header_of(const shmcoll_rendezvous *rendezvous)
{
    return (rendezvous_header *) rendezvous->segment.base;
}

static uint64_t rendezvous_bytes(int ranks)
{
    return shmcoll_round_to_pages(sizeof(rendezvous_header) + (uint64_t) ranks * sizeof(seat));
}

/* Keeps the cause, since whoever called the exchange reports only that a callback failed. */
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
static bool linger(const shmcoll_rendezvous *rendezvous, uint32_t looks)
{
    if (shmcoll_now_ns() >= rendezvous->deadline_ns)
        return false;
    if (looks < YIELDS)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    return true;
}

static bool gave_up(const shmcoll_rendezvous *rendezvous)
{
    return shmcoll_load_relaxed(&header_of(rendezvous)->quitter) != 0;
}

/* ---- Finding the rendezvous ---- */

static shmcoll_status refuse_file(shmcoll_rendezvous *rendezvous, const char *problem)
{
    return fail(rendezvous, SHMCOLL_ERR_JOIN, "cannot use %s: %s", rendezvous->path.text, problem);
}

static shmcoll_status add_label(shmcoll_rendezvous *rendezvous)
{
    const shmcoll_shm_path own = shmcoll_path_of_nonce(rendezvous->segment.segment_id.nonce);
    for (uint32_t looks = 0; link(own.text, rendezvous->path.text) != 0; looks++) {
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
        if (looks > 0 && !linger(rendezvous, looks))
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
        shmcoll_segment_create_whole(&rendezvous->segment, rendezvous_bytes(rendezvous->host.size));
    if (status != SHMCOLL_OK)
        return refuse_file(rendezvous, shmcoll_status_text(status));
    rendezvous_header *header = header_of(rendezvous);
    header->magic = SHMCOLL_LABEL_MAGIC;
    header->ranks = (uint32_t) rendezvous->host.size;
    /* Pairs with the acquire in look_for. */
    shmcoll_store_release(&header->version, RENDEZVOUS_VERSION);
    return add_label(rendezvous);
}

/* SHMCOLL_PENDING if there is none yet, or only one that is about to close. */
static shmcoll_status look_for(shmcoll_rendezvous *rendezvous)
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
    for (uint32_t looks = 0; (status = look_for(rendezvous)) == SHMCOLL_PENDING; looks++)
        if (!linger(rendezvous, looks))
            return fail(rendezvous, SHMCOLL_ERR_TIMEOUT, "rank 0 did not come in time");
    return status;
}

/* ---- Exchanging ---- */

static uint32_t rounds_of(const seat *place)
{
    /* Pairs with the release in exchange_round. */
    return shmcoll_load_acquire(&place->rounds);
}

/* Any rank that this round still needs, since the one that is awaited may never start. */
static int find_dead(const shmcoll_rendezvous *rendezvous)
{
    for (int rank = 0; rank < rendezvous->host.size; rank++) {
        const seat *place = &header_of(rendezvous)->seats[rank];
        const uint32_t rounds = rounds_of(place);
        /* In the first round nobody has finished; later, one that has posted may have. */
        if (rounds > 0 && (rounds < rendezvous->rounds || rendezvous->rounds == 1) &&
            shmcoll_process_ended(&place->process, &rendezvous->self) &&
            (rounds_of(place) < rendezvous->rounds || rendezvous->rounds == 1))
            return rank;
    }
    return -1;
}

static shmcoll_status await_round(shmcoll_rendezvous *rendezvous, int rank)
{
    const seat *place = &header_of(rendezvous)->seats[rank];
    for (uint32_t looks = 1; rounds_of(place) < rendezvous->rounds; looks++) {
        const int dead = looks > YIELDS && looks % NAPS_PER_CHECK == 0 ? find_dead(rendezvous) : -1;
        if (dead >= 0)
            return fail(rendezvous, SHMCOLL_ERR_PEER, "rank %d has died", dead);
        if (gave_up(rendezvous) && rounds_of(place) < rendezvous->rounds)
            return fail(rendezvous, SHMCOLL_ERR_PEER, "rank %u gave up while rank %d was awaited",
                        (unsigned) shmcoll_load_relaxed(&header_of(rendezvous)->quitter) - 1, rank);
        if (!linger(rendezvous, looks))
            return fail(rendezvous, SHMCOLL_ERR_TIMEOUT, "rank %d did not come in time", rank);
    }
    return SHMCOLL_OK;
}

/* `all` has `stride` bytes for each rank. */
static bool exchange_round(shmcoll_rendezvous *rendezvous, const char *mine, char *all,
                           size_t bytes, size_t stride)
{
    seat *seats = header_of(rendezvous)->seats;
    const uint32_t box = ++rendezvous->rounds % 2;

    memcpy(seats[rendezvous->host.rank].mail[box], mine, bytes);
    /* Pairs with the acquire in rounds_of. */
    shmcoll_store_release(&seats[rendezvous->host.rank].rounds, rendezvous->rounds);
    for (int rank = 0; rank < rendezvous->host.size; rank++) {
        if (await_round(rendezvous, rank) != SHMCOLL_OK)
            return false;
        memcpy(all + (size_t) rank * stride, seats[rank].mail[box], bytes);
    }
    /* All are in. Nobody ends the next round, and so can use the name again, before it is free. */
    remove_label(rendezvous);
    return true;
}

static int exchange(void *rendezvous, const void *mine, void *all, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += MAIL_BYTES) {
        const size_t part = bytes - done < MAIL_BYTES ? bytes - done : MAIL_BYTES;
        if (!exchange_round(rendezvous, (const char *) mine + done, (char *) all + done, part,
                            bytes))
            return -1;
    }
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

    seat *own = &header_of(rendezvous)->seats[rank];
    rendezvous->seated = shmcoll_compare_and_swap(&own->taken, 0, 1);
    if (!rendezvous->seated)
        return fail(rendezvous, SHMCOLL_ERR_JOIN, "another process is rank %d", rank);
    own->process = rendezvous->self;
    return SHMCOLL_OK;
}

shmcoll_status shmcoll_rendezvous_leave(shmcoll_rendezvous *rendezvous, shmcoll_status status)
{
    if (rendezvous->seated && status < 0)
        shmcoll_compare_and_swap(&header_of(rendezvous)->quitter, 0,
                                 (uint32_t) rendezvous->host.rank + 1);
    remove_label(rendezvous);
    shmcoll_segment_close(&rendezvous->segment);
    if (rendezvous->status == SHMCOLL_OK)
        return status;
    return shmcoll_fail(rendezvous->status, "joining \"%s\": %s", rendezvous->label,
                        rendezvous->cause);
}
