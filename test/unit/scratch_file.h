/* A file with no name to clean up. */
#ifndef SHMCOLL_TEST_SCRATCH_FILE_H
#define SHMCOLL_TEST_SCRATCH_FILE_H

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

/* A path that holds `text` for this process and its children. Lasts until the next call. */
static inline const char *scratch_file(const char *text)
{
    static char path[32];
    const int file = memfd_create("scratch", 0);
    if (file < 0 || dprintf(file, "%s", text) < 0)
        abort();
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    return path;
}

#endif
