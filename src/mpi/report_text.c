/* The report for people. doc/report.md explains its lines. */
#include <inttypes.h>

#include "mpi/report.h"

/* ---- Rank 0's counts ---- */

static void print_calls(FILE *out, const shmcoll_mpi_report *report, int function)
{
    const uint64_t *by_reason = report->host[function];
    const uint64_t shm = report->shm[function],
                   host = shmcoll_mpi_report_host_calls(report, function);
    if (shm == 0 && host == 0)
        return;

    fprintf(out, "shmcoll: %s shm=%" PRIu64 " host=%" PRIu64, shmcoll_mpi_function_names[function],
            shm, host);
    const char *separator = " (";
    for (int reason = 0; reason < SHMCOLL_MPI_REASON_COUNT; reason++) {
        if (by_reason[reason] == 0)
            continue;
        fprintf(out, "%s%s %" PRIu64, separator, shmcoll_mpi_reasons[reason].word,
                by_reason[reason]);
        separator = ", ";
    }
    fputs(host > 0 ? ")\n" : "\n", out);
}

static void print_algorithms(FILE *out, const shmcoll_mpi_report *report, const char *name)
{
    bool used = false;
    for (size_t i = 0; i < SHMCOLL_MPI_MOST_TALLIES; i++) {
        const shmcoll_tally *tally = &report->tallies[i];
        if (!shmcoll_mpi_tally_is_for(tally, name))
            continue;
        if (!used)
            fprintf(out, "shmcoll: algorithms for %s:", name);
        fprintf(out, " %s=%" PRIu64, tally->algorithm, tally->calls);
        used = true;
    }
    if (used)
        fputc('\n', out);
}

static void print_summary(FILE *out, const shmcoll_mpi_report *report)
{
    uint64_t shm = 0;
    uint64_t all = 0;
    for (int i = 0; i < SHMCOLL_MPI_FUNCTION_COUNT; i++)
        shm += report->shm[i];

    for (int reason = 0; reason < SHMCOLL_MPI_REASON_COUNT; reason++) {
        uint64_t calls = 0;
        for (int i = 0; i < SHMCOLL_MPI_FUNCTION_COUNT; i++)
            calls += report->host[i][reason];
        const shmcoll_mpi_reason_text *why = &shmcoll_mpi_reasons[reason];
        if (calls > 0)
            fprintf(out, "shmcoll: why %s: %s%s%s\n", why->word, why->sentence,
                    why->remedy[0] ? "; " : "", why->remedy);
        all += calls;
    }
    all += shm;
    if (all == 0)
        fputs("shmcoll: this rank called no collective\n", out);
    else
        fprintf(out,
                "shmcoll: %" PRIu64 " of %" PRIu64 " calls (%" PRIu64 "%%) used shared memory\n",
                shm, all, 100 * shm / all);
}

/* ---- All ranks' times ---- */

static const char *const size_class_names[SHMCOLL_MPI_SIZE_CLASSES] = {
    "<=64", "<=512", "<=4K", "<=32K", "<=256K", "<=2M", "<=16M", ">16M", "any"};

static void print_row(FILE *out, const char *name, const char *size, const double *least,
                      const double *mean, const double *most, bool split)
{
    fprintf(out, "shmcoll: time %-21s %6s %9.*f %9.6f %9.6f %9.6f", name, size,
            least[SHMCOLL_MPI_CALLS] != most[SHMCOLL_MPI_CALLS], mean[SHMCOLL_MPI_CALLS],
            least[SHMCOLL_MPI_SECONDS], mean[SHMCOLL_MPI_SECONDS], most[SHMCOLL_MPI_SECONDS]);
    if (split)
        fprintf(out, " %9.6f %9.6f %9.6f\n", mean[SHMCOLL_MPI_WAITING], mean[SHMCOLL_MPI_MOVING],
                mean[SHMCOLL_MPI_IN_HOST]);
    else
        fputs("  never served\n", out);
}

/* The costliest first. */
static void print_rows(FILE *out, const shmcoll_mpi_spread *times)
{
    int order[SHMCOLL_MPI_ROW_COUNT], count = 0;
    for (int row = 0; row < SHMCOLL_MPI_ROW_COUNT; row++) {
        if (times->most.rows[row][SHMCOLL_MPI_CALLS] == 0)
            continue;
        int at = count++;
        for (; at > 0 && times->mean.rows[order[at - 1]][SHMCOLL_MPI_SECONDS] <
                             times->mean.rows[row][SHMCOLL_MPI_SECONDS];
             at--)
            order[at] = order[at - 1];
        order[at] = row;
    }
    fprintf(out, "shmcoll: time %-21s %6s %9s %9s %9s %9s %9s %9s %9s\n", "per rank, in seconds",
            "bytes", "calls", "min", "mean", "max", "waiting", "moving", "host");
    for (int i = 0; i < count; i++) {
        const int row = order[i];
        print_row(out, shmcoll_mpi_function_names[row / SHMCOLL_MPI_SIZE_CLASSES],
                  size_class_names[row % SHMCOLL_MPI_SIZE_CLASSES], times->least.rows[row],
                  times->mean.rows[row], times->most.rows[row], shmcoll_mpi_row_is_served(row));
    }
}

static void print_part(FILE *out, const char *what, double least, double mean, double most,
                       double run)
{
    if (most > 0)
        fprintf(out, "shmcoll: %s: %.1f%% of the run; min %.6f mean %.6f max %.6f s\n", what,
                100 * mean / run, least, mean, most);
}

static void print_times(FILE *out, const shmcoll_mpi_spread *times)
{
    static const char *const parts[] = {[SHMCOLL_MPI_WAITING] = "waiting for a late rank",
                                        [SHMCOLL_MPI_MOVING] = "moving data in shared memory",
                                        [SHMCOLL_MPI_IN_HOST] = "in the host's collectives"};
    const shmcoll_mpi_times *least = &times->least, *mean = &times->mean, *most = &times->most;
    if (most->all[SHMCOLL_MPI_CALLS] > 0)
        print_rows(out, times);
    fprintf(out,
            "shmcoll: collectives took %.1f%% of a run of %.3f s; min %.1f%% max %.1f%% over %d "
            "rank%s\n",
            100 * mean->share, mean->run, 100 * least->share, 100 * most->share, times->ranks,
            times->ranks == 1 ? "" : "s");
    for (int part = SHMCOLL_MPI_WAITING; part < SHMCOLL_MPI_MEASURE_COUNT; part++)
        print_part(out, parts[part], least->served[part], mean->served[part], most->served[part],
                   mean->run);
    print_part(out, "in collectives that are never served", least->unserved[SHMCOLL_MPI_SECONDS],
               mean->unserved[SHMCOLL_MPI_SECONDS], most->unserved[SHMCOLL_MPI_SECONDS], mean->run);
}

/* ---- The whole ---- */

void shmcoll_mpi_report_print_text(FILE *out, const shmcoll_mpi_report *report)
{
    const shmcoll_node_state *node = &report->node;
    for (int function = 0; function < SHMCOLL_MPI_FUNCTION_COUNT; function++)
        print_calls(out, report, function);
    for (int function = 0; function < SHMCOLL_MPI_FUNCTION_COUNT; function++)
        print_algorithms(out, report, shmcoll_mpi_function_names[function]);
    if (report->enabled)
        fprintf(out, "shmcoll: memory used=%" PRIu64 " peak=%" PRIu64 " limit=%" PRIu64 "%s\n",
                node->used_bytes, node->peak_bytes, node->limit_bytes,
                node->node_wide ? "" : " (per leader)");
    if (shmcoll_shared_peak() > 0)
        fprintf(out, "shmcoll: this rank's shared buffers: peak=%" PRIu64 "\n",
                shmcoll_shared_peak());
    if (node->crowded)
        fputs("shmcoll: the node is crowded: its ranks outnumber their CPUs\n", out);
    if (report->times)
        print_times(out, report->times);
    print_summary(out, report);
}
