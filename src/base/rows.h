/* The rows of settings.def, and how their values are read and written. */
#ifndef SHMCOLL_BASE_ROWS_H
#define SHMCOLL_BASE_ROWS_H

#include <stdio.h>

#include "base/settings.h"
#include "base/text.h"

#define SHMCOLL_ROW_PREFIX "SHMCOLL_"

typedef enum {
    SHMCOLL_ROW_CHOICE,
    SHMCOLL_ROW_FLAG,
    SHMCOLL_ROW_NUMBER,
    SHMCOLL_ROW_SIZE,
    SHMCOLL_ROW_PATH
} shmcoll_row_kind;

typedef struct {
    shmcoll_row_kind kind;
    const char *name;  /* with its prefix */
    const char *mpich; /* without its prefix; may be NULL */
    const char *help;
    const char *choices;
    int64_t mpich_unit; /* bytes that MPICH's variable counts in; sizes only */
    int64_t preset;
    int64_t least;
    int64_t most;
} shmcoll_row;

const shmcoll_row *shmcoll_row_of(shmcoll_setting setting);

/* False unless `text`, which is not empty, is allowed. A size without a suffix counts in `unit`.
 * A path's value is 1. */
bool shmcoll_row_parse(const shmcoll_row *row, shmcoll_snippet text, int64_t unit, int64_t *value);

/* These two add to the string in `text`: a value as a user would write it, which for a path is
 * nothing; and the values that are allowed. */
void shmcoll_row_append_value(char *text, size_t capacity, const shmcoll_row *row, int64_t value);
void shmcoll_row_append_allowed(char *text, size_t capacity, const shmcoll_row *row);

/* The manual's table of all rows, in Markdown. */
void shmcoll_rows_write_reference(FILE *file);

#endif
