/* Gives a job one set of settings, one tuning table and one copy of each complaint.
 *
 * The ranks first exchange a digest, and usually that is all. If the digests differ they exchange
 * the values, then digests of the complaints, a batch at a time, so that nothing more has to be
 * allocated. Whether another exchange follows is decided only from what all ranks have seen. */
#include <string.h>

#include "base/error.h"
#include "base/exchange.h"
#include "base/rows.h"
#include "base/tuning_agree.h"

enum { BATCH = 8 };

typedef struct {
    uint64_t word[BATCH];
} batch;

static uint64_t complaint_digest(const shmcoll_complaint *complaint)
{
    return shmcoll_digest(complaint->text, strlen(complaint->text));
}

/* Whether word `index` is the same on all ranks, after an exchange of `stride` words each. */
static bool unanimous(const shmcoll_exchanges *exchange, size_t stride, size_t index)
{
    const uint64_t *all = exchange->all;
    for (size_t rank = 1; rank < (size_t) exchange->host->size; rank++)
        if (all[rank * stride + index] != all[index])
            return false;
    return true;
}

static shmcoll_status adopt_values(shmcoll_exchanges *exchange, const shmcoll_settings *mine)
{
    char differing[1536] = "";
    for (size_t first = 0; first < SHMCOLL_SETTING_COUNT; first += BATCH) {
        const size_t left = SHMCOLL_SETTING_COUNT - first;
        const size_t count = left < BATCH ? left : BATCH;
        const shmcoll_status status =
            shmcoll_exchanges_run(exchange, &mine->value[first], count * sizeof(int64_t));
        if (status != SHMCOLL_OK)
            return status;

        const int64_t *rank_0 = exchange->all;
        for (size_t i = 0; i < count; i++) {
            const shmcoll_setting setting = (shmcoll_setting) (first + i);
            if (rank_0[i] != mine->value[setting])
                shmcoll_settings_adopt(setting, rank_0[i]);
            if (!unanimous(exchange, count, i))
                shmcoll_text_append(differing, sizeof differing, "%s%s", differing[0] ? ", " : "",
                                    shmcoll_row_of(setting)->name);
        }
    }
    if (differing[0] && exchange->host->rank == 0)
        shmcoll_warn("settings differ between ranks, so rank 0's are used: %s", differing);
    return SHMCOLL_OK;
}

static void mute(shmcoll_complaint *complaints, const batch *earlier, int ranks)
{
    for (shmcoll_complaint *complaint = complaints; complaint; complaint = complaint->next) {
        const uint64_t wanted = complaint_digest(complaint);
        for (int rank = 0; rank < ranks && !complaint->muted; rank++)
            for (int i = 0; i < BATCH; i++)
                complaint->muted |= earlier[rank].word[i] == wanted;
    }
}

/* Leaves each complaint to the lowest rank that has it. */
static shmcoll_status mute_repeats(shmcoll_exchanges *exchange, shmcoll_complaint *complaints)
{
    const shmcoll_complaint *next = complaints;
    for (bool more = true; more;) {
        batch mine = {{0}};
        for (int i = 0; i < BATCH && next; i++, next = next->next)
            mine.word[i] = complaint_digest(next);
        const shmcoll_status status = shmcoll_exchanges_run(exchange, &mine, sizeof mine);
        if (status != SHMCOLL_OK)
            return status;

        const batch *all = exchange->all;
        mute(complaints, all, exchange->host->rank);
        more = false;
        for (int rank = 0; rank < exchange->host->size; rank++)
            more |= all[rank].word[BATCH - 1] != 0;
    }
    return SHMCOLL_OK;
}

static shmcoll_status agree(shmcoll_exchanges *exchange, shmcoll_settings mine,
                            shmcoll_complaint *complaints)
{
    for (shmcoll_setting setting = 0; setting < SHMCOLL_SETTING_COUNT; setting++)
        if (shmcoll_row_of(setting)->kind == SHMCOLL_ROW_PATH)
            mine.value[setting] = 0; /* each process keeps its own */

    /* A sum, because the order of the environment may differ between ranks. */
    uint64_t summary = shmcoll_digest(&mine, sizeof mine) + shmcoll_tuning_digest();
    for (const shmcoll_complaint *complaint = complaints; complaint; complaint = complaint->next)
        summary += complaint_digest(complaint);

    shmcoll_status status = shmcoll_exchanges_run(exchange, &summary, sizeof summary);
    if (status != SHMCOLL_OK)
        return status;
    if (unanimous(exchange, 1, 0)) {
        for (shmcoll_complaint *complaint = complaints; complaint; complaint = complaint->next)
            complaint->muted = exchange->host->rank != 0;
        return shmcoll_tuning_agree(exchange, true);
    }
    status = adopt_values(exchange, &mine);
    if (status == SHMCOLL_OK)
        status = mute_repeats(exchange, complaints);
    return status == SHMCOLL_OK ? shmcoll_tuning_agree(exchange, false) : status;
}

shmcoll_status shmcoll_job_agree(const shmcoll_host *host)
{
    shmcoll_exchanges exchange;
    shmcoll_status status = shmcoll_exchanges_begin(&exchange, host, sizeof(batch));
    if (status != SHMCOLL_OK)
        return status;

    shmcoll_complaint *complaints = NULL;
    const shmcoll_settings mine = shmcoll_settings_offer(&complaints);
    status = agree(&exchange, mine, complaints);
    shmcoll_complaints_flush(complaints);
    shmcoll_exchanges_end(&exchange);
    return status;
}
