/* shmcoll info: the installation, the machine and the settings that a job would get. */
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "config.h"
#include "config/tuning.h"
#include "kernel/reduce.h"
#include "tools/cli/cli.h"

#define LABEL "%-15s"

static int is_backend(const struct dirent *file)
{
    /* A build tree has the libraries in the same folder. */
    return fnmatch("*.so", file->d_name, 0) == 0 && fnmatch("lib*", file->d_name, 0) != 0;
}

static void print_files(void)
{
    const cli_home home = cli_home_find();
    printf(LABEL "%s%s\n", "Library:", home.preload,
           access(home.preload, R_OK) == 0 ? "" : " (missing)");

    struct dirent **files;
    const int count = scandir(home.backends, &files, is_backend, alphasort);
    printf(LABEL "%s", "Back ends:", count > 0 ? "" : "none ");
    for (int i = 0; i < count; i++)
        printf("%.*s ", (int) (strlen(files[i]->d_name) - strlen(".so")), files[i]->d_name);
    printf("(in %s)\n", home.backends);
}

static void print_cpu_path(void)
{
    const shmcoll_isa allowed = (shmcoll_isa) shmcoll_settings_current().value[SHMCOLL_SETTING_CPU];
    const shmcoll_kernels *used = shmcoll_kernels_select(allowed);
    const shmcoll_kernels *best = shmcoll_kernels_select(SHMCOLL_ISA_AUTO);
    printf(LABEL "%s", "CPU path:", used->name);
    if (used != best)
        printf(" (this CPU has %s)", best->name);
    putchar('\n');
}

static void print_room(void)
{
    struct statvfs mount;
    printf(LABEL, "/dev/shm:");
    if (statvfs("/dev/shm", &mount) != 0 || access("/dev/shm", W_OK) != 0)
        printf("not usable, so the MPI runs every collective (%s)\n", strerror(errno));
    else if (mount.f_blocks == 0)
        puts("no limit on its size");
    else
        printf("%ju MiB free of %ju MiB\n", (uintmax_t) mount.f_bavail * mount.f_frsize >> 20,
               (uintmax_t) mount.f_blocks * mount.f_frsize >> 20);
}

/* Each number or range of ranks once, in the file's order. */
static void print_tuned_ranks(const shmcoll_tuning_table *table)
{
    for (const shmcoll_tuning_table_row *row = table->row; row < table->row + table->count; row++) {
        const shmcoll_tuning_table_row *first = table->row;
        while (first->least_ranks != row->least_ranks || first->most_ranks != row->most_ranks)
            first++;
        if (first != row)
            continue;
        printf("%s%d", row == table->row ? ", for " : ", ", row->least_ranks);
        if (row->most_ranks != row->least_ranks)
            printf("-%d", row->most_ranks);
    }
    fputs(table->count ? " ranks" : "", stdout);
}

static void print_tuning(void)
{
    static shmcoll_tuning_table table;
    char path[PATH_MAX], why[SHMCOLL_TUNING_WHY_BYTES];
    shmcoll_setting_text(shmcoll_setting_info_of(SHMCOLL_SETTING_TUNING_FILE)->name, path,
                         sizeof path);
    printf(LABEL "%s (", "Tuning:", path[0] ? path : "none");
    if (!path[0]) {
        fputs("the built-in choices apply", stdout);
    } else if (shmcoll_tuning_read(path, &table, why) != SHMCOLL_TUNING_GOOD) {
        printf("not used: %s", why);
    } else {
        printf("%u rule%s", table.count, table.count == 1 ? "" : "s");
        print_tuned_ranks(&table);
    }
    puts(")");
}

static void print_settings(void)
{
    int width = 0;
    for (shmcoll_setting setting = 0; setting < SHMCOLL_SETTING_COUNT; setting++)
        width = MAX(width, (int) strlen(shmcoll_setting_info_of(setting)->name));
    printf("\n%-*s  %-14s  %s\n", width, "Setting", "Value", "From");
    for (shmcoll_setting setting = 0; setting < SHMCOLL_SETTING_COUNT; setting++) {
        const char *name = shmcoll_setting_info_of(setting)->name;
        char value[PATH_MAX], origin[SHMCOLL_ORIGIN_BYTES];
        shmcoll_setting_text(name, value, sizeof value);
        shmcoll_settings_origin(setting, origin, sizeof origin);
        printf("%-*s  %-14s  %s\n", width, name, value[0] ? value : "none", origin);
    }
}

static int info(int argc, char **argv)
{
    static const struct option options[] = {CLI_LAST_OPTIONS};
    cli_next_option(argc, argv, "", options);
    if (optind < argc)
        cli_misused("unexpected argument \"%s\"", argv[optind]);

    printf(LABEL "%s\n", "Version:", PACKAGE_VERSION);
    print_files();
    print_cpu_path();
    print_room();
    print_tuning();
    print_settings();
    return EXIT_SUCCESS;
}

const cli_command cli_info = {
    .name = "info",
    .arguments = "",
    .summary = "Show the settings, the back ends, the CPU path and the room in /dev/shm",
    .details = "Each setting has the value that a job started from this shell would get, and the\n"
               "variable or the line of a configuration file that gave it. \"man 7 shmcoll\" says\n"
               "what the settings mean.\n",
    .main = info};
