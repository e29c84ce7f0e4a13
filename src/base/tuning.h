/* This process's tuning table, from the file that SHMCOLL_TUNING_FILE names. The file is read when
 * the table is first needed, and again only if the setting changes. */
#ifndef SHMCOLL_BASE_TUNING_H
#define SHMCOLL_BASE_TUNING_H

#include "base/table.h"

/* In rising order of the claim to speak for a job. */
typedef enum {
    SHMCOLL_TUNING_UNSET,
    SHMCOLL_TUNING_UNREADABLE,
    SHMCOLL_TUNING_INVALID,
    SHMCOLL_TUNING_GOOD
} shmcoll_tuning_state;

/* Unless the file is good, leaves the table empty and one line in `why`. */
shmcoll_tuning_state shmcoll_tuning_read(const char *path, shmcoll_table *table,
                                         char why[SHMCOLL_TABLE_WHY_BYTES]);

/* For a team's leader. Prints what is wrong with the file, unless that has been done. */
shmcoll_rules shmcoll_tuning_for(int32_t ranks);

#endif
