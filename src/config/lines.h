/* Reads the small text files that users edit, line by line, however their editor saved them. */
#ifndef SHMCOLL_CONFIG_LINES_H
#define SHMCOLL_CONFIG_LINES_H

#include "util/text.h"

#define SHMCOLL_NOT_TEXT "this is binary or UTF-16, and not ASCII or UTF-8 text"

typedef struct {
    shmcoll_strview rest;
    shmcoll_strview line; /* the one taken last, without its end */
    uint32_t number;      /* of that line, from 1 */
} shmcoll_line_reader;

/* Up to `capacity` bytes of a regular file, to be freed with free(). If it cannot be read, returns
 * NULL and sets `cause`, and errno is ENOENT only if there is no such file. */
char *shmcoll_file_read(const char *path, size_t capacity, size_t *length, const char **cause);

/* Takes the next line, which is empty at the end. False if it has a NUL, and so is not text. */
bool shmcoll_line_reader_take(shmcoll_line_reader *reader);

#endif
