/* The names that this user's segments have in /dev/shm while ranks attach.
 *
 * Every segment is created under a random name. One that ranks must find without a host is then
 * given a label as a second name. */
#ifndef SHMCOLL_SHM_NAMES_H
#define SHMCOLL_SHM_NAMES_H

#include <stdbool.h>
#include <stdint.h>

/* The first word of a labelled segment, in every version. */
#define SHMCOLL_LABEL_MAGIC UINT32_C(0x73686d4a)

enum { SHMCOLL_LABEL_MOST_BYTES = 128, SHMCOLL_SEGMENT_MODE = 0600 };

typedef struct {
    char text[SHMCOLL_LABEL_MOST_BYTES + 64];
} shmcoll_shm_path;

shmcoll_shm_path shmcoll_path_of_nonce(const uint64_t nonce[2]);

/* `label` must be valid. */
shmcoll_shm_path shmcoll_path_of_label(const char *label);

/* The form that shm_open takes. */
const char *shmcoll_path_name(const shmcoll_shm_path *path);

/* Letters, digits, ".", "_" and "-", and not too many. */
bool shmcoll_label_valid(const char *label);

/* Opens the labelled segment if its creator is alive, and removes it if not. Returns a descriptor
 * or -1. If the file must be refused, `problem` says why; it is NULL if there is just none. */
int shmcoll_label_open(const shmcoll_shm_path *path, const char **problem);

/* Removes this user's names whose creators died before giving them up. */
void shmcoll_names_sweep(void);

#endif
