/* Draws a plot as SVG, with gnuplot. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "tools/cli/cli.h"

/* gnuplot runs what stands between backquotes, so foreign text keeps only harmless characters. */
const char *cli_plot_text(const char *foreign)
{
    char *text = cli_format("%s", foreign);
    for (char *c = text; *c; c++)
        if (!isalnum((unsigned char) *c) && !strchr(".-+()/_=", *c))
            *c = ' ';
    return text;
}

FILE *cli_plot_begin(double width, double height)
{
    FILE *script = tmpfile();
    if (!script)
        cli_die("cannot make a temporary file for gnuplot: %s", strerror(errno));
    fprintf(
        script,
        "set encoding utf8\n"
        "set terminal svg size %g,%g font 'sans-serif,12' noenhanced background 'white'\n"
        "set style line 1 linecolor '#d55e00' linewidth 2 pointtype 5 pointsize 0.5\n"
        "set style line 2 linecolor '#0072b2' linewidth 2 pointtype 7 pointsize 0.6\n"
        "set border 1\nset tics nomirror scale 0\nset grid ytics linetype 1 linecolor 'gray90'\n"
        "unset key\n",
        width, height);
    return script;
}

void cli_plot_save(FILE *script, const char *path)
{
    if (fseek(script, 0, SEEK_SET) != 0 || ferror(script))
        cli_die("cannot write a temporary file for gnuplot: %s", strerror(errno));
    unsetenv("LD_PRELOAD"); /* that was for the job */
    cli_child gnuplot;
    if (!cli_child_start(&gnuplot, (char *[]){"gnuplot", "--default-settings", NULL}, script,
                         false))
        cli_die("no plot, because gnuplot cannot be run: %s (Debian: gnuplot-nox)",
                strerror(errno));

    /* All of it is read first, so that a failure leaves an older file as it was. */
    const ssize_t length = getdelim(&gnuplot.line, &gnuplot.capacity, '\0', gnuplot.output);
    cli_child_finish(&gnuplot);
    fclose(script);
    if (length <= 0)
        cli_die("gnuplot drew nothing");
    cli_save(path, gnuplot.line, (size_t) length);
    free(gnuplot.line);
}
