/* The line reader of the tuning file and the site's file. */
#include "config/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Returns the cause of a failure, or NULL. */
static const char *read_start(FILE *file, char *text, size_t capacity, size_t *length)
{
    struct stat status;
    if (fstat(fileno(file), &status) != 0)
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return "not a regular file";
    *length = fread(text, 1, capacity, file);
    return ferror(file) ? strerror(errno) : NULL;
}

char *shmcoll_file_read(const char *path, size_t capacity, size_t *length, const char **cause)
{
    /* Without O_NONBLOCK, opening a pipe would hang the job. */
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0) {
        *cause = strerror(errno);
        return NULL;
    }
    char *text = malloc(capacity);
    FILE *file = text ? fdopen(descriptor, "r") : NULL;
    *cause = file ? read_start(file, text, capacity, length) : strerror(ENOMEM);
    if (file)
        fclose(file);
    else
        close(descriptor);
    errno = 0;
    if (!*cause)
        return text;
    free(text);
    return NULL;
}

bool shmcoll_line_reader_take(shmcoll_line_reader *reader)
{
    /* On any line, because files may be joined with cat. */
    shmcoll_strview_take_prefix(&reader->rest, BYTE_ORDER_MARK);
    reader->line = shmcoll_strview_take_until(&reader->rest, "\r\n");
    shmcoll_strview_take_prefix(&reader->rest, "\r");
    shmcoll_strview_take_prefix(&reader->rest, "\n");
    reader->number++;
    return !memchr(reader->line.start, '\0', reader->line.length);
}
