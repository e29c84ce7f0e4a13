/* The values of the rows in settings.def. */
#ifndef SHMCOLL_BASE_SETTINGS_H
#define SHMCOLL_BASE_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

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

/* Plain numbers, so that a copy can go to another rank. A choice is its position in its list. */
typedef struct {
    int64_t value[SHMCOLL_SETTING_COUNT];
} shmcoll_settings;

/* This process's settings. The first call reads the environment. */
shmcoll_settings shmcoll_settings_current(void);

/* Whether the CHOICE row `setting` has the value `choice` in `settings`. */
bool shmcoll_settings_chose(const shmcoll_settings *settings, shmcoll_setting setting,
                            const char *choice);

#endif
