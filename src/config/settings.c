/* This process's settings, and the only place that reads them from the environment. */
#include "config/settings.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/atomic.h"
#include "util/error.h"

void shmcoll_warnings_defer(shmcoll_warning **list, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const size_t bytes = strlen(text) + 1;
    while (*list)
        list = &(*list)->next;
    *list = calloc(1, sizeof **list + bytes);
    if (*list)
        memcpy((*list)->text, text, bytes);
    else
        shmcoll_warn("%s", text);
}

void shmcoll_warnings_flush(shmcoll_warning *list)
{
    while (list) {
        shmcoll_warning *next = list->next;
        if (!list->muted)
            shmcoll_warn("%s", list->text);
        free(list);
        list = next;
    }
}

enum { NAME_BYTES = 96, MESSAGE_BYTES = SHMCOLL_SETTING_WHY_BYTES };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Guarded by `lock`. */
static struct {
    bool loaded;
    shmcoll_settings settings;
    char *path[SHMCOLL_SETTING_COUNT];
    char origin[SHMCOLL_SETTING_COUNT][SHMCOLL_ORIGIN_BYTES];
    shmcoll_warning *warnings;
} state;

/* 0 until it is asked for after a change. Written under `lock`; orders nothing. */
static shmcoll_word stamp;

/* Takes over `path`. */
static void store(shmcoll_setting setting, int64_t value, char *path, const char *origin)
{
    shmcoll_store_relaxed(&stamp, 0);
    state.settings.value[setting] = value;
    free(state.path[setting]);
    state.path[setting] = path;
    snprintf(state.origin[setting], SHMCOLL_ORIGIN_BYTES, "%s", origin);
}

/* A shmcoll_setting_assigner. */
static shmcoll_status assign(shmcoll_setting setting, shmcoll_strview text, int64_t unit,
                             const char *origin, char why[MESSAGE_BYTES])
{
    const shmcoll_setting_info *info = shmcoll_setting_info_of(setting);
    if (text.length == 0) {
        store(setting, info->preset, NULL, "default");
        return SHMCOLL_OK;
    }

    int64_t value = 0;
    if (!shmcoll_setting_parse(info, text, unit, &value)) {
        shmcoll_text_append(why, MESSAGE_BYTES, "=\"");
        shmcoll_text_append_foreign(why, MESSAGE_BYTES, text);
        shmcoll_text_append(why, MESSAGE_BYTES, "\" is not valid: expected ");
        shmcoll_setting_append_allowed(why, MESSAGE_BYTES, info);
        if (unit != 1) {
            shmcoll_text_append(why, MESSAGE_BYTES, ", in units of ");
            shmcoll_setting_append_value(why, MESSAGE_BYTES, info, unit);
            shmcoll_text_append(why, MESSAGE_BYTES, " unless it has a suffix");
        }
        return SHMCOLL_ERR_ARGUMENT;
    }

    char *path = NULL;
    if (info->kind == SHMCOLL_KIND_PATH) {
        path = strndup(text.start, text.length);
        if (!path) {
            shmcoll_text_append(why, MESSAGE_BYTES, " cannot be stored: out of memory");
            return SHMCOLL_ERR_MEMORY;
        }
    }
    store(setting, value, path, origin);
    return SHMCOLL_OK;
}

/* False if the variable is not set. */
static bool read_variable(shmcoll_setting setting, const char *variable, int64_t unit)
{
    const shmcoll_strview text = shmcoll_strview_trim(getenv(variable));
    if (text.length == 0)
        return false;

    char why[MESSAGE_BYTES];
    snprintf(why, sizeof why, "%s", variable);
    if (assign(setting, text, unit, variable, why) != SHMCOLL_OK) {
        const shmcoll_setting_info *info = shmcoll_setting_info_of(setting);
        const bool preset = strcmp(state.origin[setting], "default") == 0;
        const char *path = state.path[setting] ? state.path[setting] : "none";
        shmcoll_text_append(why, sizeof why, "; using the %s, %s",
                            preset ? "default" : "configuration file's value",
                            info->kind == SHMCOLL_KIND_PATH ? path : "");
        shmcoll_setting_append_value(why, sizeof why, info, state.settings.value[setting]);
        shmcoll_warnings_defer(&state.warnings, "%s", why);
    }
    return true;
}

static bool read_cvar(shmcoll_setting setting, const char *name, int64_t unit)
{
    /* In MPICH's own order of precedence. */
    static const char *const prefixes[] = {"MPIR_CVAR_", "MPIR_PARAM_", "MPICH_", NULL};
    for (const char *const *prefix = prefixes; *prefix; prefix++) {
        char variable[NAME_BYTES];
        snprintf(variable, sizeof variable, "%s%s", *prefix, name);
        if (read_variable(setting, variable, unit))
            return true;
    }
    return false;
}

static void read_setting(shmcoll_setting setting)
{
    const shmcoll_setting_info *info = shmcoll_setting_info_of(setting);
    if (!read_variable(setting, info->name, 1) && !read_cvar(setting, info->name, 1) && info->mpich)
        read_cvar(setting, info->mpich, info->mpich_unit);
}

/* Module systems set these for every package, to say where it is. */
#define MODULE_VARIABLES "ROOT HOME DIR VERSION PREFIX PATH BIN LIB INC"

static void warn_of_unknown_variables(void)
{
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, SHMCOLL_ENV_PREFIX, strlen(SHMCOLL_ENV_PREFIX)) != 0)
            continue;
        shmcoll_strview value = shmcoll_strview_trim(*entry);
        const shmcoll_strview name = shmcoll_strview_split(&value, '=');
        shmcoll_strview suffix = name;
        shmcoll_strview_take_prefix(&suffix, SHMCOLL_ENV_PREFIX);
        shmcoll_setting setting;
        char why[MESSAGE_BYTES];
        if (value.length > 0 && shmcoll_strview_find(suffix, MODULE_VARIABLES) < 0 &&
            !shmcoll_setting_find(name, &setting, why))
            shmcoll_warnings_defer(&state.warnings, "%s", why);
    }
}

/* Takes the lock, and reads the site's file and then the environment the first time. */
static void lock_state(void)
{
    pthread_mutex_lock(&lock);
    if (state.loaded)
        return;
    for (shmcoll_setting setting = 0; setting < SHMCOLL_SETTING_COUNT; setting++)
        store(setting, shmcoll_setting_info_of(setting)->preset, NULL, "default");
    read_setting(SHMCOLL_SETTING_CONFIG);
    shmcoll_site_file_read(state.path[SHMCOLL_SETTING_CONFIG], assign, &state.warnings);
    for (shmcoll_setting setting = 0; setting < SHMCOLL_SETTING_COUNT; setting++)
        if (setting != SHMCOLL_SETTING_CONFIG)
            read_setting(setting);
    warn_of_unknown_variables();
    state.loaded = true;
}

/* Also prints deferred warnings: a process that uses a value may never call shmcoll_job_agree. */
static void lock_state_for_use(void)
{
    lock_state();
    shmcoll_warnings_flush(state.warnings);
    state.warnings = NULL;
}

shmcoll_settings shmcoll_settings_current(void)
{
    lock_state_for_use();
    const shmcoll_settings settings = state.settings;
    pthread_mutex_unlock(&lock);
    return settings;
}

uint64_t shmcoll_settings_stamp(void)
{
    uint32_t known = shmcoll_load_relaxed(&stamp);
    if (known)
        return known;
    lock_state_for_use();
    uint64_t hash = 0;
    for (shmcoll_setting setting = 0; setting < SHMCOLL_SETTING_COUNT; setting++) {
        hash = shmcoll_mix(hash, (uint64_t) state.settings.value[setting]);
        for (const char *letter = state.path[setting]; letter && *letter; letter++)
            hash = shmcoll_mix(hash, (unsigned char) *letter);
    }
    shmcoll_store_relaxed(&stamp, known = (uint32_t) hash | 1);
    pthread_mutex_unlock(&lock);
    return known;
}

void shmcoll_settings_origin(shmcoll_setting setting, char *text, size_t capacity)
{
    lock_state_for_use();
    snprintf(text, capacity, "%s", state.origin[setting]);
    pthread_mutex_unlock(&lock);
}

shmcoll_settings shmcoll_settings_offer(shmcoll_warning **warnings)
{
    lock_state();
    const shmcoll_settings settings = state.settings;
    *warnings = state.warnings;
    state.warnings = NULL;
    pthread_mutex_unlock(&lock);
    return settings;
}

void shmcoll_settings_adopt(shmcoll_setting setting, int64_t value)
{
    lock_state();
    store(setting, value, NULL, "rank 0");
    pthread_mutex_unlock(&lock);
}

/* Records the cause if there is no such setting. */
static bool look_up(const char *name, shmcoll_setting *setting)
{
    char why[MESSAGE_BYTES] = "the setting's name is NULL";
    if (name && shmcoll_setting_find(shmcoll_strview_trim(name), setting, why))
        return true;
    shmcoll_fail(SHMCOLL_ERR_ARGUMENT, "%s", why);
    return false;
}

shmcoll_status shmcoll_setting_number(const char *name, int64_t *value)
{
    shmcoll_setting setting;
    if (!look_up(name, &setting))
        return SHMCOLL_ERR_ARGUMENT;
    if (!value)
        return shmcoll_fail(SHMCOLL_ERR_ARGUMENT, "no room for the value of %s", name);
    *value = shmcoll_settings_current().value[setting];
    return SHMCOLL_OK;
}

shmcoll_status shmcoll_setting_text(const char *name, char *text, size_t capacity)
{
    shmcoll_setting setting;
    if (!look_up(name, &setting))
        return SHMCOLL_ERR_ARGUMENT;
    if (!text || capacity == 0)
        return shmcoll_fail(SHMCOLL_ERR_ARGUMENT, "no room for the text of %s", name);

    lock_state_for_use();
    snprintf(text, capacity, "%s", state.path[setting] ? state.path[setting] : "");
    shmcoll_setting_append_value(text, capacity, shmcoll_setting_info_of(setting),
                                 state.settings.value[setting]);
    pthread_mutex_unlock(&lock);
    return SHMCOLL_OK;
}

shmcoll_status shmcoll_setting_set(const char *name, const char *text)
{
    shmcoll_setting setting;
    if (!look_up(name, &setting))
        return SHMCOLL_ERR_ARGUMENT;

    char why[MESSAGE_BYTES];
    snprintf(why, sizeof why, "%s", shmcoll_setting_info_of(setting)->name);
    lock_state();
    const shmcoll_status status = assign(setting, shmcoll_strview_trim(text), 1, __func__, why);
    pthread_mutex_unlock(&lock);
    return status == SHMCOLL_OK ? status : shmcoll_fail(status, "%s", why);
}
