/* Counts what a call does to shared memory. A simulation is a real team for a machine that need not
 * be this one, with all its ranks in the calling thread. Its calls run the engine's own code, built
 * to report every access to the meter, and move no data. */
#ifndef SHMCOLL_TOOLS_SIM_SIMULATION_H
#define SHMCOLL_TOOLS_SIM_SIMULATION_H

#include "coll/call.h"
#include "topo/machine.h"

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
    shmcoll_traffic crossing[SHMCOLL_KINDS]; /* once for all readers that share a cache */
    uint64_t flags;                          /* raised by all ranks, other than to drain a span */
    uint64_t foreign_writes; /* into another rank's ring, other than to a stream's head */
} shmcoll_counts;

/* The arrays are by rank. */
typedef struct {
    int32_t size;
    shmcoll_team **teams;
    shmcoll_place *places;
    shmcoll_call *calls;      /* of the last shmcoll_simulate; they show its algorithm and chunks */
    shmcoll_kernels *kernels; /* with the meter's loop */
} shmcoll_simulation;

/* Places the ranks as shmcoll_place_of_rank does, and uses this process's settings. Fails or
 * declines like shmcoll_team_create, and then holds nothing. */
shmcoll_status shmcoll_simulation_open(shmcoll_simulation *simulation, hwloc_topology_t topology,
                                       int32_t size);

/* Counts one call in which every block has `bytes`. Neighbours form a ring. Adding bulk cells is
 * not counted. */
shmcoll_status shmcoll_simulate(shmcoll_simulation *simulation, shmcoll_operation operation,
                                size_t bytes, int32_t root, shmcoll_counts *counts);

/* Counts calls that the caller describes, by rank. Their buffers lie in `dummy`, address space that
 * is never touched, of which each rank has `dummy_bytes`. */
shmcoll_status shmcoll_simulate_each(shmcoll_simulation *simulation, const shmcoll_collective *each,
                                     const void *dummy, size_t dummy_bytes, shmcoll_counts *counts);

uint64_t shmcoll_simulation_shm_bytes(const shmcoll_simulation *simulation);

void shmcoll_simulation_close(shmcoll_simulation *simulation);

/* ---- The meter, for simulation.c. There is one for the process. ---- */

/* `dummy` is address space that stands for the callers' buffers and is never touched. False if out
 * of memory. */
bool shmcoll_meter_start(shmcoll_team *const *teams, const shmcoll_place *places, const void *dummy,
                         size_t dummy_bytes);

/* Says whose accesses come next. */
void shmcoll_meter_switch_to(int32_t rank);

/* Flags written or first read since the start. While this stays the same, no rank advances. */
uint64_t shmcoll_meter_flags(void);

/* A reduction loop on bytes that counts its accesses and computes nothing. */
shmcoll_reduce_loop shmcoll_meter_combine;

/* False if memory ran out meanwhile, so that the counts are wrong. */
bool shmcoll_meter_stop(shmcoll_counts *counts);

/* ---- Traffic across boundaries, for the meter: crossings.c ---- */

/* Both are false if memory ran out. The second must follow the first in any case. */
bool shmcoll_crossings_start(const shmcoll_place *places, int32_t size);
bool shmcoll_crossings_stop(shmcoll_traffic *traffic);

/* The groups of ranks that have fetched one flag. Starts zeroed. */
typedef struct {
    uint64_t groups[SHMCOLL_KINDS];
} shmcoll_flag_readers;

void shmcoll_crossings_add_flag(int32_t peer, int32_t reader, shmcoll_flag_readers *readers);

typedef struct {
    uint64_t key; /* like an address, but new each time that the peer writes the memory again */
    uint64_t bytes;
    bool is_shared; /* other readers may want the same */
    bool in_flags;  /* its lines have been counted as flags */
} shmcoll_access;

void shmcoll_crossings_add_data(int32_t peer, int32_t reader, shmcoll_access access);

#endif
