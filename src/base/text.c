#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum { LONGEST_NAME = 64 };

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static void drop(shmcoll_snippet *snippet, size_t count)
{
    snippet->start += count;
    snippet->length -= count;
}

static void drop_spaces(shmcoll_snippet *snippet)
{
    while (snippet->length > 0 && is_space(*snippet->start))
        drop(snippet, 1);
}

shmcoll_snippet shmcoll_snippet_trim(const char *text)
{
    shmcoll_snippet snippet = {text ? text : "", text ? strlen(text) : 0};
    drop_spaces(&snippet);
    while (snippet.length > 0 && is_space(snippet.start[snippet.length - 1]))
        snippet.length--;
    return snippet;
}

shmcoll_snippet shmcoll_snippet_split(shmcoll_snippet *snippet, char separator)
{
    const char *found = memchr(snippet->start, separator, snippet->length);
    const shmcoll_snippet head = {snippet->start,
                                  found ? (size_t) (found - snippet->start) : snippet->length};
    drop(snippet, found ? head.length + 1 : head.length);
    return head;
}

bool shmcoll_snippet_take_number(shmcoll_snippet *snippet, int64_t *number)
{
    drop_spaces(snippet);
    const char *first = snippet->start;
    *number = 0;
    for (; snippet->length > 0 && *snippet->start >= '0' && *snippet->start <= '9';
         drop(snippet, 1)) {
        const int digit = *snippet->start - '0';
        if (*number > (INT64_MAX - digit) / 10)
            return false;
        *number = *number * 10 + digit;
    }
    const bool found = snippet->start != first;
    drop_spaces(snippet);
    return found;
}

int shmcoll_snippet_find(shmcoll_snippet word, const char *words)
{
    shmcoll_snippet list = shmcoll_snippet_trim(words);
    for (int position = 0; list.length > 0; position++) {
        const shmcoll_snippet item = shmcoll_snippet_split(&list, ' ');
        size_t same = 0;
        while (same < item.length && same < word.length &&
               lower(item.start[same]) == lower(word.start[same]))
            same++;
        if (same == item.length && same == word.length)
            return position;
    }
    return -1;
}

size_t shmcoll_snippet_distance(shmcoll_snippet a, shmcoll_snippet b)
{
    if (b.length > LONGEST_NAME)
        return SIZE_MAX;
    size_t cost[LONGEST_NAME + 1]; /* cost[j]: from the letters of `a` so far to j letters of `b` */
    for (size_t j = 0; j <= LONGEST_NAME; j++)
        cost[j] = j;
    for (size_t i = 0; i < a.length; i++) {
        size_t diagonal = cost[0]++;
        for (size_t j = 0; j < b.length; j++) {
            const size_t changed = diagonal + (lower(a.start[i]) != lower(b.start[j]));
            diagonal = cost[j + 1];
            cost[j + 1] = MIN(changed, MIN(cost[j], cost[j + 1]) + 1);
        }
    }
    return cost[b.length];
}

void shmcoll_text_append(char *text, size_t capacity, const char *format, ...)
{
    const size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, capacity - used, format, arguments);
    va_end(arguments);
}

void shmcoll_text_append_foreign(char *text, size_t capacity, shmcoll_snippet foreign)
{
    for (size_t i = 0; i < MIN(foreign.length, LONGEST_NAME); i++) {
        const unsigned char c = (unsigned char) foreign.start[i];
        shmcoll_text_append(text, capacity, "%c", c < ' ' || c == 0x7f ? '?' : c);
    }
    if (foreign.length > LONGEST_NAME)
        shmcoll_text_append(text, capacity, "...");
}
