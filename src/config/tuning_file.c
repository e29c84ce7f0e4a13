/* Parses and checks the text of a tuning file; doc/tuning.md gives the format. */
#include "config/tuning.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "config/lines.h"

#define NO_END "max"

enum { OPERATION, RANKS, FROM, BELOW, ALGORITHM, COLUMNS };

static const shmcoll_setting_info size_info = {SHMCOLL_KIND_SIZE, .most = INT64_C(1) << 31};
static const shmcoll_setting_info number_info = {SHMCOLL_KIND_NUMBER, .least = 1,
                                                 .most = INT32_MAX};

_Static_assert(SHMCOLL_TUNING_MOST_BYTES < 1 << 18 && SHMCOLL_ALGORITHM_COUNT <= 1 << 6,
               "a rule's fields hold any line and any algorithm");

typedef struct {
    shmcoll_tuning_table *table;
    char *why;
    uint32_t line;
    bool has_version;
    shmcoll_strview word[COLUMNS];
    int words; /* on the line; may be more than were kept */
} parser;

/* ---- Words ---- */

static void split_words(parser *state, shmcoll_strview line)
{
    state->words = 0;
    for (line = shmcoll_strview_take_until(&line, "#"); line.length > 0;) {
        if (shmcoll_strview_take_prefix(&line, " ") || shmcoll_strview_take_prefix(&line, "\t"))
            continue;
        const shmcoll_strview word = shmcoll_strview_take_until(&line, " \t");
        if (state->words < COLUMNS)
            state->word[state->words] = word;
        state->words++;
    }
}

/* ---- Refusals, which all return false ---- */

__attribute__((format(printf, 2, 3))) static bool refuse(const parser *state, const char *format,
                                                         ...)
{
    const int used = snprintf(state->why, SHMCOLL_TUNING_WHY_BYTES, "line %u: ", state->line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(state->why + used, (size_t) (SHMCOLL_TUNING_WHY_BYTES - used), format, arguments);
    va_end(arguments);
    return false;
}

static bool refuse_word(const parser *state, int column, const char *expected)
{
    char word[80] = "";
    shmcoll_text_append_foreign(word, sizeof word, state->word[column]);
    return refuse(state, "\"%s\" is not %s", word, expected);
}

/* ---- The columns ---- */

static bool parse_value(const shmcoll_setting_info *info, shmcoll_strview word, int64_t *value)
{
    return word.length > 0 && shmcoll_setting_parse(info, word, 1, value);
}

static bool read_operation(const parser *state, shmcoll_rule *rule)
{
    for (rule->operation = 0; rule->operation < SHMCOLL_OPERATION_COUNT; rule->operation++)
        if (shmcoll_strview_find(state->word[OPERATION], shmcoll_operation_name(rule->operation)) ==
            0)
            return true;
    return refuse_word(state, OPERATION, "an operation, such as allreduce");
}

static bool read_ranks(const parser *state, shmcoll_tuning_table_row *row)
{
    shmcoll_strview last = state->word[RANKS];
    const shmcoll_strview first = shmcoll_strview_take_until(&last, "-");
    int64_t least, most;
    if (!parse_value(&number_info, first, &least) ||
        !parse_value(&number_info, shmcoll_strview_take_prefix(&last, "-") ? last : first, &most) ||
        most < least)
        return refuse_word(state, RANKS, "a number of ranks, such as 64, or a range, such as 8-64");
    row->least_ranks = (int32_t) least;
    row->most_ranks = (int32_t) most;
    return true;
}

static bool read_sizes(const parser *state, shmcoll_rule *rule)
{
    int64_t from, below = SHMCOLL_RULE_NO_END;
    if (!parse_value(&size_info, state->word[FROM], &from))
        return refuse_word(state, FROM, "a size up to 2GiB, such as 512 or 64KiB");
    if (shmcoll_strview_find(state->word[BELOW], NO_END) < 0 &&
        !parse_value(&size_info, state->word[BELOW], &below))
        return refuse_word(state, BELOW, "a size up to 2GiB, such as 512 or 64KiB, or " NO_END);
    if (below <= from)
        return refuse_word(state, BELOW, "more than the size before it");
    rule->from = (uint32_t) from;
    rule->below = (uint32_t) below;
    return true;
}

/* The setting's choices start with "auto" and "host". A rule can name neither: some calls learn
 * their length only when it is too late to leave them to the host. */
static bool read_algorithm(const parser *state, shmcoll_rule *rule)
{
    shmcoll_setting_info named = *shmcoll_setting_info_of((shmcoll_setting) rule->operation);
    named.choices += strlen("auto host ");
    const int position = shmcoll_strview_find(state->word[ALGORITHM], named.choices);
    if (position >= 0) {
        rule->algorithm =
            shmcoll_algorithm_of_choice(rule->operation, SHMCOLL_FIRST_ALGORITHM_CHOICE + position);
        return true;
    }
    char expected[128] = "";
    shmcoll_setting_append_allowed(expected, sizeof expected, &named);
    return refuse_word(state, ALGORITHM, expected);
}

/* ---- The table ---- */

static bool is_for(const shmcoll_tuning_table_row *row, int32_t ranks)
{
    return row->least_ranks <= ranks && ranks <= row->most_ranks;
}

static bool overlap(const shmcoll_tuning_table_row *a, const shmcoll_tuning_table_row *b)
{
    return a->rule.operation == b->rule.operation &&
           (is_for(a, b->least_ranks) || is_for(b, a->least_ranks)) &&
           a->rule.from < b->rule.below && b->rule.from < a->rule.below;
}

static bool read_rule(const parser *state)
{
    shmcoll_tuning_table *table = state->table;
    shmcoll_tuning_table_row row = {.rule.line = state->line};

    if (state->words != COLUMNS)
        return refuse(state,
                      "expected 5 words with spaces between (operation, ranks, from, below, "
                      "algorithm), but found %d",
                      state->words);
    if (!read_operation(state, &row.rule) || !read_ranks(state, &row) ||
        !read_sizes(state, &row.rule) || !read_algorithm(state, &row.rule))
        return false;
    for (uint32_t i = 0; i < table->count; i++)
        if (overlap(&table->row[i], &row))
            return refuse(state, "this rule overlaps the one on line %d", table->row[i].rule.line);
    if (table->count == SHMCOLL_TUNING_MOST_RULES)
        return refuse(state, "there are more than %d rules", SHMCOLL_TUNING_MOST_RULES);
    table->row[table->count++] = row;
    return true;
}

static bool read_line(parser *state)
{
    int64_t version;
    if (state->words == 0)
        return true;
    if (shmcoll_strview_find(state->word[0], "version") < 0)
        return state->has_version ? read_rule(state)
                                  : refuse_word(state, 0, "\"version\", which must come first");
    if (state->words != 2 || !parse_value(&number_info, state->word[1], &version))
        return refuse(state, "expected \"version %d\"", SHMCOLL_TUNING_VERSION);
    if (version > SHMCOLL_TUNING_VERSION)
        return refuse(state, "version %d needs a later release of shmcoll", (int) version);
    state->has_version = true;
    return true;
}

/* Checks the limit on rules per team. The count peaks at a team size where some range starts, so
 * only those sizes are tried. */
static bool fits_every_team(parser *state)
{
    const shmcoll_tuning_table *table = state->table;
    for (uint32_t i = 0; i < table->count; i++) {
        const int32_t ranks = table->row[i].least_ranks;
        for (uint32_t j = 0, rules = 0; j < table->count; j++) {
            rules += is_for(&table->row[j], ranks);
            if (rules > SHMCOLL_TEAM_MOST_RULES) {
                state->line = table->row[j].rule.line;
                return refuse(state, "there are more than %d rules for %d ranks",
                              SHMCOLL_TEAM_MOST_RULES, (int) ranks);
            }
        }
    }
    return true;
}

static bool read_text(parser *state, shmcoll_strview text)
{
    if (text.length > SHMCOLL_TUNING_MOST_BYTES) {
        shmcoll_text_append(state->why, SHMCOLL_TUNING_WHY_BYTES, "the file is longer than %dKiB",
                            SHMCOLL_TUNING_MOST_BYTES / 1024);
        return false;
    }
    shmcoll_line_reader reader = {.rest = text};
    do {
        const bool is_text = shmcoll_line_reader_take(&reader);
        state->line = reader.number;
        if (!is_text)
            return refuse(state, SHMCOLL_NOT_TEXT);
        split_words(state, reader.line);
        if (!read_line(state))
            return false;
    } while (reader.rest.length > 0);
    if (!state->has_version)
        return refuse(state, "the file ends without \"version %d\"", SHMCOLL_TUNING_VERSION);
    return fits_every_team(state);
}

bool shmcoll_tuning_table_parse(shmcoll_tuning_table *table, const char *text, size_t length,
                                char why[SHMCOLL_TUNING_WHY_BYTES])
{
    why[0] = '\0';
    table->count = 0;
    const bool good =
        read_text(&(parser){.table = table, .why = why}, (shmcoll_strview){text, length});
    if (!good)
        table->count = 0;
    return good;
}

static int by_operation_and_length(const void *left, const void *right)
{
    const shmcoll_rule *a = left, *b = right;
    return a->operation != b->operation ? a->operation - b->operation
                                        : (a->from > b->from) - (a->from < b->from);
}

shmcoll_rules shmcoll_tuning_table_rules_for(const shmcoll_tuning_table *table, int32_t ranks)
{
    shmcoll_rules rules = {0};
    for (uint32_t i = 0; i < table->count && rules.count < SHMCOLL_TEAM_MOST_RULES; i++)
        if (is_for(&table->row[i], ranks))
            rules.rule[rules.count++] = table->row[i].rule;
    qsort(rules.rule, rules.count, sizeof *rules.rule, by_operation_and_length);
    return rules;
}

void shmcoll_tuning_table_append_size(char *text, size_t capacity, uint32_t bytes)
{
    if (bytes == SHMCOLL_RULE_NO_END)
        shmcoll_text_append(text, capacity, NO_END);
    else
        shmcoll_setting_append_value(text, capacity, &size_info, bytes);
}
