/* shmcoll_job_agree: gives all ranks the same settings and tuning table, and warns only once.
 *
 * The ranks first exchange a hash of all three, and usually that is all. If the hashes differ they
 * exchange the data itself, a few words at a time so that nothing has to be allocated. Whether
 * another exchange follows depends only on what all ranks have seen. */
#include <string.h>

#include "config/tuning.h"
#include "team/agree.h"
#include "util/error.h"

enum { WORDS = SHMCOLL_EXCHANGE_BYTES / sizeof(uint64_t) };

/* FNV-1a. Never 0, so that 0 can stand for nothing. */
static uint64_t hash_of(const void *data, size_t bytes)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < bytes; i++)
        hash = (hash ^ ((const unsigned char *) data)[i]) * UINT64_C(0x100000001b3);
    return hash ? hash : 1;
}

/* Whether word `index` is the same on all ranks, after an exchange of `stride` words each. */
static bool is_same_on_all(const shmcoll_exchanges *exchanges, size_t stride, size_t index)
{
    const uint64_t *all = exchanges->all;
    for (size_t rank = 1; rank < (size_t) exchanges->host->size; rank++)
        if (all[rank * stride + index] != all[index])
            return false;
    return true;
}

/* ---- Settings ---- */

static shmcoll_status adopt_settings(shmcoll_exchanges *exchanges, const shmcoll_settings *mine)
{
    char differing[1536] = "";
    for (size_t first = 0; first < SHMCOLL_SETTING_COUNT; first += WORDS) {
        const size_t count = MIN(SHMCOLL_SETTING_COUNT - first, WORDS);
        const shmcoll_status status =
            shmcoll_exchanges_run(exchanges, &mine->value[first], count * sizeof(int64_t));
        if (status != SHMCOLL_OK)
            return status;

        const int64_t *rank_0 = exchanges->all;
        for (size_t i = 0; i < count; i++) {
            const shmcoll_setting setting = (shmcoll_setting) (first + i);
            if (rank_0[i] != mine->value[setting])
                shmcoll_settings_adopt(setting, rank_0[i]);
            if (!is_same_on_all(exchanges, count, i) && setting != SHMCOLL_SETTING_REPORT_FILE)
                shmcoll_text_append(differing, sizeof differing, "%s%s", differing[0] ? ", " : "",
                                    shmcoll_setting_info_of(setting)->name);
        }
    }
    if (differing[0] && exchanges->host->rank == 0)
        shmcoll_warn("settings differ between ranks, so rank 0's are used: %s", differing);
    return SHMCOLL_OK;
}

/* ---- Warnings ---- */

static uint64_t hash_of_warning(const shmcoll_warning *warning)
{
    return hash_of(warning->text, strlen(warning->text));
}

/* Mutes each warning on all ranks but the lowest that has it. */
static shmcoll_status mute_repeats(shmcoll_exchanges *exchanges, shmcoll_warning *warnings)
{
    const shmcoll_warning *next = warnings;
    for (bool more = true; more;) {
        uint64_t mine[WORDS] = {0};
        for (int i = 0; i < WORDS && next; i++, next = next->next)
            mine[i] = hash_of_warning(next);
        const shmcoll_status status = shmcoll_exchanges_run(exchanges, mine, sizeof mine);
        if (status != SHMCOLL_OK)
            return status;

        const uint64_t *all = exchanges->all;
        for (shmcoll_warning *warning = warnings; warning; warning = warning->next) {
            const uint64_t hash = hash_of_warning(warning);
            for (int i = 0; i < exchanges->host->rank * WORDS && !warning->muted; i++)
                warning->muted = all[i] == hash;
        }
        more = false;
        for (int rank = 0; rank < exchanges->host->size; rank++)
            more |= all[rank * WORDS + WORDS - 1] != 0;
    }
    return SHMCOLL_OK;
}

/* ---- The tuning table ---- */

typedef struct {
    uint64_t hash;
    uint32_t state, rows;
} tuning_summary;

static tuning_summary summarise(const shmcoll_tuning *tuning)
{
    const shmcoll_tuning_table *table = &tuning->table;
    return (tuning_summary){hash_of(table->row, table->count * sizeof *table->row) + tuning->state,
                            tuning->state, table->count};
}

/* The host has only an allgather, so every rank sends and all but the root are ignored. */
static shmcoll_status bcast(shmcoll_exchanges *exchanges, int root, char *data, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += SHMCOLL_EXCHANGE_BYTES) {
        const size_t part = MIN(bytes - done, SHMCOLL_EXCHANGE_BYTES);
        const shmcoll_status status = shmcoll_exchanges_run(exchanges, data + done, part);
        if (status != SHMCOLL_OK)
            return status;
        memcpy(data + done, (char *) exchanges->all + (size_t) root * part, part);
    }
    return SHMCOLL_OK;
}

/* All ranks take the table of the lowest rank that has a good file. Sets `owner` to that rank. */
static shmcoll_status share_tuning(shmcoll_exchanges *exchanges, shmcoll_tuning *tuning, int *owner)
{
    const shmcoll_host *host = exchanges->host;
    const tuning_summary mine = summarise(tuning), *all = exchanges->all;
    const shmcoll_status status = shmcoll_exchanges_run(exchanges, &mine, sizeof mine);
    if (status != SHMCOLL_OK)
        return status;
    for (int rank = 1; rank < host->size; rank++)
        if (all[rank].state > all[*owner].state)
            *owner = rank;

    /* The lowest rank whose file exists but gives another table prints the warning. */
    int other = 0;
    while (other < host->size &&
           (all[other].state < SHMCOLL_TUNING_INVALID || all[other].hash == all[*owner].hash))
        other++;
    if (host->rank == other)
        shmcoll_warn(
            "tuning files differ between ranks, so rank %d's is used and not rank %d's%s%s", *owner,
            other, tuning->why[0] ? ": " : "", tuning->why);

    tuning->state = (shmcoll_tuning_state) all[*owner].state;
    tuning->table.count = all[*owner].rows;
    return bcast(exchanges, *owner, (char *) tuning->table.row,
                 tuning->table.count * sizeof *tuning->table.row);
}

/* ---- All three ---- */

static shmcoll_status unify(shmcoll_exchanges *exchanges, shmcoll_settings mine,
                            shmcoll_warning *warnings)
{
    /* Each process keeps its own paths. But all must know whether rank 0 will write a report. */
    for (shmcoll_setting setting = 0; setting < SHMCOLL_SETTING_COUNT; setting++)
        if (shmcoll_setting_info_of(setting)->kind == SHMCOLL_KIND_PATH &&
            setting != SHMCOLL_SETTING_REPORT_FILE)
            mine.value[setting] = 0;
    shmcoll_tuning tuning;
    shmcoll_tuning_copy(&tuning);
    int owner = 0;

    /* A sum, because the order of the environment may differ between ranks. */
    uint64_t hash = hash_of(&mine, sizeof mine) + summarise(&tuning).hash;
    for (const shmcoll_warning *warning = warnings; warning; warning = warning->next)
        hash += hash_of_warning(warning);

    shmcoll_status status = shmcoll_exchanges_run(exchanges, &hash, sizeof hash);
    if (status != SHMCOLL_OK)
        return status;
    if (is_same_on_all(exchanges, 1, 0)) {
        for (shmcoll_warning *warning = warnings; warning; warning = warning->next)
            warning->muted = exchanges->host->rank != 0;
    } else if ((status = adopt_settings(exchanges, &mine)) ||
               (status = mute_repeats(exchanges, warnings)) ||
               (status = share_tuning(exchanges, &tuning, &owner))) {
        return status;
    }
    shmcoll_tuning_adopt(&tuning, exchanges->host->rank == owner);
    return SHMCOLL_OK;
}

shmcoll_status shmcoll_job_agree(const shmcoll_host *host)
{
    shmcoll_exchanges exchanges;
    shmcoll_status status = shmcoll_exchanges_begin(&exchanges, host);
    if (status != SHMCOLL_OK)
        return status;

    shmcoll_warning *warnings = NULL;
    const shmcoll_settings mine = shmcoll_settings_offer(&warnings);
    status = unify(&exchanges, mine, warnings);
    shmcoll_warnings_flush(warnings);
    shmcoll_exchanges_end(&exchanges);
    return status;
}
