/* The results of shmcoll bench as a table, as CSV and as a plot. */
#include <inttypes.h>

#include "config/settings.h"
#include "tools/cli/cli.h"

enum { LEAST_NAME_WIDTH = 15, PANEL_COLUMNS = 4, MOST_SIZE_LABELS = 7 };

/* In pixels. A panel includes the gap to its right, its title and its axis of sizes. */
enum { HEADING_HEIGHT = 55, TIME_AXIS_WIDTH = 85, LEAST_WIDTH = 600 };
enum { PANEL_WIDTH = 290, BARRIER_WIDTH = 80, GAP = 20 };
enum { PANEL_HEIGHT = 320, TITLE_HEIGHT = 35, SIZE_AXIS_HEIGHT = 60 };

static const bench_point *end_of(const bench_run *run)
{
    return run->points + run->point_count;
}

static double speedup(const bench_point *point)
{
    return point->median.host_ns / point->median.shmcoll_ns;
}

static const char *size_text(int64_t bytes)
{
    char text[32] = "";
    shmcoll_setting_append_value(text, sizeof text,
                                 &(shmcoll_setting_info){.kind = SHMCOLL_KIND_SIZE}, bytes);
    return cli_format("%s", text);
}

static const char *meaning(const bench_run *run)
{
    const timed_mode mode = timed_mode_find(run->job.mode);
    return cli_format("%s%s",
                      mode == TIMED_SINGLE   ? "latency of one call"
                      : mode == TIMED_STREAM ? "mean time of back-to-back calls"
                                             : "mean time to write, call and read",
                      run->alloc_mem ? ", with MPI_Alloc_mem" : "");
}

static bool starts_operation(const bench_run *run, const bench_point *point)
{
    return point == run->points || point[-1].op != point->op;
}

void bench_write_table(const bench_run *run, FILE *out)
{
    fprintf(out, "%s, %d ranks: %s, median of %d round%s\n\n", run->job.mpi, run->job.ranks,
            meaning(run), run->job.rounds, run->job.rounds == 1 ? "" : "s");
    int width = LEAST_NAME_WIDTH;
    for (const bench_point *point = run->points; point < end_of(run); point++)
        width = MAX(width, (int) strlen(timed_name(point->op)));
    fprintf(out, "%-*s %7s %12s %12s %9s\n", width, "operation", "bytes", "host, ns", "shmcoll, ns",
            "speedup");
    for (const bench_point *point = run->points; point < end_of(run); point++) {
        fprintf(out, "%-*s %7s %12.0f %12.0f %8.2fx%s\n", width, timed_name(point->op),
                size_text(point->bytes), point->median.host_ns, point->median.shmcoll_ns,
                speedup(point), run->left_to_host[point->op] ? " *" : "");
    }
    for (const bench_point *point = run->points; point < end_of(run); point++) {
        const char *why = run->left_to_host[point->op];
        if (why && starts_operation(run, point))
            fprintf(out, "* The host ran %s on both sides: %s\n", timed_name(point->op), why);
    }
}

void bench_write_csv(const bench_run *run, FILE *out)
{
    fputs("operation,bytes,ranks,mode,host_ns,shmcoll_ns,speedup,hop_ns,path\n", out);
    for (const bench_point *point = run->points; point < end_of(run); point++) {
        fprintf(out, "%s,%" PRId64 ",%d,%s,%.1f,%.1f,%.3f,%.1f,%s\n", timed_name(point->op),
                point->bytes, run->job.ranks, run->job.mode, point->median.host_ns,
                point->median.shmcoll_ns, speedup(point), point->median.hop_ns,
                run->left_to_host[point->op] ? "host" : "shm");
    }
}

/* ---- The plot ---- */

static void script_size_axis(const bench_point *points, int count, FILE *script)
{
    fprintf(script,
            "set logscale x 2\nset xlabel 'bytes per rank'\nset xrange [%g:%g]\nset xtics (",
            (double) points[0].bytes / 2, (double) points[count - 1].bytes * 2);
    const int stride = (count + MOST_SIZE_LABELS - 1) / MOST_SIZE_LABELS;
    for (int i = 0; i < count; i += stride) {
        const char *size = size_text(points[i].bytes);
        fprintf(script, "%s'%.*s' %" PRId64, i ? ", " : "", (int) strcspn(size, "i"), size,
                points[i].bytes);
    }
    fputs(")\n", script);
}

/* Columns: bytes, the host's and shmcoll's microseconds, speedup. */
static void script_panel(const bench_run *run, const bench_point *points, int count, FILE *script)
{
    fputs("$points << END\n", script);
    for (const bench_point *point = points; point < points + count; point++)
        fprintf(script, "%" PRId64 " %g %g %g\n", point->bytes, point->median.host_ns / 1000,
                point->median.shmcoll_ns / 1000, speedup(point));
    fprintf(script, "END\nset title '%s%s' offset 0,-0.8\n", timed_name(points->op),
            run->left_to_host[points->op] ? " (left to the host)" : "");
    if (points->bytes == 0)
        fputs("unset logscale x\nset xlabel ' '\nset xrange [-1:1]\nset xtics (' ' 0)\n", script);
    else
        script_size_axis(points, count, script);
    fputs("plot $points using 1:2 with linespoints linestyle 1, "
          "$points using 1:3 with linespoints linestyle 2, "
          "$points using 1:($2 < $3 ? $2 : $3):(sprintf('%.1f×', $4)) with labels "
          "offset 0.6,-0.9 font ',10' textcolor linestyle 2\n",
          script);
}

/* All panels share one time axis. */
static void script_time_axis(const bench_run *run, FILE *script)
{
    double least = run->points->median.host_ns, most = least;
    for (const bench_point *point = run->points; point < end_of(run); point++) {
        least = MIN(least, MIN(point->median.host_ns, point->median.shmcoll_ns));
        most = MAX(most, MAX(point->median.host_ns, point->median.shmcoll_ns));
    }
    fprintf(script, "set logscale y\nset yrange [%g:%g]\n", least / 1000 / 4, most / 1000 * 2);
}

static void script_heading(const bench_run *run, double height, FILE *script)
{
    fprintf(script,
            "set multiplot\n"
            "set label 1 '%d ranks: %s (lower is better)' at screen 0.5,%g center font ',14'\n"
            "set label 2 '■ %s alone' at screen 0.46,%g right textcolor linestyle 1\n"
            "set label 3 '● with shmcoll, and its speedup' at screen 0.48,%g "
            "textcolor linestyle 2\n",
            run->job.ranks, meaning(run), 1 - 18 / height, cli_plot_text(run->job.mpi),
            1 - 42 / height, 1 - 42 / height);
}

static int panel_width(const bench_point *first)
{
    return first->bytes == 0 ? BARRIER_WIDTH : PANEL_WIDTH;
}

void bench_save_plot(const bench_run *run, const char *path)
{
    /* Where each panel's points start, and where the last one's end. */
    const bench_point *first[TIMED_COUNT + 1];
    int panels = 0;
    for (const bench_point *point = run->points; point < end_of(run); point++) {
        if (starts_operation(run, point))
            first[panels++] = point;
    }
    first[panels] = end_of(run);

    /* A barrier's panel is narrow. With several rows, leave room for a row that has none. */
    int needed = TIME_AXIS_WIDTH;
    for (int panel = 0; panel < panels && panel < PANEL_COLUMNS; panel++)
        needed += panels > PANEL_COLUMNS ? PANEL_WIDTH : panel_width(first[panel]);
    const int rows = (panels + PANEL_COLUMNS - 1) / PANEL_COLUMNS;
    const double width = MAX(needed, (int) LEAST_WIDTH);
    const double height = rows * PANEL_HEIGHT + HEADING_HEIGHT;
    FILE *script = cli_plot_begin(width, height);
    script_heading(run, height, script);
    script_time_axis(run, script);

    double left = 0;
    for (int panel = 0; panel < panels; panel++) {
        const bool starts_row = panel % PANEL_COLUMNS == 0;
        const int bottom = (rows - 1 - panel / PANEL_COLUMNS) * PANEL_HEIGHT;
        if (starts_row)
            left = (width - needed) / 2 + TIME_AXIS_WIDTH;
        const double right = left + panel_width(first[panel]);
        fprintf(script,
                "set lmargin at screen %g\nset rmargin at screen %g\n"
                "set bmargin at screen %g\nset tmargin at screen %g\nset format y '%s'\n",
                left / width, (right - GAP) / width, (bottom + SIZE_AXIS_HEIGHT) / height,
                (bottom + PANEL_HEIGHT - TITLE_HEIGHT) / height, starts_row ? "%.10g µs" : "");
        script_panel(run, first[panel], (int) (first[panel + 1] - first[panel]), script);
        fputs("unset label\n", script);
        left = right;
    }
    fputs("unset multiplot\n", script);
    cli_plot_save(script, path);
}
