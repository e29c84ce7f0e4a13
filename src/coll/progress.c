/* The progress engine, one for the process. It takes no lock that a thread would wait for.
 *
 * A request that cannot end at once is pushed on a Treiber stack. One thread at a time is the
 * poller, chosen by a try-lock. It moves new requests to their teams' queues, advances the first of
 * each queue, and puts those that end on the ready queue, a ring with one producer and many
 * consumers. Any thread takes requests from there, one by one, and runs their completions. */
#include "coll/request.h"

enum { READY_SLOTS = 256 };

static struct {
    /* Submitted and not yet taken from the ready queue. Orders nothing. */
    _Alignas(SHMCOLL_LINE_BYTES) shmcoll_word outstanding;
    shmcoll_pointer submitted;

    /* Whoever changes it from 0 to 1 is the poller, and alone uses the next three fields. */
    _Alignas(SHMCOLL_LINE_BYTES) shmcoll_word polling;
    shmcoll_team *busy_teams;
    shmcoll_request *ended; /* and not yet given a slot */
    bool moved;             /* a call has come further in this poll */

    /* The ready queue. The poller fills slots and raises `put`; a taker raises `taken`. */
    _Alignas(SHMCOLL_LINE_BYTES) shmcoll_word put;
    shmcoll_word taken;
    shmcoll_pointer slots[READY_SLOTS];
} engine;

void shmcoll_progress_submit(shmcoll_request *request)
{
    SHMCOLL_ASSERT(shmcoll_load_relaxed(&request->references) > 0);
    if (request->call.info->combines)
        fegetmode(&request->mode);
    shmcoll_fetch_add(&request->team->queue.pending, 1);
    shmcoll_fetch_add(&engine.outstanding, 1);
    shmcoll_requests_push(&engine.submitted, request);
}

/* ---- The poller ---- */

static shmcoll_request *reversed(shmcoll_request *request)
{
    shmcoll_request *done = NULL;
    for (shmcoll_request *next; request; done = request, request = next) {
        next = request->next;
        request->next = done;
    }
    return done;
}

static void queue_submitted(void)
{
    shmcoll_request *request = reversed(shmcoll_requests_take_all(&engine.submitted));
    for (shmcoll_request *next; request; request = next) {
        shmcoll_queue *queue = &request->team->queue;
        next = request->next;
        request->next = NULL;
        if (queue->first) {
            queue->last->next = request;
        } else {
            queue->first = request;
            queue->next_busy = engine.busy_teams;
            engine.busy_teams = request->team;
        }
        queue->last = request;
    }
}

/* Any thread may be the poller, and the result must not depend on which. */
static bool advance_in_own_mode(shmcoll_request *request)
{
    if (!request->call.info->combines)
        return shmcoll_call_advance(&request->call);
    femode_t pollers;
    fegetmode(&pollers);
    fesetmode(&request->mode);
    const bool over = shmcoll_call_advance(&request->call);
    fesetmode(&pollers);
    return over;
}

static bool ends(shmcoll_request *request)
{
    shmcoll_call *call = &request->call;
    const size_t offset = call->offset;
    const int stage = call->stage;
    const bool over = advance_in_own_mode(request);
    engine.moved |= call->offset != offset || call->stage != stage;
    if (over)
        return true;
    if (!shmcoll_call_has_begun(call) || shmcoll_watchdog_check(call->team))
        return false;
    shmcoll_call_abandon(call);
    return true;
}

static void advance_queue(shmcoll_queue *queue, bool may_call_back)
{
    while (queue->first && (may_call_back || !queue->first->call.calls_back) &&
           ends(queue->first)) {
        shmcoll_request *request = queue->first;
        SHMCOLL_ASSERT(&request->team->queue == queue && shmcoll_load_relaxed(&queue->pending) > 0);
        queue->first = request->next;
        request->next = engine.ended;
        engine.ended = request;
        /* Pairs with the acquire in shmcoll_progress_idle. */
        shmcoll_fetch_add(&queue->pending, -1);
    }
}

/* Fills the ready queue. It must come last in a poll: once a request is there, another thread may
 * run its completion and free its team. */
static void make_ready(void)
{
    uint32_t put = shmcoll_load_relaxed(&engine.put); /* only pollers write it */
    shmcoll_request *request = reversed(engine.ended);
    SHMCOLL_ASSERT(shmcoll_load_relaxed(&engine.polling));

    /* The acquire pairs with the swap in take_ready: that taker has read its slot. */
    while (request && put - shmcoll_load_acquire(&engine.taken) < READY_SLOTS) {
        shmcoll_request *next = request->next;
        /* Both pair with the acquires in take_ready. */
        shmcoll_pointer_store_release(&engine.slots[put % READY_SLOTS], request);
        shmcoll_store_release(&engine.put, ++put);
        request = next;
    }
    engine.ended = reversed(request);
}

static bool poll_teams(bool may_call_back)
{
    /* The swap pairs with the release below. The loads only avoid a swap that would fail. */
    if (shmcoll_load_relaxed(&engine.outstanding) == 0 || shmcoll_load_relaxed(&engine.polling) ||
        !shmcoll_compare_and_swap(&engine.polling, 0, 1))
        return false;

    engine.moved = false;
    queue_submitted();
    for (shmcoll_team **link = &engine.busy_teams; *link;) {
        shmcoll_queue *queue = &(*link)->queue;
        advance_queue(queue, may_call_back);
        if (queue->first)
            link = &queue->next_busy;
        else
            *link = queue->next_busy;
    }
    if (engine.ended)
        make_ready();
    const bool moved = engine.moved;
    shmcoll_store_release(&engine.polling, 0);
    return moved;
}

void shmcoll_progress_poll(void)
{
    poll_teams(true);
}

bool shmcoll_advance(void)
{
    return poll_teams(false);
}

void shmcoll_progress_until_idle(shmcoll_team *team)
{
    shmcoll_wait wait = {0};
    for (shmcoll_progress_poll(); !shmcoll_progress_idle(team); shmcoll_progress_poll())
        shmcoll_team_backs_off(team, &wait);
}

/* ---- Any thread ---- */

static shmcoll_request *take_ready(void)
{
    for (;;) {
        /* Pairs with the swap below, so that `put` is read as no less than `taken`. */
        const uint32_t taken = shmcoll_load_acquire(&engine.taken);
        /* These two pair with the releases in make_ready. */
        if (shmcoll_load_acquire(&engine.put) == taken)
            return NULL;
        shmcoll_request *request = shmcoll_pointer_load_acquire(&engine.slots[taken % READY_SLOTS]);
        /* If the slot has been filled again since, `taken` has moved and this fails. */
        if (shmcoll_compare_and_swap(&engine.taken, taken, taken + 1))
            return request;
    }
}

bool shmcoll_progress(void)
{
    if (shmcoll_load_relaxed(&engine.outstanding) == 0)
        return false;
    shmcoll_progress_poll();
    for (shmcoll_request *request; (request = take_ready());) {
        SHMCOLL_ASSERT(shmcoll_load_relaxed(&engine.outstanding) > 0);
        shmcoll_fetch_add(&engine.outstanding, -1);
        shmcoll_request_complete(request);
    }
    return shmcoll_load_relaxed(&engine.outstanding) != 0;
}
