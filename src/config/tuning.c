/* Reads the tuning file, and keeps this process's table of rules. */
#include "config/tuning.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "config/lines.h"
#include "util/error.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Guarded by `lock`. */
static shmcoll_tuning tuning;
static char tuning_path[PATH_MAX]; /* the setting's value when `tuning` was filled in */

shmcoll_tuning_state shmcoll_tuning_read(const char *path, shmcoll_tuning_table *table,
                                         char why[SHMCOLL_TUNING_WHY_BYTES])
{
    enum { CAPACITY = SHMCOLL_TUNING_MOST_BYTES + 1 }; /* so that the parser sees a long file */
    size_t length = 0;
    const char *failure = NULL;
    char *text = shmcoll_file_read(path, CAPACITY, &length, &failure);
    shmcoll_tuning_state state = SHMCOLL_TUNING_UNREADABLE;

    table->count = 0;
    if (!text)
        snprintf(why, SHMCOLL_TUNING_WHY_BYTES, "cannot be read: %s", failure);
    else if (shmcoll_tuning_table_parse(table, text, length, why))
        state = SHMCOLL_TUNING_GOOD;
    else
        state = SHMCOLL_TUNING_INVALID;
    free(text);
    return state;
}

/* Takes the lock, and reads the file if the setting has changed. */
static void lock_tuning(void)
{
    char path[PATH_MAX];
    shmcoll_setting_text(shmcoll_setting_info_of(SHMCOLL_SETTING_TUNING_FILE)->name, path,
                         sizeof path);
    pthread_mutex_lock(&lock);
    if (strcmp(path, tuning_path) == 0)
        return;
    memcpy(tuning_path, path, strlen(path) + 1);
    tuning.table.count = 0;
    tuning.why[0] = '\0';
    tuning.state =
        path[0] ? shmcoll_tuning_read(path, &tuning.table, tuning.why) : SHMCOLL_TUNING_UNSET;
}

/* Prints what is wrong with the file if `print`, and forgets it either way. */
static void flush_warning(bool print)
{
    if (print && tuning.why[0])
        shmcoll_warn("tuning file \"%.1024s\": %s; using the built-in choices", tuning_path,
                     tuning.why);
    tuning.why[0] = '\0';
}

shmcoll_rules shmcoll_tuning_for(int32_t ranks)
{
    lock_tuning();
    flush_warning(true);
    const shmcoll_rules rules = shmcoll_tuning_table_rules_for(&tuning.table, ranks);
    pthread_mutex_unlock(&lock);
    return rules;
}

void shmcoll_tuning_copy(shmcoll_tuning *copy)
{
    lock_tuning();
    *copy = tuning;
    pthread_mutex_unlock(&lock);
}

void shmcoll_tuning_adopt(const shmcoll_tuning *agreed, bool warns)
{
    pthread_mutex_lock(&lock);
    flush_warning(warns);
    tuning.state = agreed->state;
    tuning.table = agreed->table;
    pthread_mutex_unlock(&lock);
}
