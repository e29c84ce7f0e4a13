/* The tuning file's rules, in terms of the table of algorithms. */
#ifndef SHMCOLL_COLL_TUNED_H
#define SHMCOLL_COLL_TUNED_H

#include "coll/select.h"

/* The last step in making choices: applies the rules to the operations that no setting decides. */
void shmcoll_tuned_apply(shmcoll_choices *choices, const shmcoll_rules *rules);

#endif
