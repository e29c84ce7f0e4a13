/* Pieces of strings, and strings built in a fixed buffer. Letter case and spaces are ASCII's,
 * whatever locale the program has chosen. */
#ifndef SHMCOLL_BASE_TEXT_H
#define SHMCOLL_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Not terminated. */
typedef struct {
    const char *start;
    size_t length;
} shmcoll_snippet;

/* `text` without the spaces around it. NULL gives an empty snippet. */
shmcoll_snippet shmcoll_snippet_trim(const char *text);

/* Removes from `snippet` what comes before the first `separator`, and that too; returns the former.
 */
shmcoll_snippet shmcoll_snippet_split(shmcoll_snippet *snippet, char separator);

/* Removes the leading decimal number and the spaces around it. False if there is none or it
 * overflows. */
bool shmcoll_snippet_take_number(shmcoll_snippet *snippet, int64_t *number);

/* The position of `word`, in any letter case, in a list such as "one two"; -1 if absent. */
int shmcoll_snippet_find(shmcoll_snippet word, const char *words);

/* How many letters must be added, dropped or changed to make one the other, ignoring case.
 * SIZE_MAX if `b` is longer than any name. */
size_t shmcoll_snippet_distance(shmcoll_snippet a, shmcoll_snippet b);

/* Adds to the string in `text`, cutting what does not fit. */
void shmcoll_text_append(char *text, size_t capacity, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Adds a user's text, shortened and without control characters, so that a message stays a line. */
void shmcoll_text_append_foreign(char *text, size_t capacity, shmcoll_snippet foreign);

#endif
