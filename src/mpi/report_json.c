/* The report for scripts: one object on one line. doc/report.md lists its members.
 * Every string in it is one of our own names, so none needs escaping. */
#include <inttypes.h>

#include "mpi/report.h"

static const char *const measure_names[SHMCOLL_MPI_MEASURE_COUNT] = {
    "calls", "seconds", "waiting_seconds", "moving_seconds", "host_seconds"};

static void print_spread(FILE *out, const char *name, double least, double mean, double most)
{
    fprintf(out, ",\"%s\":{\"min\":%.9g,\"mean\":%.9g,\"max\":%.9g}", name, least, mean, most);
}

static void print_measures(FILE *out, const double *least, const double *mean, const double *most)
{
    for (int i = 0; i < SHMCOLL_MPI_MEASURE_COUNT; i++)
        print_spread(out, measure_names[i], least[i], mean[i], most[i]);
}

static void print_rows(FILE *out, const char *name, const shmcoll_mpi_spread *times, bool served)
{
    const char *separator = "";
    fprintf(out, ",\"%s\":[", name);
    for (int row = 0; row < SHMCOLL_MPI_ROW_COUNT; row++) {
        const unsigned size_class = row % SHMCOLL_MPI_SIZE_CLASSES;
        if (times->most.rows[row][SHMCOLL_MPI_CALLS] == 0 ||
            shmcoll_mpi_row_is_served(row) != served)
            continue;
        fprintf(out, "%s{\"operation\":\"%s\",\"from_bytes\":%" PRIu64 ",\"to_bytes\":", separator,
                shmcoll_mpi_function_names[row / SHMCOLL_MPI_SIZE_CLASSES],
                size_class == 0 || size_class == SHMCOLL_MPI_ANY_SIZE
                    ? 0
                    : shmcoll_mpi_size_class_end(size_class - 1) + 1);
        if (size_class < SHMCOLL_MPI_LONGEST)
            fprintf(out, "%" PRIu64, shmcoll_mpi_size_class_end(size_class));
        else
            fputs("null", out);
        print_measures(out, times->least.rows[row], times->mean.rows[row], times->most.rows[row]);
        fputc('}', out);
        separator = ",";
    }
    fputc(']', out);
}

static void print_times(FILE *out, const shmcoll_mpi_spread *times)
{
    const shmcoll_mpi_times *least = &times->least, *mean = &times->mean, *most = &times->most;
    fprintf(out, ",\"ranks\":%d", times->ranks);
    print_spread(out, "run_seconds", least->run, mean->run, most->run);
    print_spread(out, "share", least->share, mean->share, most->share);
    print_measures(out, least->all, mean->all, most->all);
    print_rows(out, "times", times, true);
    print_rows(out, "never_served", times, false);
}

static void print_function(FILE *out, const shmcoll_mpi_report *report, int function)
{
    const char *name = shmcoll_mpi_function_names[function], *separator = "";
    fprintf(out, "\"%s\":{\"shm\":%" PRIu64 ",\"host\":%" PRIu64 ",\"reasons\":{", name,
            report->shm[function], shmcoll_mpi_report_host_calls(report, function));
    for (int reason = 0; reason < SHMCOLL_MPI_REASON_COUNT; reason++) {
        if (report->host[function][reason] == 0)
            continue;
        fprintf(out, "%s\"%s\":%" PRIu64, separator, shmcoll_mpi_reasons[reason].word,
                report->host[function][reason]);
        separator = ",";
    }
    fputs("},\"algorithms\":{", out);
    separator = "";
    for (size_t i = 0; i < SHMCOLL_MPI_MOST_TALLIES; i++) {
        const shmcoll_tally *tally = &report->tallies[i];
        if (!shmcoll_mpi_tally_is_for(tally, name))
            continue;
        fprintf(out, "%s\"%s\":%" PRIu64, separator, tally->algorithm, tally->calls);
        separator = ",";
    }
    fputs("}}", out);
}

static bool has_anything(const shmcoll_mpi_report *report, int function)
{
    bool found = report->shm[function] > 0 || shmcoll_mpi_report_host_calls(report, function) > 0;
    for (size_t i = 0; i < SHMCOLL_MPI_MOST_TALLIES; i++)
        found |=
            shmcoll_mpi_tally_is_for(&report->tallies[i], shmcoll_mpi_function_names[function]);
    return found;
}

void shmcoll_mpi_report_print_json(FILE *out, const shmcoll_mpi_report *report)
{
    const shmcoll_node_state *node = &report->node;
    fprintf(out, "{\"shmcoll_report\":1,\"enabled\":%s", report->enabled ? "true" : "false");
    if (report->times)
        print_times(out, report->times);

    uint64_t shm = 0, host = 0;
    const char *separator = "";
    fputs(",\"operations\":{", out);
    for (int function = 0; function < SHMCOLL_MPI_FUNCTION_COUNT; function++) {
        if (!has_anything(report, function))
            continue;
        shm += report->shm[function];
        host += shmcoll_mpi_report_host_calls(report, function);
        fputs(separator, out);
        print_function(out, report, function);
        separator = ",";
    }
    fprintf(out,
            "},\"shm_calls\":%" PRIu64 ",\"host_calls\":%" PRIu64 ",\"memory\":{\"used\":%" PRIu64
            ",\"peak\":%" PRIu64 ",\"limit\":%" PRIu64
            ",\"node_wide\":%s,\"shared_buffers_peak\":%" PRIu64 "},\"crowded\":%s}\n",
            shm, host, node->used_bytes, node->peak_bytes, node->limit_bytes,
            node->node_wide ? "true" : "false", shmcoll_shared_peak(),
            node->crowded ? "true" : "false");
}
