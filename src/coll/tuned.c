#include "coll/tuned.h"

/* Every choice of an operation's setting that a rule can name is a row of its table. */
static uint8_t row_for(shmcoll_operation operation, const shmcoll_rule *rule)
{
    const shmcoll_algorithm *rows = shmcoll_algorithms[operation];
    uint8_t row = 0;
    while (rows[row + 1].name && shmcoll_rule_algorithm((shmcoll_setting) rule->setting,
                                                        rows[row].name) != rule->algorithm)
        row++;
    return row;
}

/* Ranks on a straight path look at lines_below alone, so it must be the end of the lengths, from 0
 * on, for which shmcoll_select gives one chunk of `lines`. The rules come in order of length. */
static size_t lines_below_after(size_t lines_below, const shmcoll_rule *rule, uint8_t row)
{
    if (rule->from > lines_below)
        return lines_below;
    if (row != SHMCOLL_LINES_ALGORITHM)
        return rule->from;
    const size_t end =
        rule->below <= SHMCOLL_LINES_MOST_BYTES ? rule->below : SHMCOLL_LINES_MOST_BYTES + 1;
    return end > lines_below ? end : lines_below;
}

void shmcoll_tuned_apply(shmcoll_choices *choices, const shmcoll_rules *rules)
{
    for (int op = 0; op < SHMCOLL_OPERATION_COUNT; op++) {
        choices->overruled_from[op] = choices->forced[op] ? 0 : SIZE_MAX;
        choices->own_lines_below[op] = choices->lines_below[op];
        if (choices->forced[op] || choices->left_to_host[op])
            continue;
        for (uint32_t i = 0; i < rules->count; i++) {
            const shmcoll_rule *rule = &rules->rule[i];
            if (rule->setting != shmcoll_shapes[op].algorithm_setting)
                continue;
            if (choices->rule_count[op]++ == 0) {
                choices->first_rule[op] = (uint8_t) i;
                choices->overruled_from[op] = rule->from;
            }
            choices->row_of_rule[i] = row_for((shmcoll_operation) op, rule);
            choices->lines_below[op] =
                lines_below_after(choices->lines_below[op], rule, choices->row_of_rule[i]);
        }
    }
}
