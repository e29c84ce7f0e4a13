/* Starts, tests and frees requests: nonblocking, persistent, and those of shmcoll_start_batch. */
#include "coll/request.h"

#include "coll/neighbors.h"

enum { HANDLE_REFERENCE = 1, RUN_REFERENCE = 2 };

/* ---- The free list ---- */

void shmcoll_requests_push(shmcoll_pointer *stack, shmcoll_request *request)
{
    /* The swap pairs with the one in shmcoll_requests_take_all. */
    do
        request->next = shmcoll_pointer_load_acquire(stack);
    while (!shmcoll_pointer_compare_and_swap(stack, request->next, request));
}

shmcoll_request *shmcoll_requests_take_all(shmcoll_pointer *stack)
{
    shmcoll_request *newest;
    do
        newest = shmcoll_pointer_load_acquire(stack);
    while (newest && !shmcoll_pointer_compare_and_swap(stack, newest, NULL));
    return newest;
}

static shmcoll_status no_memory(void)
{
    return shmcoll_fail(SHMCOLL_ERR_MEMORY, "no memory for a request");
}

/* Clears the caller's handle, and makes sure that the team's free list has a request. It stays
 * there until take_spare, so a start that fails has nothing to undo. */
static shmcoll_status find_spare(shmcoll_team *team, shmcoll_request **handle)
{
    if (handle)
        *handle = NULL;
    if (!team)
        return shmcoll_validate_team(team, 0);
    shmcoll_queue *queue = &team->queue;
    if (!queue->spare && !(queue->spare = shmcoll_requests_take_all(&queue->returned)))
        queue->spare = calloc(1, sizeof *queue->spare);
    return queue->spare ? SHMCOLL_OK : no_memory();
}

/* ---- The end of a request ---- */

/* Whether this thread is inside a completion. */
static _Thread_local bool completing;

static void call_back(shmcoll_completion completion, shmcoll_status status)
{
    const bool was_completing = completing;
    completing = true;
    if (completion.function)
        completion.function(completion.context, status);
    completing = was_completing;
}

static void release(shmcoll_request *request, int32_t references)
{
    shmcoll_team *team = request->team;
    /* Pairs with the other threads' subtractions, and with the acquire in is_over. */
    const uint32_t before = shmcoll_fetch_add(&request->references, -references);
    SHMCOLL_ASSERT(before >= (uint32_t) references);
    if (before != (uint32_t) references)
        return;
    shmcoll_requests_push(&team->queue.returned, request);
    shmcoll_team_free(team);
}

void shmcoll_request_complete(shmcoll_request *request)
{
    const shmcoll_completion completion = request->completion;
    SHMCOLL_ASSERT(shmcoll_load_relaxed(&request->references) >= RUN_REFERENCE);
    const shmcoll_status status = shmcoll_call_result(&request->call);
    /* Pairs with the acquire in shmcoll_request_start. */
    shmcoll_store_release(&request->running, false);
    call_back(completion, status);
    release(request, RUN_REFERENCE);
}

void shmcoll_request_free(shmcoll_request *request)
{
    if (request)
        release(request, HANDLE_REFERENCE);
}

static bool is_over(const shmcoll_request *request)
{
    /* Pairs with the addition in release. */
    return shmcoll_load_acquire(&request->references) == HANDLE_REFERENCE;
}

shmcoll_status shmcoll_request_test(shmcoll_request *request)
{
    if (!request)
        return SHMCOLL_REFUSE("the request is NULL");
    if (!is_over(request))
        shmcoll_progress();
    return is_over(request) ? shmcoll_call_result(&request->call) : SHMCOLL_PENDING;
}

shmcoll_status shmcoll_request_wait(shmcoll_request *request)
{
    shmcoll_wait wait = {0};
    shmcoll_status status;
    while ((status = shmcoll_request_test(request)) == SHMCOLL_PENDING)
        shmcoll_wait_once(&request->team->wait, &wait);
    return status;
}

/* ---- Starting ---- */

/* A call that cannot run is declined now, while all ranks can still fall back together. */
static shmcoll_status admit(shmcoll_call *call, shmcoll_team *team,
                            const shmcoll_collective *collective)
{
    const shmcoll_status status = shmcoll_call_init(call, team, collective);
    if (status != SHMCOLL_OK)
        return status;
    const shmcoll_selection *selection = &team->selection[call->args.operation];
    if (selection->left_to_host)
        return SHMCOLL_DECLINED_SETTING;
    /* The team may never get bulk cells, so an element must fit in a small one. */
    return call->combiner.element_bytes <= MIN(SHMCOLL_SMALL_SPAN_BYTES, selection->cell_bytes)
               ? SHMCOLL_OK
               : SHMCOLL_DECLINED_ELEMENT;
}

/* With nothing ahead of it, a call is advanced at once. If it was started from a completion it
 * still goes through the queue, or a chain of completions could overflow the stack. */
static bool ends_at_once(shmcoll_call *call)
{
    return shmcoll_progress_idle(call->team) && shmcoll_call_advance(call) && !completing;
}

/* Takes the request off the free list. The stores are relaxed, as no other thread knows it yet. */
static void take_spare(shmcoll_request *request, shmcoll_team *team,
                       const shmcoll_completion *completion, uint32_t references)
{
    SHMCOLL_ASSERT(request == team->queue.spare && shmcoll_load_relaxed(&request->references) == 0);
    team->queue.spare = request->next;
    request->team = team;
    request->completion = completion ? *completion : (shmcoll_completion){0};
    request->persistent = false;
    shmcoll_store_relaxed(&request->references, references);
    shmcoll_store_relaxed(&request->running, false);
}

static void complete_or_submit(shmcoll_request *request, bool over)
{
    if (over)
        shmcoll_request_complete(request);
    else
        shmcoll_progress_submit(request);
}

shmcoll_status shmcoll_start(shmcoll_team *team, const shmcoll_collective *collective,
                             const shmcoll_completion *completion, shmcoll_request **request)
{
    shmcoll_status status;
    if ((status = find_spare(team, request)) ||
        (status = admit(&team->queue.spare->call, team, collective)))
        return status;

    shmcoll_request *spare = team->queue.spare;
    const bool over = ends_at_once(&spare->call);
    if (over && !request) {
        if (completion)
            call_back(*completion, shmcoll_call_result(&spare->call));
        return SHMCOLL_OK;
    }
    take_spare(spare, team, completion, RUN_REFERENCE + (request ? HANDLE_REFERENCE : 0));
    shmcoll_fetch_add(&team->extra_references, 1);
    if (request)
        *request = spare;
    complete_or_submit(spare, over);
    return SHMCOLL_OK;
}

/* ---- Lists of messages, run as an alltoallv; unrelated to transport/batch.h ---- */

static shmcoll_status list_by_peer(shmcoll_block *blocks, int32_t size,
                                   const shmcoll_message *messages, size_t count)
{
    if (count && !messages)
        return SHMCOLL_REFUSE("a list of %zu messages is NULL", count);
    memset(blocks, 0, (size_t) size * sizeof *blocks);
    for (const shmcoll_message *message = messages; count--; message++) {
        if (message->peer < 0 || message->peer >= size)
            return SHMCOLL_REFUSE("peer %d is not in a team of %d", message->peer, (int) size);
        if (blocks[message->peer].bytes)
            return SHMCOLL_REFUSE("a batch lists peer %d twice", message->peer);
        blocks[message->peer] = message->block;
    }
    return SHMCOLL_OK;
}

shmcoll_status shmcoll_start_batch(shmcoll_team *team, const shmcoll_message *sends,
                                   size_t send_count, const shmcoll_message *receives,
                                   size_t receive_count, const shmcoll_completion *completion,
                                   shmcoll_request **request)
{
    shmcoll_status status = find_spare(team, request);
    if (status != SHMCOLL_OK)
        return status;
    shmcoll_request *spare = team->queue.spare;
    if (!spare->blocks && !(spare->blocks = calloc(2 * (size_t) team->size, sizeof *spare->blocks)))
        return no_memory();

    shmcoll_block *outgoing = spare->blocks, *incoming = outgoing + team->size;
    if ((status = list_by_peer(outgoing, team->size, sends, send_count)) ||
        (status = list_by_peer(incoming, team->size, receives, receive_count)))
        return status;
    const shmcoll_collective batch = {SHMCOLL_ALLTOALLV, .in.each = outgoing, .out.each = incoming};
    return shmcoll_start(team, &batch, completion, request); /* which takes that spare */
}

/* ---- Persistent requests ---- */

shmcoll_status shmcoll_prepare(shmcoll_team *team, const shmcoll_collective *collective,
                               const shmcoll_completion *completion, shmcoll_request **request)
{
    if (!request)
        return SHMCOLL_REFUSE("the place for the new request is NULL");
    *request = NULL;
    shmcoll_call trial;
    shmcoll_team *own = NULL;
    shmcoll_status status;
    if ((status = admit(&trial, team, collective)) || (status = shmcoll_team_dup(team, &own)))
        return status;

    /* The copy of the team has the current settings, which may differ from the original's. */
    shmcoll_request *made = own->queue.spare;
    if ((team->graph && (status = shmcoll_graph_copy(own, team->graph))) ||
        (status = admit(&made->call, own, collective))) {
        shmcoll_team_free(own);
        return status;
    }
    take_spare(made, own, completion, HANDLE_REFERENCE);
    made->persistent = true;
    made->collective = *collective;
    *request = made;
    return SHMCOLL_OK;
}

shmcoll_status shmcoll_request_start(shmcoll_request *request)
{
    if (!request || !request->persistent)
        return SHMCOLL_REFUSE("only a request from shmcoll_prepare can be started");
    /* Pairs with the release in shmcoll_request_complete. */
    if (shmcoll_load_acquire(&request->running))
        return SHMCOLL_REFUSE("the request is still pending");
    const shmcoll_status status =
        shmcoll_call_init(&request->call, request->team, &request->collective);
    if (status != SHMCOLL_OK)
        return status;

    shmcoll_store_relaxed(&request->running, true); /* published with the request itself */
    shmcoll_fetch_add(&request->references, RUN_REFERENCE);
    complete_or_submit(request, ends_at_once(&request->call));
    return SHMCOLL_OK;
}
