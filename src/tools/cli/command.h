/* A subcommand is one file that defines a cli_command, and one row of the table in main.c. */
#ifndef SHMCOLL_TOOLS_CLI_COMMAND_H
#define SHMCOLL_TOOLS_CLI_COMMAND_H

#include <getopt.h>
#include <stdint.h>

enum { CLI_EXIT_USAGE = 2 };

typedef struct {
    const char *name;
    const char *arguments; /* for the usage line */
    const char *summary;   /* one line */
    const char *details;   /* the rest of --help */
    /* argv[0] is the subcommand's name. Returns the exit status. */
    int (*main)(int argc, char **argv);
} cli_command;

extern const cli_command cli_run, cli_info, cli_tree, cli_explain, cli_bench, cli_tune;

/* Runs a subcommand; from then on the messages below refer to it. */
int cli_enter(const cli_command *command, int argc, char **argv);

/* Every table of options ends with these rows. */
/* clang-format off */
#define CLI_LAST_OPTIONS {"help", no_argument, NULL, 'h'}, {NULL, 0, NULL, 0}
/* clang-format on */

/* getopt_long, which here stops at the first word that is no option. `letters` are the short
 * options. Exits on --help and on a mistake. */
int cli_next_option(int argc, char **argv, const char *letters, const struct option *options);

/* An option's value, written like a setting's. Both exit on a mistake. */
int64_t cli_number(const char *option, const char *text, int64_t least, int64_t most);
int64_t cli_size(const char *option, const char *text, int64_t least, int64_t most);

/* Both print a message and exit: with CLI_EXIT_USAGE, and with EXIT_FAILURE. */
_Noreturn void cli_misused(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void cli_die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Returns what an allocation gave, or exits if it failed. */
void *cli_allocated(void *memory) __attribute__((returns_nonnull));

/* A new string. The command is short-lived, so callers need not free it. */
char *cli_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* A command line under construction. All zero is an empty one; any other ends with NULL. */
typedef struct {
    char **word;
    int count;
} cli_words;

/* Does not copy the word. */
void cli_words_add(cli_words *words, const char *word);

#endif
