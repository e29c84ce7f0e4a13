/* Replaces a file atomically, by renaming a draft over it. Streams are written in place. */
#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/cli/cli.h"

bool cli_is_stdout(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

/* The name to rename a draft to, with links followed. NULL if `path` must be written in place: a
 * device, a pipe, a link to nothing, or a descriptor that the shell has opened. */
static const char *replaceable(const char *path)
{
    struct stat file;
    if (cli_is_stdout(path) || fnmatch("/dev/std*", path, 0) == 0 ||
        fnmatch("/*/fd/[0-9]*", path, 0) == 0)
        return NULL;
    if (lstat(path, &file) != 0)
        return errno == ENOENT && path[0] ? path : NULL;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) ? realpath(path, NULL) : NULL;
}

bool cli_is_replaced(const char *path)
{
    return replaceable(path) != NULL;
}

static _Noreturn void cannot_write(const char *path)
{
    cli_die("cannot write \"%s\": %s", path, strerror(errno));
}

void cli_check_writable(const char *path)
{
    if (!path || cli_is_stdout(path))
        return;
    struct stat file;
    if (stat(path, &file) != 0) {
        if (errno != ENOENT || !path[0])
            cannot_write(path);
    } else if (S_ISDIR(file.st_mode)) {
        errno = EISDIR;
        cannot_write(path);
    } else if (access(path, W_OK) != 0) {
        cannot_write(path);
    }
    const char *target = replaceable(path);
    const char *folder = target ? dirname(cli_format("%s", target)) : NULL;
    if (folder && access(folder, W_OK) != 0)
        cli_die("cannot write \"%s\": its folder, \"%s\": %s", path, folder, strerror(errno));
}

static mode_t mode_for(const char *target)
{
    struct stat old;
    const mode_t mask = umask(0);
    umask(mask);
    return stat(target, &old) == 0 ? old.st_mode & 0777 : 0666 & ~mask;
}

static bool write_all(FILE *out, const char *text, size_t length)
{
    return out && fwrite(text, 1, length, out) == length && fflush(out) == 0;
}

/* Signals are blocked meanwhile, so that no draft is left behind. */
static void replace(const char *path, const char *target, const char *text, size_t length)
{
    char *draft = cli_format("%s/.shmcoll-XXXXXX", dirname(cli_format("%s", target)));
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);

    const int file = mkstemp(draft);
    if (file < 0)
        cannot_write(path);
    fchmod(file, mode_for(target)); /* not every file system has modes */
    FILE *out = fdopen(file, "w");
    if (!write_all(out, text, length) || fsync(file) != 0 || fclose(out) != 0 ||
        rename(draft, target) != 0) {
        const int cause = errno;
        unlink(draft);
        errno = cause;
        cannot_write(path);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
}

void cli_save(const char *path, const char *text, size_t length)
{
    const char *target = replaceable(path);
    if (target) {
        replace(path, target, text, length);
        return;
    }
    FILE *out = cli_is_stdout(path) ? stdout : fopen(path, "w");
    if (!write_all(out, text, length) || (out != stdout && fclose(out) != 0))
        cannot_write(path);
}
