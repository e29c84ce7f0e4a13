#include "util/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static _Thread_local char last_error[512];

shmcoll_status shmcoll_fail(shmcoll_status status, const char *format, ...)
{
    char cause[sizeof last_error]; /* an argument may be the previous cause */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    memcpy(last_error, cause, strlen(cause) + 1);
    return status;
}

const char *shmcoll_last_error(void)
{
    return last_error[0] ? last_error : "no error";
}

void shmcoll_warn(const char *format, ...)
{
    const int saved_errno = errno;
    char line[2048] = "shmcoll: "; /* below PIPE_BUF, so that ranks' lines do not mix */
    const size_t prefix = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + prefix, sizeof line - prefix, format, arguments);
    va_end(arguments);

    const size_t length = strlen(line);
    line[length] = '\n';
    while (write(STDERR_FILENO, line, length + 1) < 0 && errno == EINTR)
        continue;
    errno = saved_errno;
}

const char *shmcoll_status_text(shmcoll_status status)
{
    switch (status) {
    case SHMCOLL_OK:
        return "success";
    case SHMCOLL_DECLINED_SETTING:
        return "algorithm set to host";
    case SHMCOLL_DECLINED_LIMIT:
        return "shared-memory limit reached";
    case SHMCOLL_DECLINED_FULL:
        return "/dev/shm too full";
    case SHMCOLL_DECLINED_SYSTEM:
        return "system call or allocation failed";
    case SHMCOLL_DECLINED_APART:
        return "ranks do not share /dev/shm";
    case SHMCOLL_DECLINED_ELEMENT:
        return "element larger than a cell";
    case SHMCOLL_PENDING:
        return "not over yet";
    case SHMCOLL_ERR_ARGUMENT:
        return "invalid argument";
    case SHMCOLL_ERR_MEMORY:
        return "out of memory";
    case SHMCOLL_ERR_CALLBACK:
        return "callback failed";
    case SHMCOLL_ERR_MISMATCH:
        return "arguments differ between ranks";
    case SHMCOLL_ERR_PEER:
        return "a rank is gone";
    case SHMCOLL_ERR_TIMEOUT:
        return "time limit reached";
    case SHMCOLL_ERR_JOIN:
        return "team name unusable";
    }
    return "unknown status";
}
