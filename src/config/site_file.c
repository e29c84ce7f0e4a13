/* Reads the site's defaults: a NAME=VALUE on each line. doc/deploy.md gives the format. */
#include <errno.h>
#include <stdlib.h>

#include "config/lines.h"
#include "config/settings.h"

#define DEFAULT_PATH SHMCOLL_SYSCONFDIR "/shmcoll.conf"
#define NO_FILE "/dev/null"

enum { MOST_BYTES = 64 << 10, MOST_WARNINGS = 10, NAME_BYTES = 96 };

/* The setting's full name, from one in any letter case and with or without the prefix. */
static shmcoll_strview full_name(shmcoll_strview typed, char room[NAME_BYTES])
{
    const size_t prefix = strlen(SHMCOLL_ENV_PREFIX), length = MIN(typed.length, 64);
    snprintf(room, NAME_BYTES, SHMCOLL_ENV_PREFIX "%.*s", (int) length, typed.start);
    for (char *letter = room; *letter; letter++)
        if (*letter >= 'a' && *letter <= 'z')
            *letter += 'A' - 'a';
    return shmcoll_strview_trim(
        shmcoll_starts_with(room + prefix, SHMCOLL_ENV_PREFIX) ? room + prefix : room);
}

/* A path may have a # in it, so there a comment starts only after a space, as in a shell. */
static shmcoll_strview before_comment(shmcoll_strview text, bool is_path)
{
    for (size_t i = 0; i < text.length; i++)
        if (text.start[i] == '#' &&
            (!is_path || i == 0 || text.start[i - 1] == ' ' || text.start[i - 1] == '\t'))
            return shmcoll_strview_strip((shmcoll_strview){text.start, i});
    return text;
}

/* Removes the quotes and the comment. False if a quote is left open, or more text follows it. */
static bool unwrap(shmcoll_strview *value, bool is_path)
{
    const char *quote = shmcoll_strview_take_prefix(value, "\"")  ? "\""
                        : shmcoll_strview_take_prefix(value, "'") ? "'"
                                                                  : NULL;
    if (!quote) {
        *value = before_comment(*value, is_path);
        return true;
    }
    shmcoll_strview rest = *value;
    *value = shmcoll_strview_strip(shmcoll_strview_take_until(&rest, quote));
    return shmcoll_strview_take_prefix(&rest, quote) && before_comment(rest, false).length == 0;
}

/* False, with the cause in `why`, if the line is bad. */
static bool read_line(shmcoll_strview line, const char *origin, shmcoll_setting_assigner *assign,
                      char why[SHMCOLL_SETTING_WHY_BYTES])
{
    line = shmcoll_strview_strip(line);
    if (!shmcoll_strview_take_prefix(&line, "export "))
        shmcoll_strview_take_prefix(&line, "export\t");
    const shmcoll_strview name = shmcoll_strview_strip(shmcoll_strview_take_until(&line, "=#"));
    const bool has_value = shmcoll_strview_take_prefix(&line, "=");
    if (!has_value || name.length == 0) {
        snprintf(why, SHMCOLL_SETTING_WHY_BYTES, "expected NAME=VALUE");
        return !has_value && name.length == 0;
    }

    char room[NAME_BYTES];
    shmcoll_setting setting;
    if (!shmcoll_setting_find(full_name(name, room), &setting, why))
        return false;
    const shmcoll_setting_info *info = shmcoll_setting_info_of(setting);
    shmcoll_strview value = shmcoll_strview_strip(line);
    snprintf(why, SHMCOLL_SETTING_WHY_BYTES, "%s", info->name);
    if (setting == SHMCOLL_SETTING_CONFIG)
        shmcoll_text_append(why, SHMCOLL_SETTING_WHY_BYTES, " can be set only in the environment");
    else if (!unwrap(&value, info->kind == SHMCOLL_KIND_PATH))
        shmcoll_text_append(why, SHMCOLL_SETTING_WHY_BYTES,
                            " has a quote that is not closed at the value's end");
    else
        return assign(setting, value, 1, origin, why) == SHMCOLL_OK;
    return false;
}

static void read_lines(shmcoll_strview text, const char *path, shmcoll_setting_assigner *assign,
                       shmcoll_warning **warnings)
{
    int bad = 0;
    for (shmcoll_line_reader reader = {.rest = text}; reader.rest.length > 0;) {
        const bool is_text = shmcoll_line_reader_take(&reader);
        char origin[SHMCOLL_ORIGIN_BYTES], why[SHMCOLL_SETTING_WHY_BYTES];
        snprintf(origin, sizeof origin, "%.*s:%u", SHMCOLL_ORIGIN_BYTES - 16, path, reader.number);
        if (!is_text) {
            shmcoll_warnings_defer(warnings,
                                   "configuration file \"%s\": line %u: %s; ignoring the rest",
                                   path, reader.number, SHMCOLL_NOT_TEXT);
            return;
        }
        if (!read_line(reader.line, origin, assign, why) && ++bad <= MOST_WARNINGS)
            shmcoll_warnings_defer(warnings,
                                   "configuration file \"%s\": line %u: %s; ignoring the line",
                                   path, reader.number, why);
    }
    if (bad > MOST_WARNINGS)
        shmcoll_warnings_defer(warnings, "configuration file \"%s\": ignoring %d more bad lines",
                               path, bad - MOST_WARNINGS);
}

void shmcoll_site_file_read(const char *named, shmcoll_setting_assigner *assign,
                            shmcoll_warning **warnings)
{
    const char *path = named ? named : DEFAULT_PATH, *cause = NULL;
    if (strcmp(path, NO_FILE) == 0)
        return;
    size_t length = 0;
    char *text = shmcoll_file_read(path, MOST_BYTES + 1, &length, &cause);
    if (!text && !named && errno == ENOENT)
        return;
    if (!text)
        shmcoll_warnings_defer(warnings, "configuration file \"%s\" cannot be read: %s", path,
                               cause);
    else if (length > MOST_BYTES)
        shmcoll_warnings_defer(warnings,
                               "configuration file \"%s\" is longer than %dKiB; ignoring it", path,
                               MOST_BYTES >> 10);
    else
        read_lines((shmcoll_strview){text, length}, path, assign, warnings);
    free(text);
}
