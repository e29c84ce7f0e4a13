#include "mpi/preload/callers.h"

#include <link.h>
#include <stdlib.h>

#include "mpi/preload/loader.h"

shmcoll_pointer shmcoll_callers;
shmcoll_pointer shmcoll_targets[SHMCOLL_ENTRY_COUNT];

typedef struct {
    const void *address;
    uintptr_t start;
    size_t bytes;
    const char *path;
} segment_query;

static int find_segment(struct dl_phdr_info *object, size_t size, void *context)
{
    (void) size;
    segment_query *query = context;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        const uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (uintptr_t) query->address - start < segment->p_memsz) {
            *query = (segment_query){query->address, start, segment->p_memsz, object->dlpi_name};
            return 1;
        }
    }
    return 0;
}

/* Two threads may add the same caller, which does no harm. Without memory it is examined again. */
static shmcoll_caller *add(const segment_query *code)
{
    shmcoll_caller *added = calloc(1, sizeof *added);
    if (!added)
        return NULL;
    added->start = code->start;
    added->bytes = code->bytes;
    /* The swap pairs with shmcoll_caller_at(). */
    do
        added->next = shmcoll_pointer_load_acquire(&shmcoll_callers);
    while (!shmcoll_pointer_compare_and_swap(&shmcoll_callers, added->next, added));
    return added;
}

void *shmcoll_target_find(const void *address, shmcoll_entry entry, const char *name)
{
    /* Code that was generated at run time lies in no object, and is remembered by its page. */
    enum { LEAST_PAGE_BYTES = 4096 };
    segment_query code = {address, (uintptr_t) address / LEAST_PAGE_BYTES * LEAST_PAGE_BYTES,
                          LEAST_PAGE_BYTES, NULL};
    dl_iterate_phdr(find_segment, &code);
    void *target = shmcoll_loader_resolve(name, address, code.path);
    if (shmcoll_loader_is_for_all(name)) {
        shmcoll_pointer_store_release(&shmcoll_targets[entry], target);
        return target;
    }

    shmcoll_caller *caller = shmcoll_caller_at(address);
    if (caller || (caller = add(&code)))
        shmcoll_pointer_store_release(&caller->targets[entry], target); /* pairs with its reader */
    return target;
}
