/* Stands between the engine and mmap. Each rank maps a region for itself, but ThreadSanitizer
 * knows memory by its address, and sees no race between two mappings of one page. */
#ifndef SHMCOLL_TEST_MAPPINGS_H
#define SHMCOLL_TEST_MAPPINGS_H

#include <stdbool.h>

/* Whether threads that map one file get one address, which also saves address space. Under
 * ThreadSanitizer they always do. */
void share_mappings(bool wanted);

/* Mappings of files that were made and not yet undone. */
int live_mappings(void);

#endif
