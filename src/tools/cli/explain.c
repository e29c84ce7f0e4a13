/* shmcoll explain: names the algorithm for a call and counts its cost in a simulation. This is a
 * program of its own, linked with an engine that reports to tools/sim/meter.c. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "tools/cli/cli.h"
#include "tools/sim/simulation.h"

#define LABEL "%-15s"
#define COUNT "  %-34s%14" PRIu64 "\n"

enum { MOST_BYTES = 1 << 30 };

/* Over all ranks. Counting takes time in proportion, and this much takes some seconds. */
#define MOST_BYTES_MOVED (UINT64_C(128) << 30)

/* ---- The choice of algorithm ---- */

static shmcoll_algorithm choice_at(shmcoll_call call, size_t bytes)
{
    call.bytes = bytes;
    return shmcoll_select(&call);
}

/* The last length of the range from `bytes` on that has one algorithm. */
static size_t end_of_range(const shmcoll_call *call, size_t bytes)
{
    shmcoll_algorithm algorithm = choice_at(*call, bytes);
    size_t other = bytes;
    while (other < MOST_BYTES && choice_at(*call, other) == algorithm) {
        bytes = other;
        other += other / 64 + 1;
    }
    if (other >= MOST_BYTES)
        return MOST_BYTES;
    while (other - bytes > 1) {
        const size_t middle = bytes + (other - bytes) / 2;
        *(choice_at(*call, middle) == algorithm ? &bytes : &other) = middle;
    }
    return bytes;
}

/* Lists the built-in choices by length, as the engine's own selection gives them. */
static void print_ranges(const shmcoll_call *call)
{
    for (size_t first = 0, last = 0; last < MOST_BYTES; first = last + 1) {
        last = end_of_range(call, first);
        printf(LABEL "  %-16s", "", shmcoll_algorithms[choice_at(*call, first)].name);
        if (last < MOST_BYTES)
            printf("%zu to %zu bytes\n", first, last);
        else
            printf("from %zu bytes\n", first);
    }
}

static void print_setting_as_reason(shmcoll_setting setting)
{
    char origin[SHMCOLL_ORIGIN_BYTES];
    shmcoll_settings_origin(setting, origin, sizeof origin);
    printf(LABEL "it is chosen by %s\n", "Why:", origin);
}

static void print_choice(const shmcoll_call *call)
{
    printf(LABEL "%s\n", "Algorithm:", shmcoll_algorithms[call->algorithm].name);
    if (call->algorithm == call->team->selection[call->args.operation].forced) {
        const bool folds =
            call->info->combines && call->team->config.settings.value[SHMCOLL_SETTING_REPRODUCIBLE];
        print_setting_as_reason(folds ? SHMCOLL_SETTING_REPRODUCIBLE
                                      : (shmcoll_setting) call->args.operation);
        return;
    }
    const shmcoll_rule *rule = shmcoll_select_rule(call);
    if (rule) {
        char path[PATH_MAX];
        shmcoll_setting_text("SHMCOLL_TUNING_FILE", path, sizeof path);
        printf(LABEL "it is chosen by line %u of the tuning file %s\n",
               "Why:", (unsigned) rule->line, path);
        return;
    }
    printf(LABEL "the built-in choice for this length and %s\n",
           "Why:", call->team->config.crowded ? "ranks that share cores" : "number of ranks");
    if (call->args.operation != SHMCOLL_BARRIER)
        print_ranges(call);
    if (!call->team->config.crowded && shmcoll_direct_may_win(call))
        printf(LABEL
               "direct takes its place where that is timed faster; choose it to see its counts\n",
               "");
}

/* ---- The cost ---- */

static void print_counts(const shmcoll_simulation *simulation, const shmcoll_counts *counts)
{
    const shmcoll_call *call = &simulation->calls[0];
    const size_t chunk = MIN(call->bytes, call->chunking.chunk_bytes);
    if (chunk)
        printf(LABEL "%zu of up to %zu bytes\n", "Chunks:", (call->bytes - 1) / chunk + 1, chunk);
    printf(LABEL "%" PRIu64 " KiB of the limit of %" PRIu64 " KiB\n",
           "Shared memory:", shmcoll_simulation_shm_bytes(simulation) / 1024,
           shmcoll_node_query().limit_bytes / 1024);

    puts("\nCritical path");
    printf(COUNT, "waits", counts->path.waits);
    printf(COUNT, "peers polled", counts->path.polls);
    printf(COUNT, "cache-line transfers", counts->path.lines);
    puts("Busiest rank");
    printf(COUNT, "bytes read from other ranks", counts->most_read);
    printf(COUNT, "bytes read by other ranks", counts->most_served);
    puts("Across boundaries");
    for (shmcoll_kind kind = SHMCOLL_KINDS; kind-- > 0;) {
        const char *name = cli_kind_name(kind);
        printf(COUNT, cli_format("bytes between %ss", name), counts->crossing[kind].bytes);
        printf(COUNT, cli_format("cache lines between %ss", name), counts->crossing[kind].lines);
    }
    puts("\nThese are counts from running the algorithm, not times.");
}

static void report(const cli_machine *machine, shmcoll_operation operation, size_t bytes)
{
    const shmcoll_operation_info *shape = &shmcoll_operations[operation];
    const shmcoll_settings settings = shmcoll_settings_current();
    printf(LABEL "%s%s%s\n", "Call:", shape->name,
           operation != SHMCOLL_BARRIER ? cli_format(" of %zu bytes", bytes) : "",
           shape->rooted ? cli_format(", root %d", (int) machine->root) : "");
    printf(LABEL "%s\n", "Team:", cli_machine_summary(machine));
    if (settings.value[operation] == SHMCOLL_CHOICE_HOST) {
        printf(LABEL "host\n", "Algorithm:");
        print_setting_as_reason((shmcoll_setting) operation);
        return;
    }

    shmcoll_simulation simulation;
    shmcoll_counts counts;
    shmcoll_status status = shmcoll_simulation_open(&simulation, machine->topology, machine->size);
    if (status == SHMCOLL_OK)
        status = shmcoll_simulate(&simulation, operation, bytes, machine->root, &counts);
    if (status < 0)
        cli_die("%s", shmcoll_last_error());
    if (status != SHMCOLL_OK) {
        printf(LABEL "host\n" LABEL "%s\n", "Algorithm:", "Why:", shmcoll_status_text(status));
    } else {
        print_choice(&simulation.calls[0]);
        print_counts(&simulation, &counts);
    }
    shmcoll_simulation_close(&simulation);
}

/* ---- The command line ---- */

static size_t bytes_for(shmcoll_operation operation, const char *text, int32_t size)
{
    const shmcoll_operation_info *shape = &shmcoll_operations[operation];
    if (!text && operation != SHMCOLL_BARRIER)
        cli_misused("%s needs a number of bytes", shape->name);

    const bool all_to_all = !shape->rooted && shape->lengths != SHMCOLL_NEIGHBORS &&
                            (shape->in.per_rank || shape->out.per_rank);
    const uint64_t most = MOST_BYTES_MOVED / (uint64_t) size / (uint64_t) (all_to_all ? size : 1);
    const int64_t bytes =
        text ? cli_size("BYTES", text, 0, most < MOST_BYTES ? (int64_t) most : MOST_BYTES) : 0;
    return operation == SHMCOLL_BARRIER ? 0 : (size_t) bytes;
}

static int explain(int argc, char **argv)
{
    static const struct option options[] = {{"ranks", required_argument, NULL, 'n'},
                                            {"root", required_argument, NULL, 'r'},
                                            CLI_LAST_OPTIONS};
    const char *ranks = NULL, *root = NULL, *words[2] = {NULL};
    for (int count = 0; optind < argc;) {
        const int option = cli_next_option(argc, argv, "n:", options);
        if (option != -1)
            *(option == 'n' ? &ranks : &root) = optarg;
        else if (optind < argc && count == 2)
            cli_misused("unexpected argument \"%s\"", argv[optind]);
        else if (optind < argc)
            words[count++] = argv[optind++];
    }
    if (!words[0])
        cli_misused("no operation is given");

    const shmcoll_operation operation = timed_operation(cli_operation("OPERATION", words[0]));
    const cli_machine machine = cli_machine_load(ranks, root);
    report(&machine, operation, bytes_for(operation, words[1], machine.size));
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    static const cli_command command = {
        .name = "explain",
        .arguments = "OPERATION BYTES [--ranks N] [--root R]",
        .summary = CLI_EXPLAIN_SUMMARY,
        .details =
            "  OPERATION        such as bcast, allreduce or alltoall\n"
            "  BYTES            of one rank's block, such as 8 or 1M; barrier needs none\n" //
        CLI_MACHINE_OPTIONS_HELP "\n" CLI_MACHINE_HELP
            "The counts come from running the algorithm itself, with all ranks in one "
            "thread.\n",
        .takes_operations = true,
        .main = explain};
    atexit(cli_check_output);
    return cli_enter(&command, argc, argv);
}
