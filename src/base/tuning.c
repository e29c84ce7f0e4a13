#include "base/tuning.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/rows.h"
#include "base/tuning_agree.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Guarded by `lock`. */
static struct {
    char path[PATH_MAX]; /* the setting's value when the rest was filled in */
    shmcoll_tuning_state state;
    char why[SHMCOLL_TABLE_WHY_BYTES]; /* until it is printed */
    shmcoll_table table;
} tuning;

/* ---- The file ---- */

/* Returns the cause of a failure, or NULL. */
static const char *read_start(int file, char *text, size_t capacity, size_t *length)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return "not a regular file";
    while (*length < capacity) {
        const ssize_t got = read(file, text + *length, capacity - *length);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return strerror(errno);
        *length += got > 0 ? (size_t) got : 0;
    }
    return NULL;
}

shmcoll_tuning_state shmcoll_tuning_read(const char *path, shmcoll_table *table,
                                         char why[SHMCOLL_TABLE_WHY_BYTES])
{
    enum { CAPACITY = SHMCOLL_TABLE_MOST_BYTES + 1 }; /* so that the parser sees a long file */
    char *text = malloc(CAPACITY);
    size_t length = 0;
    /* Without O_NONBLOCK, opening a pipe would hang the job. */
    const int file = text ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
    const char *failure = file < 0 ? strerror(errno) : read_start(file, text, CAPACITY, &length);
    shmcoll_tuning_state state = SHMCOLL_TUNING_UNREADABLE;

    table->count = 0;
    if (file < 0 || failure)
        snprintf(why, SHMCOLL_TABLE_WHY_BYTES, "cannot be read: %s", failure);
    else if (shmcoll_table_parse(table, text, length, why))
        state = SHMCOLL_TUNING_GOOD;
    else
        state = SHMCOLL_TUNING_INVALID;
    if (file >= 0)
        close(file);
    free(text);
    return state;
}

/* ---- This process's table ---- */

static void lock_tuning(void)
{
    char path[PATH_MAX];
    shmcoll_setting_text(shmcoll_row_of(SHMCOLL_SETTING_TUNING_FILE)->name, path, sizeof path);
    pthread_mutex_lock(&lock);
    if (strcmp(path, tuning.path) == 0)
        return;
    memcpy(tuning.path, path, strlen(path) + 1);
    tuning.table.count = 0;
    tuning.why[0] = '\0';
    tuning.state =
        path[0] ? shmcoll_tuning_read(path, &tuning.table, tuning.why) : SHMCOLL_TUNING_UNSET;
}

/* Once, if `aloud`, and otherwise never. */
static void complain(bool aloud)
{
    if (aloud && tuning.why[0])
        shmcoll_warn("tuning file \"%.1024s\": %s; using the built-in choices", tuning.path,
                     tuning.why);
    tuning.why[0] = '\0';
}

shmcoll_rules shmcoll_tuning_for(int32_t ranks)
{
    lock_tuning();
    complain(true);
    const shmcoll_rules rules = shmcoll_table_rules_for(&tuning.table, ranks);
    pthread_mutex_unlock(&lock);
    return rules;
}

/* ---- One table for a job ---- */

typedef struct {
    uint64_t digest;
    uint32_t state;
    uint32_t rows;
} claim;

static claim own_claim(void)
{
    lock_tuning();
    const shmcoll_table *table = &tuning.table;
    const claim mine = {shmcoll_digest(table->row, table->count * sizeof *table->row) +
                            tuning.state,
                        tuning.state, table->count};
    pthread_mutex_unlock(&lock);
    return mine;
}

uint64_t shmcoll_tuning_digest(void)
{
    return own_claim().digest;
}

/* The host can only exchange, so every rank sends and all but one are ignored. The lock is not held
 * meanwhile, and the table grows row by row, so it is sound even if the exchange fails. */
static shmcoll_status spread_rows(shmcoll_exchanges *exchange, int speaker, uint32_t rows)
{
    enum { BATCH = 64 / sizeof(shmcoll_table_row) };
    for (uint32_t first = 0; first < rows; first += BATCH) {
        const uint32_t count = rows - first < BATCH ? rows - first : BATCH;
        const size_t bytes = count * sizeof(shmcoll_table_row);
        shmcoll_table_row mine[BATCH];
        pthread_mutex_lock(&lock);
        memcpy(mine, &tuning.table.row[first], bytes);
        pthread_mutex_unlock(&lock);

        const shmcoll_status status = shmcoll_exchanges_run(exchange, mine, bytes);
        if (status != SHMCOLL_OK)
            return status;
        if (exchange->host->rank == speaker)
            continue;
        pthread_mutex_lock(&lock);
        memcpy(&tuning.table.row[first], (char *) exchange->all + (size_t) speaker * bytes, bytes);
        tuning.table.count = first + count;
        pthread_mutex_unlock(&lock);
    }
    return SHMCOLL_OK;
}

/* Of the ranks that could read a file, one that made something else of it than `speaker`; or -1. */
static int find_dissenter(const claim *all, int ranks, int speaker)
{
    for (int rank = 0; rank < ranks; rank++)
        if (all[rank].state >= SHMCOLL_TUNING_INVALID && all[rank].digest != all[speaker].digest)
            return rank;
    return -1;
}

shmcoll_status shmcoll_tuning_agree(shmcoll_exchanges *exchange, bool alike)
{
    const shmcoll_host *host = exchange->host;
    const claim mine = own_claim();
    claim best = mine;
    int speaker = 0, dissenter = -1;

    if (!alike) {
        const shmcoll_status status = shmcoll_exchanges_run(exchange, &mine, sizeof mine);
        if (status != SHMCOLL_OK)
            return status;
        const claim *all = exchange->all;
        for (int rank = 1; rank < host->size; rank++)
            if (all[rank].state > all[speaker].state)
                speaker = rank;
        best = all[speaker];
        dissenter = find_dissenter(all, host->size, speaker);
    }

    pthread_mutex_lock(&lock);
    if (host->rank == dissenter)
        shmcoll_warn(
            "tuning files differ between ranks, so rank %d's is used and not rank %d's%s%s",
            speaker, dissenter, tuning.why[0] ? ": " : "", tuning.why);
    complain(host->rank == speaker);
    tuning.state = (shmcoll_tuning_state) best.state;
    if (mine.digest != best.digest)
        tuning.table.count = 0;
    pthread_mutex_unlock(&lock);
    return alike ? SHMCOLL_OK : spread_rows(exchange, speaker, best.rows);
}
