/* This process's totals, and the report made from them. Any thread may call these. */
#ifndef SHMCOLL_MPI_REPORT_H
#define SHMCOLL_MPI_REPORT_H

#include "mpi/counts.h"
#include "shmcoll.h"

const char *shmcoll_mpi_operation_name(shmcoll_mpi_operation operation);

/* Adds the counts of a communicator that is going away, and those of its team. Either may be
 * NULL. */
void shmcoll_mpi_report_add(const shmcoll_mpi_counts *counts, const shmcoll_team *team);

/* Counts a call that goes to the host. */
void shmcoll_mpi_report_host_call(shmcoll_mpi_counts *counts, shmcoll_mpi_operation operation,
                                  shmcoll_mpi_reason reason);

/* The same for a communicator that has no state. */
void shmcoll_mpi_report_stray_call(shmcoll_mpi_operation operation, shmcoll_mpi_reason reason);

/* Writes the report if the settings ask for one. The next report counts from here. */
void shmcoll_mpi_report_write(const shmcoll_node_state *node);

#endif
