/* Finds the least, the mean and the most of each time over the job's ranks. */
#include <string.h>

#include "mpi/profile.h"

enum { VALUES = sizeof(shmcoll_mpi_times) / sizeof(double) };

static void add(double *to, const double *from)
{
    for (int measure = 0; measure < SHMCOLL_MPI_MEASURE_COUNT; measure++)
        to[measure] += from[measure];
}

void shmcoll_mpi_profile_merge(shmcoll_mpi_reducer *reduce, int ranks)
{
    /* Static, so that no rank can lack the memory to take part. */
    static shmcoll_mpi_times own;
    static shmcoll_mpi_spread spread;
    if (!shmcoll_mpi_timing)
        return;

    memset(&own, 0, sizeof own);
    own.run = shmcoll_mpi_profile_stop(own.rows);
    for (int row = 0; row < SHMCOLL_MPI_ROW_COUNT; row++)
        add(shmcoll_mpi_row_is_served(row) ? own.served : own.unserved, own.rows[row]);
    add(own.all, own.served);
    add(own.all, own.unserved);
    own.share = own.run > 0 ? own.all[SHMCOLL_MPI_SECONDS] / own.run : 0;

    const double *values = (const double *) &own;
    double *mean = (double *) &spread.mean;
    if (reduce && reduce(values, (double *) &spread.least, VALUES, MPI_MIN) == MPI_SUCCESS &&
        reduce(values, (double *) &spread.most, VALUES, MPI_MAX) == MPI_SUCCESS &&
        reduce(values, mean, VALUES, MPI_SUM) == MPI_SUCCESS) {
        spread.ranks = ranks;
        for (int i = 0; i < VALUES; i++)
            mean[i] /= ranks;
    } else {
        spread.ranks = 1;
        spread.least = spread.mean = spread.most = own;
    }
    shmcoll_mpi_report_set_times(&spread);
}
