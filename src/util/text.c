/* Parses and builds strings. It avoids ctype.h and strcasecmp, which follow the locale. */
#include "util/text.h"

#include <stdarg.h>
#include <stdio.h>

enum { LONGEST_NAME = 64 };

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static void drop(shmcoll_strview *view, size_t count)
{
    view->start += count;
    view->length -= count;
}

static void drop_spaces(shmcoll_strview *view)
{
    while (view->length > 0 && is_space(*view->start))
        drop(view, 1);
}

shmcoll_strview shmcoll_strview_trim(const char *text)
{
    return shmcoll_strview_strip((shmcoll_strview){text ? text : "", text ? strlen(text) : 0});
}

shmcoll_strview shmcoll_strview_strip(shmcoll_strview view)
{
    drop_spaces(&view);
    while (view.length > 0 && is_space(view.start[view.length - 1]))
        view.length--;
    return view;
}

bool shmcoll_strview_take_prefix(shmcoll_strview *view, const char *prefix)
{
    const size_t length = strlen(prefix);
    if (view->length < length || memcmp(view->start, prefix, length) != 0)
        return false;
    drop(view, length);
    return true;
}

shmcoll_strview shmcoll_strview_take_until(shmcoll_strview *view, const char *stops)
{
    shmcoll_strview head = {view->start, 0};
    while (head.length < view->length &&
           (head.start[head.length] == '\0' || !strchr(stops, head.start[head.length])))
        head.length++;
    drop(view, head.length);
    return head;
}

shmcoll_strview shmcoll_strview_split(shmcoll_strview *view, char separator)
{
    const char *found = memchr(view->start, separator, view->length);
    const shmcoll_strview head = {view->start,
                                  found ? (size_t) (found - view->start) : view->length};
    drop(view, found ? head.length + 1 : head.length);
    return head;
}

bool shmcoll_strview_take_number(shmcoll_strview *view, int64_t *number)
{
    drop_spaces(view);
    const char *first = view->start;
    *number = 0;
    for (; view->length > 0 && *view->start >= '0' && *view->start <= '9'; drop(view, 1)) {
        const int digit = *view->start - '0';
        if (*number > (INT64_MAX - digit) / 10)
            return false;
        *number = *number * 10 + digit;
    }
    const bool found = view->start != first;
    drop_spaces(view);
    return found;
}

int shmcoll_strview_find(shmcoll_strview word, const char *words)
{
    shmcoll_strview list = shmcoll_strview_trim(words);
    for (int position = 0; list.length > 0; position++) {
        const shmcoll_strview item = shmcoll_strview_split(&list, ' ');
        size_t same = 0;
        while (same < item.length && same < word.length &&
               lower(item.start[same]) == lower(word.start[same]))
            same++;
        if (same == item.length && same == word.length)
            return position;
    }
    return -1;
}

size_t shmcoll_strview_distance(shmcoll_strview a, shmcoll_strview b)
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

void shmcoll_text_append_foreign(char *text, size_t capacity, shmcoll_strview foreign)
{
    for (size_t i = 0; i < MIN(foreign.length, LONGEST_NAME); i++) {
        const unsigned char c = (unsigned char) foreign.start[i];
        shmcoll_text_append(text, capacity, "%c", c < ' ' || c == 0x7f ? '?' : c);
    }
    if (foreign.length > LONGEST_NAME)
        shmcoll_text_append(text, capacity, "...");
}
