/* A libFuzzer target for the tuning file. Random text seldom gets past the first word of a rule, so
 * each input is tried twice: as it is, and with a rule in place of each high byte.
 */
#include <stdlib.h>
#include <string.h>

#include "config/operations.h"
#include "config/tuning.h"

/* libFuzzer keeps the input that leads to an abort. */
#define REQUIRE(condition) ((condition) ? (void) 0 : abort())

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require_sound(const shmcoll_rules *rules)
{
    for (const shmcoll_rule *rule = rules->rule; rule < rules->rule + rules->count; rule++) {
        REQUIRE(rule->from < rule->below && rule->line > 1);
        REQUIRE(rule->operation < SHMCOLL_OPERATION_COUNT);
        REQUIRE(rule->algorithm < SHMCOLL_ALGORITHM_COUNT);
        REQUIRE(shmcoll_serves(rule->algorithm, rule->operation));
        if (rule > rules->rule)
            REQUIRE(rule[-1].operation < rule->operation ||
                    (rule[-1].operation == rule->operation && rule[-1].below <= rule->from));
    }
}

/* A refusal leaves no rule and is explained on one line. What is accepted gives every team all of
 * its rules, in order and without overlap. */
static void try_text(shmcoll_strview text)
{
    static shmcoll_tuning_table table;
    char why[SHMCOLL_TUNING_WHY_BYTES];
    if (!shmcoll_tuning_table_parse(&table, text.start, text.length, why)) {
        REQUIRE(table.count == 0 && why[0] && !strpbrk(why, "\r\n\033"));
        return;
    }
    REQUIRE(!why[0]);
    for (uint32_t i = 0; i < table.count; i++) {
        const int32_t ranks = table.row[i].most_ranks;
        const shmcoll_rules rules = shmcoll_tuning_table_rules_for(&table, ranks);
        uint32_t expected = 0;
        for (uint32_t j = 0; j < table.count; j++)
            expected += table.row[j].least_ranks <= ranks && ranks <= table.row[j].most_ranks;
        REQUIRE(expected > 0 && rules.count == expected);
        require_sound(&rules);
    }
}

/* Its lengths follow its place in the input, so that only a rule without an end overlaps others. */
static void write_rule(FILE *out, unsigned bits, size_t place)
{
    static const char *const operations[] = {"bcast", "allreduce", "scan", "alltoallw"};
    static const char *const ranks[] = {"2", "64", "2-9", "9-2147483647"};
    fprintf(out, "\n%s %s %zuK ", operations[bits % 4], ranks[bits / 4 % 4], place);
    if (bits / 32 % 4 == 0)
        fputs("max", out);
    else
        fprintf(out, "%zuKiB", place + 1);
    fputs(bits / 16 % 2 ? " lines" : " release_gather", out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_text((shmcoll_strview){(const char *) data, size});

    char *text;
    size_t length;
    FILE *spelt = open_memstream(&text, &length);
    REQUIRE(spelt);
    fputs("version 1\n", spelt);
    for (size_t i = 0; i < size; i++)
        if (data[i] < 128)
            fputc(data[i], spelt);
        else
            write_rule(spelt, data[i], i);
    REQUIRE(fclose(spelt) == 0);
    try_text((shmcoll_strview){text, length});
    free(text);
    return 0;
}
