/* Adds up the counts of a process's communicators, and writes the report. */
#include "mpi/report.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OPERATION(NAME, name, Name, in, out, lengths, work, LIST, basic)        \
    _Static_assert((basic) == ((int) SHMCOLL_##NAME < SHMCOLL_MPI_BASIC_COUNT), \
                   "the basic operations come first");
#include "coll/ops.def"

const char *const shmcoll_mpi_function_names[] = {
#define OPERATION(NAME, name, ...)                                                    \
    [SHMCOLL_##NAME] = #name, [SHMCOLL_MPI_NONBLOCKING + SHMCOLL_##NAME] = "i" #name, \
    [SHMCOLL_MPI_PERSISTENT + SHMCOLL_##NAME] = #name "_init",
#include "coll/ops.def" /* NOLINT(readability-duplicate-include) */
};

#define TEXTS(name, word, sentence, remedy) {word, sentence, remedy},
const shmcoll_mpi_reason_text shmcoll_mpi_reasons[] = {SHMCOLL_MPI_REASONS(TEXTS)};

enum { MOST_TALLIES = SHMCOLL_OPERATION_COUNT * SHMCOLL_ALGORITHM_COUNT };

typedef struct {
    uint64_t shm[SHMCOLL_MPI_FUNCTION_COUNT];
    uint64_t host[SHMCOLL_MPI_FUNCTION_COUNT][SHMCOLL_MPI_REASON_COUNT];
} calls_by_path;

static struct {
    pthread_mutex_t lock; /* guards the rest */
    calls_by_path counts;
    shmcoll_tally tallies[MOST_TALLIES]; /* indexed as by shmcoll_team_tally() */
} totals = {.lock = PTHREAD_MUTEX_INITIALIZER};

void shmcoll_mpi_report_add(const shmcoll_mpi_counts *counts, const shmcoll_team *team)
{
    pthread_mutex_lock(&totals.lock);
    for (int function = 0; counts && function < SHMCOLL_MPI_FUNCTION_COUNT; function++) {
        totals.counts.shm[function] += counts->shm[function];
        totals.counts.host[function][counts->reason[function]] += counts->host[function];
    }
    shmcoll_tally tally;
    for (size_t i = 0; i < MOST_TALLIES && shmcoll_team_tally(team, i, &tally); i++) {
        tally.calls += totals.tallies[i].calls;
        totals.tallies[i] = tally;
    }
    pthread_mutex_unlock(&totals.lock);
}

void shmcoll_mpi_report_host_call(shmcoll_mpi_counts *counts, shmcoll_mpi_function function,
                                  shmcoll_mpi_reason reason)
{
    if (counts->reason[function] != reason && counts->host[function] > 0) {
        shmcoll_mpi_report_add(counts, NULL);
        *counts = (shmcoll_mpi_counts){0};
    }
    counts->reason[function] = (uint8_t) reason;
    counts->host[function]++;
}

void shmcoll_mpi_report_stateless_call(shmcoll_mpi_function function, shmcoll_mpi_reason reason)
{
    pthread_mutex_lock(&totals.lock);
    totals.counts.host[function][reason]++;
    pthread_mutex_unlock(&totals.lock);
}

static void print_calls(FILE *out, const char *name, uint64_t shm, const uint64_t *by_reason)
{
    uint64_t host = 0;
    for (int reason = 0; reason < SHMCOLL_MPI_REASON_COUNT; reason++)
        host += by_reason[reason];
    if (shm == 0 && host == 0)
        return;

    fprintf(out, "shmcoll: %s shm=%" PRIu64 " host=%" PRIu64, name, shm, host);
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

static void print_algorithms(FILE *out, const char *name)
{
    bool used = false;
    for (size_t i = 0; i < MOST_TALLIES; i++) {
        const shmcoll_tally *tally = &totals.tallies[i];
        if (tally->calls == 0 || strcmp(tally->operation, name) != 0)
            continue;
        if (!used)
            fprintf(out, "shmcoll: algorithms for %s:", name);
        fprintf(out, " %s=%" PRIu64, tally->algorithm, tally->calls);
        used = true;
    }
    if (used)
        fputc('\n', out);
}

static void print_summary(FILE *out)
{
    uint64_t shm = 0;
    uint64_t all = 0;
    for (int i = 0; i < SHMCOLL_MPI_FUNCTION_COUNT; i++)
        shm += totals.counts.shm[i];

    for (int reason = 0; reason < SHMCOLL_MPI_REASON_COUNT; reason++) {
        uint64_t calls = 0;
        for (int i = 0; i < SHMCOLL_MPI_FUNCTION_COUNT; i++)
            calls += totals.counts.host[i][reason];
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

static void print_report(FILE *out, const shmcoll_node_state *node)
{
    pthread_mutex_lock(&totals.lock);
    for (int i = 0; i < SHMCOLL_MPI_FUNCTION_COUNT; i++)
        print_calls(out, shmcoll_mpi_function_names[i], totals.counts.shm[i],
                    totals.counts.host[i]);
    for (int i = 0; i < SHMCOLL_MPI_FUNCTION_COUNT; i++)
        print_algorithms(out, shmcoll_mpi_function_names[i]);
    fprintf(out, "shmcoll: memory used=%" PRIu64 " peak=%" PRIu64 " limit=%" PRIu64 "%s\n",
            node->used_bytes, node->peak_bytes, node->limit_bytes,
            node->node_wide ? "" : " (per leader)");
    if (shmcoll_shared_peak() > 0)
        fprintf(out, "shmcoll: this rank's shared buffers: peak=%" PRIu64 "\n",
                shmcoll_shared_peak());
    if (node->crowded)
        fputs("shmcoll: the node is crowded: its ranks outnumber their CPUs\n", out);
    print_summary(out);

    /* A process may start MPI again with a new session. */
    memset(totals.tallies, 0, sizeof totals.tallies);
    totals.counts = (calls_by_path){0};
    pthread_mutex_unlock(&totals.lock);
}

/* In one write, so that the reports of jobs that share the file do not mingle. */
static bool append(const char *path, const char *text, size_t length)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    ssize_t written = fd < 0 ? -1 : write(fd, text, length);
    bool whole = written == (ssize_t) length;
    if (!whole)
        fprintf(stderr, "shmcoll: cannot append to SHMCOLL_REPORT_FILE=%s: %s\n", path,
                strerror(written < 0 ? errno : ENOSPC));
    if (fd >= 0)
        close(fd);
    return whole;
}

void shmcoll_mpi_report_write(const shmcoll_node_state *node)
{
    int64_t wanted = 0;
    char path[PATH_MAX] = "";
    shmcoll_setting_number("SHMCOLL_REPORT", &wanted);
    shmcoll_setting_text("SHMCOLL_REPORT_FILE", path, sizeof path);
    if (!wanted && path[0] == '\0')
        return;

    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (out)
        print_report(out, node);
    if (!out || fclose(out) != 0)
        fputs("shmcoll: no memory for the report\n", stderr);
    else if (path[0] == '\0' || !append(path, text, length))
        fputs(text, stderr);
    free(text);
}
