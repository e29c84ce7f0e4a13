/* The tuning file's text, and the table of rules that it stands for. doc/tuning.md gives the
 * format. Users keep these files, so whatever one release accepts, all later ones must. */
#ifndef SHMCOLL_CONFIG_TUNING_H
#define SHMCOLL_CONFIG_TUNING_H

#include "config/settings.h"

enum {
    SHMCOLL_TUNING_VERSION = 1,
    SHMCOLL_TUNING_MOST_BYTES = 128 * 1024,
    SHMCOLL_TUNING_MOST_RULES = 1024,
    SHMCOLL_TEAM_MOST_RULES = 96, /* for any one number of ranks */
    SHMCOLL_TUNING_WHY_BYTES = 320
};

/* The `below` of a rule that has no upper bound. */
#define SHMCOLL_RULE_NO_END UINT32_MAX

/* Plain numbers with no padding, so that a copy can go to another rank. */
typedef struct {
    uint32_t from, below;   /* the bytes of a call's longest block */
    uint32_t line : 18;     /* of the file, from 1 */
    uint32_t operation : 8; /* a shmcoll_operation */
    uint32_t algorithm : 6; /* a shmcoll_algorithm that serves it */
} shmcoll_rule;

typedef struct {
    shmcoll_rule rule;
    int32_t least_ranks, most_ranks;
} shmcoll_tuning_table_row;

/* No two rows apply to one call. */
typedef struct {
    uint32_t count;
    shmcoll_tuning_table_row row[SHMCOLL_TUNING_MOST_RULES];
} shmcoll_tuning_table;

/* The rules for one number of ranks, in order of operation and then of length. */
typedef struct {
    uint32_t count;
    shmcoll_rule rule[SHMCOLL_TEAM_MOST_RULES];
} shmcoll_rules;

/* Unless all of `text` is good, leaves the table empty and one line in `why`. */
bool shmcoll_tuning_table_parse(shmcoll_tuning_table *table, const char *text, size_t length,
                                char why[SHMCOLL_TUNING_WHY_BYTES]);

shmcoll_rules shmcoll_tuning_table_rules_for(const shmcoll_tuning_table *table, int32_t ranks);

/* `bytes` as the file spells it. Adds to the string in `text`. */
void shmcoll_tuning_table_append_size(char *text, size_t capacity, uint32_t bytes);

/* ---- This process's table ----
 *
 * It comes from the file that SHMCOLL_TUNING_FILE names, which is read when the table is first
 * needed, and again only if the setting changes. */

/* A job takes the table of a rank with the highest of these. */
typedef enum {
    SHMCOLL_TUNING_UNSET,
    SHMCOLL_TUNING_UNREADABLE,
    SHMCOLL_TUNING_INVALID,
    SHMCOLL_TUNING_GOOD
} shmcoll_tuning_state;

/* Unless the file is good, leaves the table empty and one line in `why`. */
shmcoll_tuning_state shmcoll_tuning_read(const char *path, shmcoll_tuning_table *table,
                                         char why[SHMCOLL_TUNING_WHY_BYTES]);

/* The rules for a team of that size. Prints what is wrong with the file, the first time. */
shmcoll_rules shmcoll_tuning_for(int32_t ranks);

typedef struct {
    shmcoll_tuning_state state;
    char why[SHMCOLL_TUNING_WHY_BYTES]; /* what is wrong with the file, until that is printed */
    shmcoll_tuning_table table;
} shmcoll_tuning;

/* For shmcoll_job_agree: copies this process's table, and later replaces it with the job's. Only a
 * process that `warns` prints what was wrong with its own file. */
void shmcoll_tuning_copy(shmcoll_tuning *copy);
void shmcoll_tuning_adopt(const shmcoll_tuning *agreed, bool warns);

#endif
