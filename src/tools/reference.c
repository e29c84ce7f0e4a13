/* Prints one of the manual's tables in Markdown, for "make update-docs" and "make check". */
#include <stdlib.h>
#include <string.h>

#include "config/settings.h"

static void print_settings(void)
{
    fputs("| Variable | MPICH's variable, after `MPIR_CVAR_` | Values | Default | Meaning |\n"
          "|---|---|---|---|---|\n",
          stdout);
    for (shmcoll_setting setting = 0; setting < SHMCOLL_SETTING_COUNT; setting++) {
        const shmcoll_setting_info *row = shmcoll_setting_info_of(setting);
        char allowed[256] = "";
        char preset[64] = "";
        shmcoll_setting_append_allowed(allowed, sizeof allowed, row);
        shmcoll_setting_append_value(preset, sizeof preset, row, row->preset);

        printf("| `%s` |", row->name);
        if (row->mpich)
            printf(" `%s`", row->mpich);
        if (row->mpich_unit != 1) {
            char unit[32] = "";
            shmcoll_setting_append_value(unit, sizeof unit, row, row->mpich_unit);
            printf(" (in units of %s)", unit);
        }
        printf(" | %s | %s | %s |\n", allowed, preset[0] ? preset : "none", row->help);
    }
}

static void print_algorithms(void)
{
    puts("| Algorithm | Operations | How it works | When it is chosen |\n|---|---|---|---|");
    for (shmcoll_algorithm algorithm = 0; algorithm < SHMCOLL_ALGORITHM_COUNT; algorithm++) {
        const shmcoll_algorithm_info *row = &shmcoll_algorithms[algorithm];
        char served[512] = "";
        for (shmcoll_operation operation = 0; operation < SHMCOLL_OPERATION_COUNT; operation++)
            if (shmcoll_serves(algorithm, operation))
                shmcoll_text_append(served, sizeof served, "%s%s", served[0] ? ", " : "",
                                    shmcoll_operation_name(operation));
        printf("| `%s` | %s | %s | %s |\n", row->name, row->serves == UINT32_MAX ? "all" : served,
               row->how, row->when);
    }
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "settings") == 0)
        print_settings();
    else if (argc == 2 && strcmp(argv[1], "algorithms") == 0)
        print_algorithms();
    else
        return fputs("usage: reference settings|algorithms\n", stderr), EXIT_FAILURE;
    return fflush(stdout) != 0;
}
