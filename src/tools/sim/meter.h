/* Counts what one call does to shared memory, while one thread runs all of its ranks in turn.
 * There is one meter for the process. */
#ifndef SHMCOLL_TOOLS_SIM_METER_H
#define SHMCOLL_TOOLS_SIM_METER_H

#include "team/team.h"

/* The longest chain of steps that must follow each other, by three measures. */
typedef struct {
    uint64_t waits; /* handovers from one rank to another */
    uint64_t polls; /* peers polled; a rank polls one after another */
    uint64_t lines; /* cache lines fetched from peers, flags and data alike */
} shmcoll_path;

typedef struct {
    uint64_t bytes; /* of data */
    uint64_t lines; /* of data and flags */
} shmcoll_traffic;

typedef struct {
    shmcoll_path path;
    uint64_t most_read;                      /* bytes of other ranks' data that one rank reads */
    uint64_t most_served;                    /* bytes that other ranks read from one rank */
    shmcoll_traffic crossing[SHMCOLL_KINDS]; /* counted for each reader */
    uint64_t foreign_writes;                 /* into another rank's shared memory */
} shmcoll_counts;

/* `hollow` is address space that stands for the callers' buffers and is never touched. False if out
 * of memory. */
bool shmcoll_meter_start(shmcoll_team *const *teams, const shmcoll_place *places,
                         const void *hollow, size_t hollow_bytes);

/* Says whose accesses come next. */
void shmcoll_meter_turn(int32_t rank);

/* Flags raised or seen since the start. While it stays the same, no rank is moving. */
uint64_t shmcoll_meter_flags(void);

/* A reduction loop on bytes that counts its accesses and computes nothing. */
shmcoll_reduce_loop shmcoll_meter_combine;

/* False if memory ran out meanwhile, so that the counts are wrong. */
bool shmcoll_meter_stop(shmcoll_counts *counts);

#endif
