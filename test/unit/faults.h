/* Makes the engine's system calls and allocations fail on purpose. */
#ifndef SHMCOLL_TEST_FAULTS_H
#define SHMCOLL_TEST_FAULTS_H

#include <stdbool.h>

/* Of the calls made while watching, the n-th fails, counted from 1. If the fault is `lasting`, so
 * do all later ones. */
void faults_arm(int n, bool lasting);

void faults_enable(bool enable);

/* The name of the function that failed first, or NULL. */
const char *faults_first_victim(void);

/* Whether a segment that this process created still has its name. */
bool faults_name_left(void);

#endif
