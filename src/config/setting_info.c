/* The descriptions of settings and algorithms, and the parsing and printing of values. */
#include "config/settings.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

const shmcoll_algorithm_info shmcoll_algorithms[SHMCOLL_ALGORITHM_COUNT] = {
#define OP(NAME) (UINT32_C(1) << SHMCOLL_##NAME)
#define EVERY_OP UINT32_MAX
#define ALGORITHM(NAME, name, ...) {#name, __VA_ARGS__},
#include "coll/alg/algs.def"
};

/* By operation. Filled in once, by list_algorithms. */
static char algorithm_choices[SHMCOLL_OPERATION_COUNT][32 * SHMCOLL_ALGORITHM_COUNT];

static const shmcoll_setting_info infos[SHMCOLL_SETTING_COUNT] = {
#define OPERATION(NAME, name, ...)                                    \
    CHOICE(NAME##_ALGORITHM, NULL, algorithm_choices[SHMCOLL_##NAME], \
           "The algorithm for " #name ".")
#define CHOICE(name, mpich, choices, help) \
    {SHMCOLL_KIND_CHOICE, SHMCOLL_ENV_PREFIX #name, mpich, help, choices, 1, 0, 0, 0},
#define FLAG(name, mpich, preset, help) \
    {SHMCOLL_KIND_FLAG, SHMCOLL_ENV_PREFIX #name, mpich, help, NULL, 1, preset, 0, 1},
#define NUMBER(name, mpich, preset, least, most, help) \
    {SHMCOLL_KIND_NUMBER, SHMCOLL_ENV_PREFIX #name, mpich, help, NULL, 1, preset, least, most},
#define SIZE(name, mpich, unit, preset, least, most, help) \
    {SHMCOLL_KIND_SIZE, SHMCOLL_ENV_PREFIX #name, mpich, help, NULL, unit, preset, least, most},
#define PATH(name, help) \
    {SHMCOLL_KIND_PATH, SHMCOLL_ENV_PREFIX #name, NULL, help, NULL, 1, 0, 0, 1},
#include "coll/ops.def"
#include "config/settings.def"
};

/* Each unit is 1024 of the one before. */
static const struct {
    const char *symbol;
    const char *spellings;
} units[] = {
    {"", "B"}, {"KiB", "K KB KiB"}, {"MiB", "M MB MiB"}, {"GiB", "G GB GiB"}, {"TiB", "T TB TiB"},
};
enum { UNIT_COUNT = sizeof units / sizeof units[0] };

static void list_algorithms(void)
{
    for (shmcoll_operation operation = 0; operation < SHMCOLL_OPERATION_COUNT; operation++) {
        char *list = algorithm_choices[operation];
        shmcoll_text_append(list, sizeof *algorithm_choices, "auto host");
        for (shmcoll_algorithm algorithm = 0; algorithm < SHMCOLL_ALGORITHM_COUNT; algorithm++)
            if (shmcoll_serves(algorithm, operation))
                shmcoll_text_append(list, sizeof *algorithm_choices, " %s",
                                    shmcoll_algorithms[algorithm].name);
    }
}

const shmcoll_setting_info *shmcoll_setting_info_of(shmcoll_setting setting)
{
    static pthread_once_t listed = PTHREAD_ONCE_INIT;
    pthread_once(&listed, list_algorithms);
    return &infos[setting];
}

shmcoll_algorithm shmcoll_algorithm_of_choice(shmcoll_operation operation, int64_t choice)
{
    shmcoll_algorithm algorithm = 0;
    for (; algorithm < SHMCOLL_ALGORITHM_COUNT; algorithm++)
        if (shmcoll_serves(algorithm, operation) && choice-- == SHMCOLL_FIRST_ALGORITHM_CHOICE)
            break;
    return algorithm;
}

/* 0 for a suffix that is not known. */
static int64_t suffix_bytes(shmcoll_strview suffix)
{
    for (int power = 0; power < UNIT_COUNT; power++)
        if (shmcoll_strview_find(suffix, units[power].spellings) >= 0)
            return INT64_C(1) << (10 * power);
    return 0;
}

static bool parse_amount(const shmcoll_setting_info *info, shmcoll_strview text, int64_t unit,
                         int64_t *value)
{
    int64_t count = 0;
    if (!shmcoll_strview_take_number(&text, &count))
        return false;
    if (text.length > 0)
        unit = info->kind == SHMCOLL_KIND_SIZE ? suffix_bytes(text) : 0;
    if (unit == 0 || count > info->most / unit)
        return false;
    *value = count * unit;
    return *value >= info->least;
}

bool shmcoll_setting_parse(const shmcoll_setting_info *info, shmcoll_strview text, int64_t unit,
                           int64_t *value)
{
    switch (info->kind) {
    case SHMCOLL_KIND_CHOICE:
        *value = shmcoll_strview_find(text, info->choices);
        return *value >= 0;
    case SHMCOLL_KIND_FLAG:
        *value = shmcoll_strview_find(text, "1 yes true on") >= 0;
        return *value || shmcoll_strview_find(text, "0 no false off") >= 0;
    case SHMCOLL_KIND_NUMBER:
    case SHMCOLL_KIND_SIZE:
        return parse_amount(info, text, unit, value);
    case SHMCOLL_KIND_PATH:
        *value = 1;
        return text.length < PATH_MAX;
    }
    return false;
}

void shmcoll_setting_append_value(char *text, size_t capacity, const shmcoll_setting_info *info,
                                  int64_t value)
{
    if (info->kind == SHMCOLL_KIND_CHOICE) {
        shmcoll_strview rest = shmcoll_strview_trim(info->choices);
        for (; value > 0; value--)
            shmcoll_strview_split(&rest, ' ');
        const shmcoll_strview choice = shmcoll_strview_split(&rest, ' ');
        shmcoll_text_append(text, capacity, "%.*s", (int) choice.length, choice.start);
    } else if (info->kind != SHMCOLL_KIND_PATH) {
        int power = 0;
        if (info->kind == SHMCOLL_KIND_SIZE)
            for (; value > 0 && value % KIB == 0 && power + 1 < UNIT_COUNT; power++)
                value /= KIB;
        shmcoll_text_append(text, capacity, "%" PRId64 "%s", value, units[power].symbol);
    }
}

void shmcoll_setting_append_allowed(char *text, size_t capacity, const shmcoll_setting_info *info)
{
    switch (info->kind) {
    case SHMCOLL_KIND_CHOICE:
        for (shmcoll_strview rest = shmcoll_strview_trim(info->choices); rest.length > 0;) {
            const shmcoll_strview choice = shmcoll_strview_split(&rest, ' ');
            const char *before = rest.length > 0 ? ", " : " or ";
            shmcoll_text_append(text, capacity, "%s%.*s",
                                choice.start == info->choices ? "" : before, (int) choice.length,
                                choice.start);
        }
        break;
    case SHMCOLL_KIND_FLAG:
        shmcoll_text_append(text, capacity, "1/0, yes/no, true/false or on/off");
        break;
    case SHMCOLL_KIND_NUMBER:
    case SHMCOLL_KIND_SIZE:
        shmcoll_text_append(text, capacity, "a %s from ",
                            info->kind == SHMCOLL_KIND_SIZE ? "size" : "whole number");
        shmcoll_setting_append_value(text, capacity, info, info->least);
        shmcoll_text_append(text, capacity, " to ");
        shmcoll_setting_append_value(text, capacity, info, info->most);
        break;
    case SHMCOLL_KIND_PATH:
        shmcoll_text_append(text, capacity, "a path of under %d bytes", PATH_MAX);
        break;
    }
}

/* NULL if no name is close enough to be what was meant. */
static const char *nearest_name(shmcoll_strview name)
{
    const char *nearest = NULL;
    size_t best = SIZE_MAX;
    for (shmcoll_setting setting = 0; setting < SHMCOLL_SETTING_COUNT; setting++) {
        const shmcoll_strview real = shmcoll_strview_trim(shmcoll_setting_info_of(setting)->name);
        const size_t distance = shmcoll_strview_distance(name, real);
        const size_t tolerated = 1 + (real.length - strlen(SHMCOLL_ENV_PREFIX)) / 4;
        if (distance <= tolerated && distance < best) {
            best = distance;
            nearest = real.start;
        }
    }
    return nearest;
}

bool shmcoll_setting_find(shmcoll_strview name, shmcoll_setting *found,
                          char why[SHMCOLL_SETTING_WHY_BYTES])
{
    for (*found = 0; *found < SHMCOLL_SETTING_COUNT; ++*found) {
        const char *real = shmcoll_setting_info_of(*found)->name;
        if (strlen(real) == name.length && memcmp(real, name.start, name.length) == 0)
            return true;
    }
    why[0] = '\0';
    shmcoll_text_append_foreign(why, SHMCOLL_SETTING_WHY_BYTES, name);
    shmcoll_text_append(why, SHMCOLL_SETTING_WHY_BYTES, " is not a setting");
    const char *nearest = nearest_name(name);
    if (nearest)
        shmcoll_text_append(why, SHMCOLL_SETTING_WHY_BYTES, "; did you mean %s?", nearest);
    return false;
}
