#include "base/rows.h"

#include <inttypes.h>
#include <limits.h>

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

static const shmcoll_row rows[SHMCOLL_SETTING_COUNT] = {
#define CHOICE(name, mpich, choices, help) \
    {SHMCOLL_ROW_CHOICE, SHMCOLL_ROW_PREFIX #name, mpich, help, choices, 1, 0, 0, 0},
#define FLAG(name, mpich, preset, help) \
    {SHMCOLL_ROW_FLAG, SHMCOLL_ROW_PREFIX #name, mpich, help, NULL, 1, preset, 0, 1},
#define NUMBER(name, mpich, preset, least, most, help) \
    {SHMCOLL_ROW_NUMBER, SHMCOLL_ROW_PREFIX #name, mpich, help, NULL, 1, preset, least, most},
#define SIZE(name, mpich, unit, preset, least, most, help) \
    {SHMCOLL_ROW_SIZE, SHMCOLL_ROW_PREFIX #name, mpich, help, NULL, unit, preset, least, most},
#define PATH(name, help) {SHMCOLL_ROW_PATH, SHMCOLL_ROW_PREFIX #name, NULL, help, NULL, 1, 0, 0, 1},
#include "base/settings.def"
};

/* Each unit is 1024 of the one before. */
static const struct {
    const char *symbol;
    const char *spellings;
} units[] = {
    {"", "B"}, {"KiB", "K KB KiB"}, {"MiB", "M MB MiB"}, {"GiB", "G GB GiB"}, {"TiB", "T TB TiB"},
};
enum { UNIT_COUNT = sizeof units / sizeof units[0] };

const shmcoll_row *shmcoll_row_of(shmcoll_setting setting)
{
    return &rows[setting];
}

/* 0 for a suffix that is not known. */
static int64_t suffix_bytes(shmcoll_snippet suffix)
{
    for (int power = 0; power < UNIT_COUNT; power++)
        if (shmcoll_snippet_find(suffix, units[power].spellings) >= 0)
            return INT64_C(1) << (10 * power);
    return 0;
}

static bool parse_amount(const shmcoll_row *row, shmcoll_snippet text, int64_t unit, int64_t *value)
{
    int64_t count = 0;
    if (!shmcoll_snippet_take_number(&text, &count))
        return false;
    if (text.length > 0)
        unit = row->kind == SHMCOLL_ROW_SIZE ? suffix_bytes(text) : 0;
    if (unit == 0 || count > row->most / unit)
        return false;
    *value = count * unit;
    return *value >= row->least;
}

bool shmcoll_row_parse(const shmcoll_row *row, shmcoll_snippet text, int64_t unit, int64_t *value)
{
    switch (row->kind) {
    case SHMCOLL_ROW_CHOICE:
        *value = shmcoll_snippet_find(text, row->choices);
        return *value >= 0;
    case SHMCOLL_ROW_FLAG:
        *value = shmcoll_snippet_find(text, "1 yes true on") >= 0;
        return *value || shmcoll_snippet_find(text, "0 no false off") >= 0;
    case SHMCOLL_ROW_NUMBER:
    case SHMCOLL_ROW_SIZE:
        return parse_amount(row, text, unit, value);
    case SHMCOLL_ROW_PATH:
        *value = 1;
        return text.length < PATH_MAX;
    }
    return false;
}

void shmcoll_row_append_value(char *text, size_t capacity, const shmcoll_row *row, int64_t value)
{
    if (row->kind == SHMCOLL_ROW_CHOICE) {
        shmcoll_snippet rest = shmcoll_snippet_trim(row->choices);
        for (; value > 0; value--)
            shmcoll_snippet_split(&rest, ' ');
        const shmcoll_snippet choice = shmcoll_snippet_split(&rest, ' ');
        shmcoll_text_append(text, capacity, "%.*s", (int) choice.length, choice.start);
    } else if (row->kind != SHMCOLL_ROW_PATH) {
        int power = 0;
        if (row->kind == SHMCOLL_ROW_SIZE)
            for (; value > 0 && value % KIB == 0 && power + 1 < UNIT_COUNT; power++)
                value /= KIB;
        shmcoll_text_append(text, capacity, "%" PRId64 "%s", value, units[power].symbol);
    }
}

void shmcoll_row_append_allowed(char *text, size_t capacity, const shmcoll_row *row)
{
    switch (row->kind) {
    case SHMCOLL_ROW_CHOICE:
        for (shmcoll_snippet rest = shmcoll_snippet_trim(row->choices); rest.length > 0;) {
            const shmcoll_snippet choice = shmcoll_snippet_split(&rest, ' ');
            const char *before = rest.length > 0 ? ", " : " or ";
            shmcoll_text_append(text, capacity, "%s%.*s",
                                choice.start == row->choices ? "" : before, (int) choice.length,
                                choice.start);
        }
        break;
    case SHMCOLL_ROW_FLAG:
        shmcoll_text_append(text, capacity, "1/0, yes/no, true/false or on/off");
        break;
    case SHMCOLL_ROW_NUMBER:
    case SHMCOLL_ROW_SIZE:
        shmcoll_text_append(text, capacity, "a %s from ",
                            row->kind == SHMCOLL_ROW_SIZE ? "size" : "whole number");
        shmcoll_row_append_value(text, capacity, row, row->least);
        shmcoll_text_append(text, capacity, " to ");
        shmcoll_row_append_value(text, capacity, row, row->most);
        break;
    case SHMCOLL_ROW_PATH:
        shmcoll_text_append(text, capacity, "a path of under %d bytes", PATH_MAX);
        break;
    }
}

void shmcoll_rows_write_reference(FILE *file)
{
    fputs("| Variable | MPICH's variable, after `MPIR_CVAR_` | Values | Default | Meaning |\n"
          "|---|---|---|---|---|\n",
          file);
    for (const shmcoll_row *row = rows; row < rows + SHMCOLL_SETTING_COUNT; row++) {
        char allowed[256] = "";
        char preset[64] = "";
        shmcoll_row_append_allowed(allowed, sizeof allowed, row);
        shmcoll_row_append_value(preset, sizeof preset, row, row->preset);

        fprintf(file, "| `%s` |", row->name);
        if (row->mpich)
            fprintf(file, " `%s`", row->mpich);
        if (row->mpich_unit != 1) {
            char unit[32] = "";
            shmcoll_row_append_value(unit, sizeof unit, row, row->mpich_unit);
            fprintf(file, " (in units of %s)", unit);
        }
        fprintf(file, " | %s | %s | %s |\n", allowed, preset[0] ? preset : "none", row->help);
    }
}
