#include "base/complaint.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

void shmcoll_complaints_add(shmcoll_complaint **list, const char *text)
{
    const size_t bytes = strlen(text) + 1;
    while (*list)
        list = &(*list)->next;
    *list = calloc(1, sizeof **list + bytes);
    if (*list)
        memcpy((*list)->text, text, bytes);
    else
        shmcoll_warn("%s", text);
}

void shmcoll_complaints_flush(shmcoll_complaint *list)
{
    while (list) {
        shmcoll_complaint *next = list->next;
        if (!list->muted)
            shmcoll_warn("%s", list->text);
        free(list);
        list = next;
    }
}
