/* Each thread's last error, warnings on stderr, and the text of each status. */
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
    static const struct {
        shmcoll_status status;
        const char *text;
    } texts[] = {
        {SHMCOLL_OK, "success"},
        {SHMCOLL_DECLINED_SETTING, "algorithm set to host"},
        {SHMCOLL_DECLINED_LIMIT, "shared-memory limit reached"},
        {SHMCOLL_DECLINED_FULL, "/dev/shm too full"},
        {SHMCOLL_DECLINED_SYSTEM, "system call or allocation failed"},
        {SHMCOLL_DECLINED_APART, "ranks do not share /dev/shm"},
        {SHMCOLL_DECLINED_ELEMENT, "element larger than a cell"},
        {SHMCOLL_PENDING, "not over yet"},
        {SHMCOLL_ERR_ARGUMENT, "invalid argument"},
        {SHMCOLL_ERR_MEMORY, "out of memory"},
        {SHMCOLL_ERR_CALLBACK, "callback failed"},
        {SHMCOLL_ERR_MISMATCH, "arguments differ between ranks"},
        {SHMCOLL_ERR_PEER, "a rank is gone"},
        {SHMCOLL_ERR_TIMEOUT, "time limit reached"},
        {SHMCOLL_ERR_JOIN, "team name unusable"},
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        if (texts[i].status == status)
            return texts[i].text;
    return "unknown status";
}
