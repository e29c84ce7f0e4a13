/* Puts the rules that shmcoll tune found into a tuning file, and keeps the file's other lines. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "tools/cli/cli.h"

#define COLUMNS "%-21s %-7s %-8s %-8s %-15s"

static shmcoll_tuning_table table;

/* Fills `table`. False if there is nothing to keep. */
static bool read_old(const char *path)
{
    struct stat file;
    char why[SHMCOLL_TUNING_WHY_BYTES];
    if (!cli_is_replaced(path) || stat(path, &file) != 0 || file.st_size == 0)
        return false;
    if (shmcoll_tuning_read(path, &table, why) != SHMCOLL_TUNING_GOOD)
        cli_die("\"%s\" is not a good tuning file, so it is left alone: %s", path, why);
    return true;
}

void tune_check_file(const char *path)
{
    cli_check_writable(path);
    read_old(path);
}

static void write_rule(FILE *out, shmcoll_rule rule, int32_t least_ranks, int32_t most_ranks,
                       const char *comment)
{
    char from[16] = "", below[16] = "";
    shmcoll_tuning_table_append_size(from, sizeof from, rule.from);
    shmcoll_tuning_table_append_size(below, sizeof below, rule.below);
    fprintf(out, COLUMNS " # %s\n", shmcoll_operation_name(rule.operation),
            least_ranks == most_ranks ? cli_format("%d", least_ranks)
                                      : cli_format("%d-%d", least_ranks, most_ranks),
            from, below, shmcoll_algorithms[rule.algorithm].name, comment);
}

/* If the run timed the row's operation within its range of ranks, writes the row for the rest of
 * that range and returns true. */
static bool supersede(FILE *out, const tune_run *run, const shmcoll_tuning_table_row *row)
{
    const int32_t ranks = run->job.ranks;
    if (!run->job.chosen[row->rule.operation] || ranks < row->least_ranks ||
        ranks > row->most_ranks)
        return false;

    const char *comment = cli_format("was for %d-%d ranks", row->least_ranks, row->most_ranks);
    if (row->least_ranks < ranks)
        write_rule(out, row->rule, row->least_ranks, ranks - 1, comment);
    if (row->most_ranks > ranks)
        write_rule(out, row->rule, ranks + 1, row->most_ranks, comment);
    return true;
}

/* The table's rows are in the order of their lines. */
static void keep_old_lines(FILE *out, const tune_run *run, const char *path)
{
    static char text[SHMCOLL_TUNING_MOST_BYTES + 1];
    FILE *old = fopen(path, "r");
    if (!old || fread(text, 1, sizeof text - 1, old) == 0 || ferror(old))
        cli_die("cannot read \"%s\": %s", path, strerror(errno));
    fclose(old);

    const shmcoll_tuning_table_row *row = table.row, *end = table.row + table.count;
    char *rest = text;
    for (uint32_t line = 1; *rest; line++) {
        const size_t length = strcspn(rest, "\r\n");
        const bool is_rule = row < end && row->rule.line == line;
        if (!is_rule || !supersede(out, run, row))
            fprintf(out, "%.*s\n", (int) length, rest);
        row += is_rule;
        rest += length;
        cli_take_prefix(&rest, "\r");
        cli_take_prefix(&rest, "\n");
    }
}

static void write_heading(FILE *out)
{
    fprintf(out,
            "# A file for SHMCOLL_TUNING_FILE, from shmcoll tune. A rule names the algorithm for\n"
            "# calls of at least `from` bytes and fewer than `below`. Other calls keep the\n"
            "# built-in choice.\n"
            "version %d\n\n" COLUMNS " # speedup when timed\n",
            SHMCOLL_TUNING_VERSION, "# operation", "ranks", "from", "below", "algorithm");
}

void tune_update_file(const tune_run *run, const char *path)
{
    char *text, why[SHMCOLL_TUNING_WHY_BYTES];
    size_t length;
    FILE *draft = cli_allocated(open_memstream(&text, &length));
    if (read_old(path))
        keep_old_lines(draft, run, path);
    else
        write_heading(draft);
    for (int i = 0; i < run->win_count; i++)
        write_rule(draft, run->wins[i].rule, run->job.ranks, run->job.ranks,
                   cli_format("%.2f in %s mode", run->wins[i].speedup, run->job.mode));
    if (fclose(draft) != 0)
        cli_die("out of memory");

    if (!shmcoll_tuning_table_parse(&table, text, length, why)) {
        fputs(text, stderr);
        cli_die("the text above is not written to \"%s\", since no job could use it: %s", path,
                why);
    }
    cli_save(path, text, length);
    free(text);
}
