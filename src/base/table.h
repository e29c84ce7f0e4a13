/* The tuning file's text, and the table of rules that it stands for. doc/tuning.md gives the
 * format. Users keep these files, so whatever one release accepts, all later ones must. */
#ifndef SHMCOLL_BASE_TABLE_H
#define SHMCOLL_BASE_TABLE_H

#include "base/settings.h"

enum {
    SHMCOLL_TABLE_VERSION = 1,
    SHMCOLL_TABLE_MOST_BYTES = 128 * 1024,
    SHMCOLL_TABLE_MOST_RULES = 1024,
    SHMCOLL_TEAM_MOST_RULES = 96, /* for any one number of ranks */
    SHMCOLL_TABLE_WHY_BYTES = 320
};

/* As a rule's `below`: calls of any length from its `from` on. */
#define SHMCOLL_RULE_NO_END UINT32_MAX

/* Plain numbers with no padding, so that a copy can go to another rank. */
typedef struct {
    uint32_t from, below;   /* the bytes of a call's longest block */
    uint32_t line : 18;     /* of the file, from 1 */
    uint32_t setting : 8;   /* the operation's SHMCOLL_SETTING_*_ALGORITHM */
    uint32_t algorithm : 6; /* a value of that setting */
} shmcoll_rule;

typedef struct {
    shmcoll_rule rule;
    int32_t least_ranks, most_ranks;
} shmcoll_table_row;

/* No two rows apply to one call. */
typedef struct {
    uint32_t count;
    shmcoll_table_row row[SHMCOLL_TABLE_MOST_RULES];
} shmcoll_table;

/* The rules for one number of ranks, in order of operation and then of length. */
typedef struct {
    uint32_t count;
    shmcoll_rule rule[SHMCOLL_TEAM_MOST_RULES];
} shmcoll_rules;

/* Unless all of `text` is good, leaves the table empty and one line in `why`. */
bool shmcoll_table_parse(shmcoll_table *table, const char *text, size_t length,
                         char why[SHMCOLL_TABLE_WHY_BYTES]);

shmcoll_rules shmcoll_table_rules_for(const shmcoll_table *table, int32_t ranks);

/* The value of an operation's `setting` that has this name. */
uint32_t shmcoll_rule_algorithm(shmcoll_setting setting, const char *name);

/* `bytes` as the file spells it. Adds to the string in `text`. */
void shmcoll_table_append_size(char *text, size_t capacity, uint32_t bytes);

static inline bool shmcoll_rule_covers(const shmcoll_rule *rule, size_t bytes)
{
    return bytes >= rule->from && (bytes < rule->below || rule->below == SHMCOLL_RULE_NO_END);
}

#endif
