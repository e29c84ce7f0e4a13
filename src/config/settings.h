/* The settings of settings.def: their descriptions, and their values in this process. */
#ifndef SHMCOLL_CONFIG_SETTINGS_H
#define SHMCOLL_CONFIG_SETTINGS_H

#include <stdio.h>

#include "config/operations.h"
#include "util/text.h"

/* ---- Deferred warnings ---- */

/* A message about the environment, held back so that a job prints it once, not once per rank. */
typedef struct shmcoll_warning {
    struct shmcoll_warning *next;
    bool muted; /* another rank prints it */
    char text[];
} shmcoll_warning;

/* Adds to the end of the list, or prints at once if there is no memory. */
void shmcoll_warnings_defer(shmcoll_warning **list, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Prints those that are not muted, and frees the list. */
void shmcoll_warnings_flush(shmcoll_warning *list);

/* ---- Values ---- */

/* The first are the operations' SHMCOLL_<NAME>_ALGORITHM, each with its operation's number. */
typedef enum {
#define OPERATION(NAME, ...) SHMCOLL_SETTING_##NAME##_ALGORITHM = SHMCOLL_##NAME,
#include "coll/ops.def"
#define CHOICE(name, ...) SHMCOLL_SETTING_##name,
#define FLAG CHOICE
#define NUMBER CHOICE
#define SIZE CHOICE
#define PATH CHOICE
#include "config/settings.def"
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

/* Named, because ranks that cannot agree on SHMCOLL_WARM_UP all use it. */
enum { SHMCOLL_DEFAULT_WARM_UP = 1 };

/* An algorithm setting's first choices. The algorithms that serve the operation follow. */
enum { SHMCOLL_CHOICE_AUTO, SHMCOLL_CHOICE_HOST, SHMCOLL_FIRST_ALGORITHM_CHOICE };

/* The algorithm that such a value stands for; SHMCOLL_ALGORITHM_COUNT for the first two. */
shmcoll_algorithm shmcoll_algorithm_of_choice(shmcoll_operation operation, int64_t choice);

/* This process's settings. The first call reads the site's file and the environment. */
shmcoll_settings shmcoll_settings_current(void);

enum { SHMCOLL_ORIGIN_BYTES = 512, SHMCOLL_SETTING_WHY_BYTES = 512 };

/* Where the value came from: "default", "FILE:LINE", a variable's name, "shmcoll_setting_set" or
 * "rank 0". */
void shmcoll_settings_origin(shmcoll_setting setting, char *text, size_t capacity);

/* For shmcoll_job_agree: returns the settings, and hands over the warnings not yet printed. */
shmcoll_settings shmcoll_settings_offer(shmcoll_warning **warnings);

/* For shmcoll_job_agree: takes rank 0's value in place of this process's own. */
void shmcoll_settings_adopt(shmcoll_setting setting, int64_t value);

/* ---- The site's file: site_file.c ---- */

/* Empty text restores the default. A failure changes nothing, and adds its cause to `why`. */
typedef shmcoll_status shmcoll_setting_assigner(shmcoll_setting setting, shmcoll_strview text,
                                                int64_t unit, const char *origin,
                                                char why[SHMCOLL_SETTING_WHY_BYTES]);

/* Assigns each good line. Without a path it reads the installation's file, if that exists. */
void shmcoll_site_file_read(const char *named, shmcoll_setting_assigner *assign,
                            shmcoll_warning **warnings);

/* ---- Descriptions ---- */

#define SHMCOLL_ENV_PREFIX "SHMCOLL_"

typedef enum {
    SHMCOLL_KIND_CHOICE,
    SHMCOLL_KIND_FLAG,
    SHMCOLL_KIND_NUMBER,
    SHMCOLL_KIND_SIZE,
    SHMCOLL_KIND_PATH
} shmcoll_setting_kind;

typedef struct {
    shmcoll_setting_kind kind;
    const char *name;  /* with its prefix */
    const char *mpich; /* without its prefix; may be NULL */
    const char *help;
    const char *choices;
    int64_t mpich_unit; /* bytes that MPICH's variable counts in; sizes only */
    int64_t preset;     /* the default */
    int64_t least, most;
} shmcoll_setting_info;

const shmcoll_setting_info *shmcoll_setting_info_of(shmcoll_setting setting);

/* If there is no setting of that full name, says so in `why`. */
bool shmcoll_setting_find(shmcoll_strview name, shmcoll_setting *found,
                          char why[SHMCOLL_SETTING_WHY_BYTES]);

/* False unless `text`, which is not empty, is allowed. A size without a suffix counts in `unit`.
 * A path's value is 1. */
bool shmcoll_setting_parse(const shmcoll_setting_info *info, shmcoll_strview text, int64_t unit,
                           int64_t *value);

/* These two add to the string in `text`: a value as a user would write it, which for a path is
 * nothing; and the values that are allowed. */
void shmcoll_setting_append_value(char *text, size_t capacity, const shmcoll_setting_info *info,
                                  int64_t value);
void shmcoll_setting_append_allowed(char *text, size_t capacity, const shmcoll_setting_info *info);

#endif
