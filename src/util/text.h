/* String views, and strings built in a fixed buffer. Letter case and spaces are ASCII's, whatever
 * locale the program has chosen. */
#ifndef SHMCOLL_UTIL_TEXT_H
#define SHMCOLL_UTIL_TEXT_H

#include <string.h>

#include "util/common.h"

/* Part of a string, with no NUL at its end. */
typedef struct {
    const char *start;
    size_t length;
} shmcoll_strview;

/* `text` without the spaces around it. NULL gives an empty view. */
shmcoll_strview shmcoll_strview_trim(const char *text);

/* The same for a view. */
shmcoll_strview shmcoll_strview_strip(shmcoll_strview view);

/* Removes `prefix` if the view starts with it. */
bool shmcoll_strview_take_prefix(shmcoll_strview *view, const char *prefix);

/* Removes and returns what comes before the first of `stops`. */
shmcoll_strview shmcoll_strview_take_until(shmcoll_strview *view, const char *stops);

/* Returns what precedes the first `separator`, or everything, and advances `view` past both. */
shmcoll_strview shmcoll_strview_split(shmcoll_strview *view, char separator);

/* Removes the leading decimal number and the spaces around it. False if there is none or it
 * overflows. */
bool shmcoll_strview_take_number(shmcoll_strview *view, int64_t *number);

/* The position of `word`, in any letter case, in a list such as "one two"; -1 if absent. */
int shmcoll_strview_find(shmcoll_strview word, const char *words);

/* The Levenshtein distance, ignoring case. SIZE_MAX if `b` is longer than any setting's name. */
size_t shmcoll_strview_distance(shmcoll_strview a, shmcoll_strview b);

static inline bool shmcoll_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Adds to the string in `text`, cutting what does not fit. */
void shmcoll_text_append(char *text, size_t capacity, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Adds a user's text, shortened and without control characters, so that a message stays a line. */
void shmcoll_text_append_foreign(char *text, size_t capacity, shmcoll_strview foreign);

#endif
