/* The results of shmcoll compare as a table with a verdict, and as a plot. */
#include <math.h>

#include "tools/cli/cli.h"

const char *const compare_side_names[COMPARE_SIDES] = {"without shmcoll", "with shmcoll"};

static const struct {
    const char *name;
    double resolution; /* in seconds: launching a job varies by this, and so does a first call */
} measures[COMPARE_MEASURES] = {{"whole job", 0.01}, {"in collectives", 0.001}};

static noise_spread spread_of(const compare_result *result, compare_measure measure,
                              compare_side side)
{
    return noise_spread_of(result->seconds[measure][side], result->runs);
}

static bool is_clear(const compare_result *result, compare_measure measure)
{
    return noise_is_exceeded(result->seconds[measure][COMPARE_WITHOUT],
                             result->seconds[measure][COMPARE_WITH], result->runs,
                             measures[measure].resolution);
}

/* In percent of the time without the library; negative for a gain. */
static double change(const compare_result *result, compare_measure measure)
{
    const double without = spread_of(result, measure, COMPARE_WITHOUT).median;
    return without > 0 ? 100 * (spread_of(result, measure, COMPARE_WITH).median / without - 1) : 0;
}

static const char *change_text(const compare_result *result, compare_measure measure)
{
    return cli_format("%+.1f%%%s", change(result, measure),
                      is_clear(result, measure) ? "" : ", within the noise");
}

static const char *verdict(const compare_result *result)
{
    const double percent = change(result, COMPARE_WHOLE);
    if (result->runs == 1)
        return "No difference can be told from the noise with one run on each side.";
    if (!is_clear(result, COMPARE_WHOLE))
        return "No difference: the change in the job's time is within the noise.";
    return cli_format("The job is %s with shmcoll: it takes %.1f%% %s time.",
                      percent < 0 ? "faster" : "slower", fabs(percent),
                      percent < 0 ? "less" : "more");
}

static void write_explanation(const compare_result *result, FILE *out)
{
    const double calls = result->shm_calls + result->host_calls;
    if (calls == 0) {
        fputs("Rank 0 called no collective that shmcoll serves.\n", out);
        return;
    }
    const double whole = spread_of(result, COMPARE_WHOLE, COMPARE_WITH).median;
    fprintf(
        out,
        "With shmcoll, collectives take %.1f%% of the job, of which %.1f points are waiting for "
        "late ranks.\n%.0f%% of rank 0's calls used shared memory; \"shmcoll run --report\" has "
        "the details.\n",
        100 * spread_of(result, COMPARE_COLLECTIVES, COMPARE_WITH).median / whole,
        100 * noise_spread_of(result->waiting, result->runs).median / whole,
        floor(100 * result->shm_calls / calls));
}

void compare_write_table(const compare_result *result, FILE *out)
{
    fprintf(out,
            "Seconds: the median of %d run%s on each side (least to most)\n\n%-16s%-30s%-30s%s\n",
            result->runs, result->runs == 1 ? "" : "s", "", compare_side_names[COMPARE_WITHOUT],
            compare_side_names[COMPARE_WITH], "change");
    for (compare_measure measure = 0; measure < COMPARE_MEASURES; measure++) {
        fprintf(out, "%-16s", measures[measure].name);
        for (compare_side side = 0; side < COMPARE_SIDES; side++) {
            const noise_spread spread = spread_of(result, measure, side);
            fprintf(out, "%-29s ",
                    cli_format("%.3f (%.3f to %.3f)", spread.median, spread.least, spread.most));
        }
        fprintf(out, "%s\n", change_text(result, measure));
    }
    fprintf(out, "\n%s\n", verdict(result));
    write_explanation(result, out);
    fflush(out);
}

/* ---- The plot: for each side a bar to its median, and a dot for each run ---- */

static void script_panel(const compare_result *result, compare_measure measure, FILE *script)
{
    double most = measures[measure].resolution;
    for (compare_side side = 0; side < COMPARE_SIDES; side++) {
        const noise_spread spread = spread_of(result, measure, side);
        most = MAX(most, spread.most);
        fprintf(script, "$median%d << END\n%d %g\nEND\n$runs%d << END\n", side, side, spread.median,
                side);
        for (int run = 0; run < result->runs; run++)
            fprintf(script, "%g %g\n", side - 0.2 + 0.4 * (run + 0.5) / result->runs,
                    result->seconds[measure][side][run]);
        fputs("END\n", script);
    }
    fprintf(script,
            "set title '%s: %s'\nset yrange [0:%g]\n"
            "plot $median0 with boxes linestyle 1, $runs0 with points linestyle 1, "
            "$median1 with boxes linestyle 2, $runs1 with points linestyle 2\n",
            measures[measure].name, change_text(result, measure), most * 1.1);
}

void compare_save_plot(const compare_result *result, const char *path)
{
    enum { WIDTH = 760, HEIGHT = 400, TITLE_LETTERS = 70 };
    const char *command = result->command[0];
    for (char **word = result->command + 1; *word && strlen(command) <= TITLE_LETTERS; word++)
        command = cli_format("%s %s", command, *word);

    FILE *script = cli_plot_begin(WIDTH, HEIGHT);
    fprintf(script,
            "set boxwidth 0.6\nset style fill transparent solid 0.25 noborder\n"
            "set xrange [-0.6:1.6]\nset xtics ('%s' 0, '%s' 1)\nset format y '%%g s'\n"
            "set multiplot layout 1,2 title '%.*s%s' font ',14'\n",
            compare_side_names[COMPARE_WITHOUT], compare_side_names[COMPARE_WITH], TITLE_LETTERS,
            cli_plot_text(command), strlen(command) > TITLE_LETTERS ? "..." : "");
    for (compare_measure measure = 0; measure < COMPARE_MEASURES; measure++)
        script_panel(result, measure, script);
    fputs("unset multiplot\n", script);
    cli_plot_save(script, path);
}
