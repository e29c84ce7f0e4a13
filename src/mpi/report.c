/* Adds up the counts of a process's communicators, and writes the report. */
#include "mpi/report.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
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
    [SHMCOLL_MPI_PERSISTENT + SHMCOLL_##NAME] = #name "_init",                        \
    [SHMCOLL_MPI_UNSERVED_INIT + SHMCOLL_##NAME] = #name "_init",
#include "coll/ops.def" /* NOLINT(readability-duplicate-include) */
#define NAME_OF(Name, name) [SHMCOLL_MPI_UNSERVED_##Name] = #name,
    SHMCOLL_MPI_UNSERVED(NAME_OF)};

#define TEXTS(name, word, sentence, remedy) {word, sentence, remedy},
const shmcoll_mpi_reason_text shmcoll_mpi_reasons[] = {SHMCOLL_MPI_REASONS(TEXTS)};

enum { FORMAT_JSON = 1 }; /* among SHMCOLL_REPORT_FORMAT's choices */

/* ---- Counting ---- */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards `totals` */
static shmcoll_mpi_report totals;

void shmcoll_mpi_report_add(const shmcoll_mpi_counts *counts, const shmcoll_team *team)
{
    pthread_mutex_lock(&lock);
    for (int function = 0; counts && function < SHMCOLL_MPI_FUNCTION_COUNT; function++) {
        totals.shm[function] += counts->shm[function];
        totals.host[function][counts->reason[function]] += counts->host[function];
    }
    shmcoll_tally tally;
    for (size_t i = 0; i < SHMCOLL_MPI_MOST_TALLIES && shmcoll_team_tally(team, i, &tally); i++) {
        tally.calls += totals.tallies[i].calls;
        totals.tallies[i] = tally;
    }
    pthread_mutex_unlock(&lock);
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
    pthread_mutex_lock(&lock);
    totals.host[function][reason]++;
    pthread_mutex_unlock(&lock);
}

void shmcoll_mpi_report_set_times(const shmcoll_mpi_spread *times)
{
    pthread_mutex_lock(&lock);
    totals.times = times;
    pthread_mutex_unlock(&lock);
}

/* ---- Writing ---- */

/* False if out of memory. The program's locale might give numbers a decimal comma. */
static bool print_report(FILE *out, const shmcoll_node_state *node)
{
    int64_t format = 0, enabled = 1;
    shmcoll_setting_number("SHMCOLL_REPORT_FORMAT", &format);
    shmcoll_setting_number("SHMCOLL_ENABLE", &enabled);
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t) 0);
    if (!plain)
        return false;
    locale_t programs = uselocale(plain);
    pthread_mutex_lock(&lock);
    totals.node = *node;
    totals.enabled = enabled;
    if (format == FORMAT_JSON)
        shmcoll_mpi_report_print_json(out, &totals);
    else
        shmcoll_mpi_report_print_text(out, &totals);
    memset(&totals, 0, sizeof totals); /* a process may start MPI again with a new session */
    pthread_mutex_unlock(&lock);
    uselocale(programs);
    freelocale(plain);
    return true;
}

/* As Slurm, PBS, LSF, Flux, Cobalt and Grid Engine give it. */
static const char *job_id(void)
{
    static const char *const variables[] = {"SLURM_JOB_ID", "SLURM_JOBID", "PBS_JOBID",
                                            "LSB_JOBID",    "FLUX_JOB_ID", "COBALT_JOBID",
                                            "JOB_ID",       NULL};
    for (const char *const *variable = variables; *variable; variable++) {
        const char *id = getenv(*variable);
        if (id && id[0])
            return id;
    }
    return "nojob";
}

/* Replaces %j, %p and %%. A result that is cut short is still too long for open() to accept. */
static void expand(const char *pattern, char path[PATH_MAX + 1])
{
    char process[24], job[NAME_MAX];
    snprintf(process, sizeof process, "%ld", (long) getpid());
    snprintf(job, sizeof job, "%s", job_id());
    /* An id is part of a name, and leads to no other folder. */
    for (char *slash; (slash = strchr(job, '/'));)
        *slash = '_';

    path[0] = '\0';
    size_t used = 0;
    for (const char *at = pattern; *at && used < PATH_MAX; at++) {
        const char letter[] = {*at, '\0'}, *piece = letter;
        if (at[0] == '%' && at[1] && strchr("jp%", at[1])) {
            at++;
            piece = *at == 'j' ? job : *at == 'p' ? process : "%";
        }
        used += (size_t) snprintf(path + used, PATH_MAX + 1 - used, "%s", piece);
    }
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
    char pattern[PATH_MAX] = "", path[PATH_MAX + 1];
    shmcoll_setting_number("SHMCOLL_REPORT", &wanted);
    shmcoll_setting_text("SHMCOLL_REPORT_FILE", pattern, sizeof pattern);
    if (!wanted && pattern[0] == '\0')
        return;
    expand(pattern, path);

    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    const bool printed = out && print_report(out, node);
    if (!out || fclose(out) != 0 || !printed)
        fputs("shmcoll: no memory for the report\n", stderr);
    else if (path[0] == '\0' || strcmp(path, "-") == 0 || !append(path, text, length))
        fputs(text, stderr);
    free(text);
}
