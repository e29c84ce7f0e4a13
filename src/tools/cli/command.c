/* Options, messages and strings for all subcommands. */
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "config/settings.h"
#include "tools/cli/cli.h"

static const cli_command *current;

void cli_check_output(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return;
    fprintf(stderr, "shmcoll: cannot write the output: %s\n", strerror(errno));
    _exit(EXIT_FAILURE);
}

int cli_enter(const cli_command *command, int argc, char **argv)
{
    current = command;
    /* getopt_long starts its warnings with this. */
    argv[0] = cli_format("shmcoll %s", command->name);
    return command->main(argc, argv);
}

static _Noreturn void point_to_help(void)
{
    fprintf(stderr, "Try \"shmcoll %s%s--help\".\n", current ? current->name : "",
            current ? " " : "");
    exit(CLI_EXIT_USAGE);
}

/* On indented lines that each start with a newline. */
static const char *operation_list(void)
{
    enum { WRAP_AFTER = 60 };
    const char *list = "\n ";
    for (timed_op op = 0; op < TIMED_NONBLOCKING; op++)
        list = cli_format("%s%s %s", list, strlen(strrchr(list, '\n')) > WRAP_AFTER ? "\n " : "",
                          timed_name(op));
    return cli_format("%s\n  and their nonblocking forms, such as iallreduce", list);
}

int cli_next_option(int argc, char **argv, const char *letters, const struct option *options)
{
    const int option = getopt_long(argc, argv, cli_format("+h%s", letters), options, NULL);
    if (option == '?')
        point_to_help();
    if (option == 'h') {
        printf("usage: shmcoll %s%s%s\n\n%s.\n\n%s", current->name,
               current->arguments[0] ? " " : "", current->arguments, current->summary,
               current->details);
        if (current->takes_operations)
            printf("\nOperations:%s\n", operation_list());
        exit(EXIT_SUCCESS);
    }
    return option;
}

static int64_t parse(const shmcoll_setting_info *row, const char *text)
{
    const shmcoll_strview word = shmcoll_strview_trim(text);
    int64_t value = 0;
    if (word.length == 0 || !shmcoll_setting_parse(row, word, 1, &value)) {
        char allowed[128] = "";
        shmcoll_setting_append_allowed(allowed, sizeof allowed, row);
        cli_misused("%s: \"%s\" is not %s", row->name, text, allowed);
    }
    return value;
}

int64_t cli_number(const char *option, const char *text, int64_t least, int64_t most)
{
    return parse(&(shmcoll_setting_info){SHMCOLL_KIND_NUMBER, option, .least = least, .most = most},
                 text);
}

int64_t cli_size(const char *option, const char *text, int64_t least, int64_t most)
{
    return parse(&(shmcoll_setting_info){SHMCOLL_KIND_SIZE, option, .least = least, .most = most},
                 text);
}

int cli_choice(const char *option, const char *text, const char *choices)
{
    return (int) parse(&(shmcoll_setting_info){SHMCOLL_KIND_CHOICE, option, .choices = choices},
                       text);
}

timed_op cli_operation(const char *option, const char *text)
{
    for (timed_op op = 0; op < TIMED_COUNT; op++)
        if (strcasecmp(text, timed_name(op)) == 0)
            return op;
    cli_misused("%s: \"%s\" is not one of%s", option, text, operation_list());
}

__attribute__((format(printf, 1, 0))) static void complain(const char *format, va_list arguments)
{
    fprintf(stderr, "shmcoll%s%s: ", current ? " " : "", current ? current->name : "");
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void cli_misused(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    point_to_help();
}

void cli_die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void cli_erase_progress(void)
{
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

void cli_show_progress(const char *status, const char *summary)
{
    static const char *last = "";
    cli_erase_progress();
    if (isatty(STDERR_FILENO))
        fputs(status, stderr);
    else if (summary && strcmp(summary, last) != 0)
        fprintf(stderr, "%s\n", last = summary);
}

void *cli_allocated(void *memory)
{
    if (!memory)
        cli_die("out of memory");
    return memory;
}

char *cli_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return cli_allocated(length < 0 ? NULL : text);
}

void cli_words_add(cli_words *words, const char *word)
{
    words->word = cli_allocated(realloc(words->word, (words->count + 2) * sizeof *words->word));
    words->word[words->count++] = (char *) word; /* exec does not write to its arguments */
    words->word[words->count] = NULL;
}

bool cli_take_prefix(char **text, const char *prefix)
{
    const bool present = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += present ? strlen(prefix) : 0;
    return present;
}
