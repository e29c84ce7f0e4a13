#include "tools/cli/command.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "config/settings.h"

static const cli_command *current;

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

int cli_next_option(int argc, char **argv, const char *letters, const struct option *options)
{
    char all_letters[64];
    snprintf(all_letters, sizeof all_letters, "+h%s", letters);
    const int option = getopt_long(argc, argv, all_letters, options, NULL);
    if (option == '?')
        point_to_help();
    if (option == 'h') {
        printf("usage: shmcoll %s%s%s\n\n%s.\n\n%s", current->name,
               current->arguments[0] ? " " : "", current->arguments, current->summary,
               current->details);
        exit(EXIT_SUCCESS);
    }
    return option;
}

static int64_t parse(const shmcoll_setting_info *row, const char *text)
{
    const shmcoll_strview span = shmcoll_strview_trim(text);
    int64_t value = 0;
    if (span.length == 0 || !shmcoll_setting_parse(row, span, 1, &value)) {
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
