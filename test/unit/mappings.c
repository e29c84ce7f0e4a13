#include "mappings.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include "member.h"

#ifndef __has_feature
#define __has_feature(feature) 0 /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
#endif
#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
enum { ALWAYS_SHARE = true };
#else
enum { ALWAYS_SHARE = false };
#endif

/* The linker's --wrap option gives these names their meaning. */
void *real_mmap(void *, size_t, int, int, int, off_t) __asm__("__real_mmap");
void *wrapped_mmap(void *, size_t, int, int, int, off_t) __asm__("__wrap_mmap");
int real_munmap(void *, size_t) __asm__("__real_munmap");
int wrapped_munmap(void *, size_t) __asm__("__wrap_munmap");

typedef struct mapping {
    LIST_ENTRY(mapping) others;
    ino_t file;
    void *base;
    int users;
} mapping;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, mapping) mappings;
static bool sharing;

void share_mappings(bool wanted)
{
    sharing = wanted || ALWAYS_SHARE;
}

int live_mappings(void)
{
    int live = 0;
    pthread_mutex_lock(&lock);
    for (const mapping *each = LIST_FIRST(&mappings); each; each = LIST_NEXT(each, others))
        live += each->users;
    pthread_mutex_unlock(&lock);
    return live;
}

void *wrapped_mmap(void *hint, size_t bytes, int protection, int flags, int descriptor,
                   off_t offset)
{
    struct stat file;
    if (descriptor < 0 || fstat(descriptor, &file) != 0)
        return real_mmap(hint, bytes, protection, flags, descriptor, offset);

    pthread_mutex_lock(&lock);
    mapping *found = sharing ? LIST_FIRST(&mappings) : NULL;
    while (found && found->file != file.st_ino)
        found = LIST_NEXT(found, others);
    if (!found) {
        found = calloc(1, sizeof *found);
        REQUIRE(found);
        found->file = file.st_ino;
        found->base = real_mmap(hint, bytes, protection, flags, descriptor, offset);
        REQUIRE(found->base != MAP_FAILED);
        LIST_INSERT_HEAD(&mappings, found, others);
    }
    found->users++;
    void *base = found->base;
    pthread_mutex_unlock(&lock);
    return base;
}

int wrapped_munmap(void *base, size_t bytes)
{
    pthread_mutex_lock(&lock);
    mapping *found = LIST_FIRST(&mappings);
    while (found && found->base != base)
        found = LIST_NEXT(found, others);
    const bool last = !found || --found->users == 0;
    if (found && last) {
        LIST_REMOVE(found, others);
        free(found);
    }
    const int result = last ? real_munmap(base, bytes) : 0;
    pthread_mutex_unlock(&lock);
    return result;
}
