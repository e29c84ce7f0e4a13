/* Messages for the user. Formats are always literals; the user's text goes in as an argument. */
#ifndef SHMCOLL_UTIL_ERROR_H
#define SHMCOLL_UTIL_ERROR_H

#include "shmcoll.h"
#include "util/common.h"

/* Records the cause for shmcoll_last_error() and returns `status`. */
shmcoll_status shmcoll_fail(shmcoll_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));

/* Fails with SHMCOLL_ERR_ARGUMENT. The value is a constant, so that the compiler knows that a
 * failed check returns. */
#define SHMCOLL_REFUSE(...) (shmcoll_fail(SHMCOLL_ERR_ARGUMENT, __VA_ARGS__), SHMCOLL_ERR_ARGUMENT)

/* Prints "shmcoll: <message>" and a newline to stderr in one write. */
void shmcoll_warn(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

#endif
