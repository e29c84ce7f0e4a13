/* The line that SHMCOLL_TIMEOUT prints: which call a rank waits in, and who has not arrived. */
#include "team/watchdog.h"

#include <inttypes.h>
#include <string.h>

#include "config/operations.h"
#include "util/error.h"
#include "util/text.h"

enum { TEXT_BYTES = 1536, ENTRY_BYTES = 128, READ_ATTEMPTS = 1000 };

typedef struct {
    uint32_t word[SHMCOLL_CALL_WORDS];
} last_call;

/* Settles for a torn copy in the end, since a rank may have been stopped in the middle of a put. */
static last_call last_call_of(const shmcoll_watchdog *watchdog, int32_t rank)
{
    const shmcoll_rank_status *status = &watchdog->statuses[rank];
    last_call call;
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++)
        if (shmcoll_seqlock_read(&status->seqlock, status->call, call.word, SHMCOLL_CALL_WORDS))
            return call;
    shmcoll_seqlock_copy(status->call, call.word, SHMCOLL_CALL_WORDS);
    return call;
}

static bool same_call(last_call a, last_call b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static bool has_reached(last_call other, last_call own)
{
    return same_call(other, own) ||
           (int32_t) (other.word[SHMCOLL_CALL_NUMBER] - own.word[SHMCOLL_CALL_NUMBER]) > 0;
}

static void append_call(char *text, last_call call)
{
    const shmcoll_operation_info *info =
        &shmcoll_operations[call.word[SHMCOLL_CALL_OPERATION] % SHMCOLL_OPERATION_COUNT];
    shmcoll_text_append(text, TEXT_BYTES, "%s (call %" PRIu32, info->name,
                        call.word[SHMCOLL_CALL_NUMBER]);
    if (info->rooted)
        shmcoll_text_append(text, TEXT_BYTES, ", root %" PRIu32, call.word[SHMCOLL_CALL_ROOT]);
    shmcoll_text_append(text, TEXT_BYTES, ")");
}

static void append_absent(char *text, int32_t first, int32_t last, last_call call)
{
    if (first == last)
        shmcoll_text_append(text, TEXT_BYTES, "rank %d, ", (int) first);
    else
        shmcoll_text_append(text, TEXT_BYTES, "ranks %d-%d, ", (int) first, (int) last);
    if (same_call(call, (last_call){0})) {
        shmcoll_text_append(text, TEXT_BYTES, "in no collective yet");
    } else {
        shmcoll_text_append(text, TEXT_BYTES, "last in ");
        append_call(text, call);
    }
}

/* Neighbours that were last in the same call share an entry. False if there is no entry. */
static bool append_all_absent(char *text, const shmcoll_watchdog *watchdog, int32_t size,
                              last_call own)
{
    bool any = false;
    for (int32_t first = 0, end; first < size; first = end) {
        const last_call call = last_call_of(watchdog, first);
        for (end = first + 1; end < size && same_call(last_call_of(watchdog, end), call);)
            end++;
        if (has_reached(call, own))
            continue;
        if (strlen(text) + ENTRY_BYTES > TEXT_BYTES) {
            shmcoll_text_append(text, TEXT_BYTES, "; and more");
            break;
        }
        shmcoll_text_append(text, TEXT_BYTES, "%s", any ? "; " : "; not arrived: ");
        append_absent(text, first, end - 1, call);
        any = true;
    }
    return any;
}

void shmcoll_hang_report(const shmcoll_watchdog *watchdog, int32_t rank, int32_t size,
                         uint64_t seconds)
{
    const last_call own = last_call_of(watchdog, rank);
    char text[TEXT_BYTES] = "";
    append_call(text, own);
    if (!append_all_absent(text, watchdog, size, own))
        shmcoll_text_append(text, TEXT_BYTES,
                            "; all ranks have arrived, so their arguments differ or one makes no "
                            "progress");
    shmcoll_warn("rank %d of %s has waited %" PRIu64 " s in %s", (int) rank, watchdog->name,
                 seconds, text);
}
