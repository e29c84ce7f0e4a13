/* Messages about the environment, held back so that a job prints each once and not once per rank.
 */
#ifndef SHMCOLL_BASE_COMPLAINT_H
#define SHMCOLL_BASE_COMPLAINT_H

#include <stdbool.h>

typedef struct shmcoll_complaint {
    struct shmcoll_complaint *next;
    bool muted; /* another rank prints it */
    char text[];
} shmcoll_complaint;

/* Adds to the end of the list, or prints at once if there is no memory. */
void shmcoll_complaints_add(shmcoll_complaint **list, const char *text);

/* Prints those that are not muted, and frees the list. */
void shmcoll_complaints_flush(shmcoll_complaint *list);

#endif
