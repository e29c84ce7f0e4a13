/* How a front end starts libshmcoll-heap.so, which it finds with dlsym. That library is linked to
 * no engine, because the one to use may be inside MPICH. */
#ifndef SHMCOLL_MPI_HEAP_HEAP_H
#define SHMCOLL_MPI_HEAP_HEAP_H

#include <stddef.h>

typedef struct {
    void *(*alloc)(size_t bytes);
    size_t (*size)(const void *memory);
    void (*release)(void *memory);
} shmcoll_heap;

/* `heap` must last until the process ends. */
void shmcoll_heap_start(const shmcoll_heap *heap);

/* pthread_atfork for the engine, whose handlers then run inside those of all other libraries. */
int shmcoll_heap_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void));

#endif
