/* shmcoll tree: prints the tree of a bcast, as the engine builds it for a machine. */
#include <stdlib.h>

#include "tools/cli/cli.h"
#include "topo/peers.h"

typedef struct {
    cli_machine machine;
    shmcoll_links *links; /* by rank */
} tree;

static tree build(cli_machine machine)
{
    const shmcoll_settings settings = shmcoll_settings_current();
    shmcoll_links *links = cli_allocated(calloc((size_t) machine.size, sizeof *links));
    for (int32_t rank = 0; rank < machine.size; rank++)
        links[rank] = ((shmcoll_links *) cli_allocated(
            shmcoll_peers_down(&settings, machine.places, rank, machine.size)))[machine.root];
    return (tree){machine, links};
}

static int32_t parent_of(const tree *whole, int32_t rank)
{
    return whole->links[rank].parent.rank[0];
}

/* The name of the first kind of boundary between a rank and its parent, or NULL. */
static const char *boundary_above(const tree *whole, int32_t rank)
{
    const shmcoll_place *places = whole->machine.places;
    for (shmcoll_kind kind = 0; rank != whole->machine.root && kind < SHMCOLL_KINDS; kind++)
        if (shmcoll_place_object(places[rank], kind) !=
            shmcoll_place_object(places[parent_of(whole, rank)], kind))
            return cli_kind_name(kind);
    return NULL;
}

static bool is_child(const tree *whole, int32_t child, int32_t parent)
{
    return child != whole->machine.root && parent_of(whole, child) == parent;
}

/* In the text form, the other children of a rank share one line. */
static bool has_own_line(const tree *whole, int32_t rank)
{
    return whole->links[rank].children.count > 0 || boundary_above(whole, rank);
}

static void print_subtree(const tree *whole, int32_t rank, int depth)
{
    const char *boundary = boundary_above(whole, rank);
    printf("%*s%d%s\n", 2 * depth, "", (int) rank,
           boundary ? cli_format("  (another %s)", boundary) : "");

    int leaves = 0;
    for (int32_t child = 0; child < whole->machine.size; child++)
        if (is_child(whole, child, rank) && !has_own_line(whole, child))
            printf("%*s%d", leaves++ ? 1 : 2 * depth + 2, "", (int) child);
    if (leaves)
        putchar('\n');
    for (int32_t child = 0; child < whole->machine.size; child++)
        if (is_child(whole, child, rank) && has_own_line(whole, child))
            print_subtree(whole, child, depth + 1);
}

static void print_text(const tree *whole)
{
    printf("Bcast tree for %s\n", cli_machine_summary(&whole->machine));
    print_subtree(whole, whole->machine.root, 0);
}

static void print_dot(const tree *whole)
{
    printf("digraph bcast {\n    label=\"%s\";\n    %d [shape=doublecircle];\n",
           cli_machine_summary(&whole->machine), (int) whole->machine.root);
    for (int32_t rank = 0; rank < whole->machine.size; rank++) {
        const char *boundary = boundary_above(whole, rank);
        if (rank != whole->machine.root)
            printf("    %d -> %d%s;\n", (int) parent_of(whole, rank), (int) rank,
                   boundary ? cli_format(" [label=\"%s\", style=bold]", boundary) : "");
    }
    puts("}");
}

static void print_edges(const tree *whole)
{
    for (int32_t rank = 0; rank < whole->machine.size; rank++)
        if (rank != whole->machine.root)
            printf("%d %d\n", (int) rank, (int) parent_of(whole, rank));
}

static int show_tree(int argc, char **argv)
{
    static const struct option options[] = {{"ranks", required_argument, NULL, 'n'},
                                            {"root", required_argument, NULL, 'r'},
                                            {"format", required_argument, NULL, 'f'},
                                            CLI_LAST_OPTIONS};
    static void (*const printers[])(const tree *) = {print_text, print_dot, print_edges};
    const char *ranks = NULL, *root = NULL;
    int format = 0;
    for (int option; (option = cli_next_option(argc, argv, "n:", options)) != -1;) {
        if (option == 'f')
            format = cli_choice("--format", optarg, "text dot edges");
        else
            *(option == 'n' ? &ranks : &root) = optarg;
    }
    if (optind < argc)
        cli_misused("unexpected argument \"%s\"", argv[optind]);

    const tree whole = build(cli_machine_load(ranks, root));
    printers[format](&whole);
    return EXIT_SUCCESS;
}

const cli_command cli_tree = {
    .name = "tree",
    .arguments = "[--ranks N] [--root R] [--format text|dot|edges]",
    .summary = "Show the tree that a bcast goes down",
    .details = CLI_MACHINE_OPTIONS_HELP
    "      --format F   text, indented by depth; dot, for Graphviz; or edges, with one\n"
    "                   \"child parent\" pair on each line\n\n" CLI_MACHINE_HELP,
    .main = show_tree};
