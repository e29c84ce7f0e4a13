/* A libFuzzer target. The first byte picks a row and the rest is its value; past the last row, the
 * rest is a name. */
#include <stdlib.h>
#include <string.h>

#include "config/settings.h"
#include "shmcoll.h"

/* libFuzzer keeps the input that leads to an abort. */
#define REQUIRE(condition) ((condition) ? (void) 0 : abort())

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A refusal changes nothing and is explained on one line. What is accepted is in range, and reads
 * back as text that means the same. */
static void try_value(const shmcoll_setting_info *row, const char *value)
{
    int64_t before, after, again;
    REQUIRE(shmcoll_setting_number(row->name, &before) == SHMCOLL_OK);
    const shmcoll_status status = shmcoll_setting_set(row->name, value);
    REQUIRE(shmcoll_setting_number(row->name, &after) == SHMCOLL_OK);
    if (status != SHMCOLL_OK) {
        REQUIRE(status == SHMCOLL_ERR_ARGUMENT && after == before);
        REQUIRE(strstr(shmcoll_last_error(), row->name) && !strchr(shmcoll_last_error(), '\n'));
        return;
    }
    REQUIRE(after >= row->least && (row->kind == SHMCOLL_KIND_CHOICE || after <= row->most));

    char text[8192];
    REQUIRE(shmcoll_setting_text(row->name, text, sizeof text) == SHMCOLL_OK);
    REQUIRE(shmcoll_setting_set(row->name, NULL) == SHMCOLL_OK);
    REQUIRE(shmcoll_setting_set(row->name, text) == SHMCOLL_OK);
    REQUIRE(shmcoll_setting_number(row->name, &again) == SHMCOLL_OK && again == after);
    REQUIRE(shmcoll_setting_set(row->name, NULL) == SHMCOLL_OK);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    char *text = strndup((const char *) data + 1, size - 1);
    REQUIRE(text);
    if (data[0] < SHMCOLL_SETTING_COUNT) {
        const shmcoll_setting_info *row = shmcoll_setting_info_of((shmcoll_setting) data[0]);
        try_value(row, text);
        int64_t value;
        if (*text &&
            shmcoll_setting_parse(row, shmcoll_strview_trim(text), row->mpich_unit, &value))
            REQUIRE(value >= row->least);
    } else {
        int64_t value;
        if (shmcoll_setting_number(text, &value) != SHMCOLL_OK)
            REQUIRE(!strchr(shmcoll_last_error(), '\n'));
    }
    free(text);
    return 0;
}
