/* The values of the rows in settings.def. */
#ifndef SHMCOLL_BASE_SETTINGS_H
#define SHMCOLL_BASE_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/complaint.h"

typedef enum {
#define CHOICE(name, ...) SHMCOLL_SETTING_##name,
#define FLAG CHOICE
#define NUMBER CHOICE
#define SIZE CHOICE
#define PATH CHOICE
#include "base/settings.def"
#undef CHOICE
#undef FLAG
#undef NUMBER
#undef SIZE
#undef PATH
    SHMCOLL_SETTING_COUNT
} shmcoll_setting;

/* Plain numbers, so that a copy can go to another rank. A choice is its position in its list; a
 * path is 1 if it is set. */
typedef struct {
    int64_t value[SHMCOLL_SETTING_COUNT];
} shmcoll_settings;

/* This process's settings. The first call reads the environment. */
shmcoll_settings shmcoll_settings_current(void);

/* Whether the CHOICE row `setting` has the value `choice` in `settings`. */
bool shmcoll_settings_chose(const shmcoll_settings *settings, shmcoll_setting setting,
                            const char *choice);

/* Where the value came from: "default", a variable's name, "shmcoll_setting_set" or "rank 0". */
void shmcoll_settings_origin(shmcoll_setting setting, char *text, size_t capacity);

/* For shmcoll_job_agree: the settings, and the complaints that are now the caller's to print. */
shmcoll_settings shmcoll_settings_offer(shmcoll_complaint **complaints);

/* For shmcoll_job_agree: takes rank 0's value in place of this process's own. */
void shmcoll_settings_adopt(shmcoll_setting setting, int64_t value);

#endif
