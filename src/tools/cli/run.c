/* shmcoll run: gets the library and its settings into every rank of a job. MPICH's launchers and
 * Slurm give the whole environment to ranks on other nodes. Open MPI's passes only the variables
 * that it is told to, by -x or by a list in one of its parameters. */
#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "config/settings.h"
#include "tools/cli/cli.h"
#include "util/error.h"

#define HEAP_NAME "libshmcoll-heap.so"
#define OPEN_MPI_LIST "OMPI_MCA_mca_base_env_list"
#define PMIX_LIST "PMIX_MCA_pmdl_ompi_include_envars"

static const char *variable_or(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && value[0] ? value : otherwise;
}

/* The library goes before the user's, since a profiler among those would call the MPI directly.
 * Only AddressSanitizer insists on being first. */
static void preload(const char *library)
{
    if (access(library, R_OK) != 0)
        cli_die("cannot preload %s: %s (was shmcoll built with an MPI?)", library, strerror(errno));
    if (strpbrk(library, " :"))
        cli_die("LD_PRELOAD cannot hold a path with a space or a colon: %s", library);

    const char *before = "", *after = "";
    char *others = cli_format("%s", variable_or("LD_PRELOAD", ""));
    for (const char *other = strtok(others, " :"); other; other = strtok(NULL, " :")) {
        const char *name = basename(cli_format("%s", other));
        if (shmcoll_starts_with(name, "libasan.") || shmcoll_starts_with(name, "libclang_rt.asan"))
            before = cli_format("%s%s:", before, other);
        else if (strcmp(name, CLI_PRELOAD_NAME) != 0 && strcmp(name, HEAP_NAME) != 0)
            after = cli_format("%s:%s", after, other);
    }
    /* The ranks will complain of any bad setting, so this process does not. */
    shmcoll_warning *warnings;
    const bool heap = shmcoll_settings_offer(&warnings).value[SHMCOLL_SETTING_HEAP];
    for (shmcoll_warning *warning = warnings; warning; warning = warning->next)
        warning->muted = true;
    shmcoll_warnings_flush(warnings);
    if (heap)
        library = cli_format("%s:%s/" HEAP_NAME, library, dirname(cli_format("%s", library)));
    setenv("LD_PRELOAD", cli_format("%s%s%s", before, library, after), 1);
}

/* LD_PRELOAD, and the settings under their own names and under MPICH's. */
static cli_words variables_to_pass(void)
{
    cli_words names = {0};
    cli_words_add(&names, "LD_PRELOAD");
    for (char **entry = environ; *entry; entry++) {
        char *name = cli_format("%.*s", (int) strcspn(*entry, "="), *entry);
        bool ours = shmcoll_starts_with(name, SHMCOLL_ENV_PREFIX) ||
                    fnmatch("MPI*_" SHMCOLL_ENV_PREFIX "*", name, 0) == 0;
        for (shmcoll_setting setting = 0; setting < SHMCOLL_SETTING_COUNT; setting++) {
            const char *mpich = shmcoll_setting_info_of(setting)->mpich;
            ours |= mpich && fnmatch(cli_format("MPI*_%s", mpich), name, 0) == 0;
        }
        if (ours)
            cli_words_add(&names, name);
    }
    return names;
}

static void extend_list(const char *variable, const char *preset, const char *separator,
                        const cli_words *names)
{
    const char *list = variable_or(variable, preset);
    for (int i = 0; i < names->count; i++)
        list = cli_format("%s%s%s", list, separator, names->word[i]);
    setenv(variable, list, 1);
}

/* The file that execvp would run, with links followed; NULL if there is none. */
static char *find_program(const char *name)
{
    if (strchr(name, '/'))
        return realpath(name, NULL);
    char *folders = cli_format("%s", variable_or("PATH", "/bin:/usr/bin"));
    for (const char *folder; (folder = strsep(&folders, ":"));) {
        const char *path = cli_format("%s/%s", folder[0] ? folder : ".", name);
        if (access(path, X_OK) == 0)
            return realpath(path, NULL);
    }
    return NULL;
}

/* The ompi_info that belongs to a launcher, or NULL if that is not Open MPI's. Every MPI has an
 * mpiexec, but it is a link to a file with a name of its own. */
static char *ompi_info_beside(const char *launcher)
{
    char *path = find_program(launcher);
    if (!path)
        return NULL;
    const char *name = strrchr(path, '/') + 1;
    const bool certain = strcmp(name, "orterun") == 0;
    if (!certain && strcmp(name, "mpirun") != 0 && strcmp(name, "mpirun.openmpi") != 0)
        return NULL;
    char *info = cli_format("%s/ompi_info", dirname(path));
    return certain || access(info, F_OK) == 0 ? info : NULL;
}

/* Open MPI's parameter files may set its list too. Copies that, and its delimiter, into the
 * environment, which overrides the files. */
static void adopt_list_from_files(char *ompi_info)
{
    static const char start[] = "mca:mca:base:param:", middle[] = ":value:";
    char *command[] = {ompi_info, "--param", "mca", "base", "--level", "9", "--parsable", NULL};
    cli_child child;
    if (!cli_child_start(&child, command, NULL, false))
        return;
    for (char *line; (line = cli_child_line(&child));) {
        char *value = strstr(line, middle);
        if (!shmcoll_starts_with(line, start) || !value)
            continue;
        *value = '\0';
        value += strlen(middle);
        /* A value with a colon comes in quotes. */
        if (value[0] == '"' && strchr(value, ':')) {
            value[strlen(value) - 1] = '\0';
            value++;
        }
        const char *variable = cli_format("OMPI_MCA_%s", line + strlen(start));
        if (value[0] && (strcmp(variable, OPEN_MPI_LIST) == 0 ||
                         strcmp(variable, OPEN_MPI_LIST "_delimiter") == 0))
            setenv(variable, value, 1);
    }
    /* A failure is ignored: the launcher will report a broken Open MPI better. */
    fclose(child.output);
    waitpid(child.pid, NULL, 0);
}

static bool has_word(char **command, const char *pattern)
{
    while (*command && fnmatch(pattern, *command, 0) != 0)
        command++;
    return *command != NULL;
}

/* Adds -x for each variable to each program of the job: the first, and those after a colon. */
static char **with_exports(char **command, const cli_words *names)
{
    cli_words line = {0};
    for (char **word = command; *word; word++) {
        cli_words_add(&line, *word);
        if (word != command && strcmp(*word, ":") != 0)
            continue;
        for (int i = 0; i < names->count; i++) {
            if (has_word(command, cli_format("%s=*", names->word[i])))
                continue;
            cli_words_add(&line, "-x");
            cli_words_add(&line, names->word[i]);
        }
    }
    return line.word;
}

char **cli_preload(char **command)
{
    const char *library = cli_home_find().preload;
    preload(library);
    if (has_word(command, "LD_PRELOAD=*") &&
        !has_word(command, "LD_PRELOAD=*" CLI_PRELOAD_NAME "*"))
        shmcoll_warn("the command sets LD_PRELOAD itself, which drops %s; "
                     "set it before \"shmcoll\" to keep both",
                     library);

    /* Open MPI 5 reads this list, so it works even when the launcher is inside a script. */
    const cli_words names = variables_to_pass();
    extend_list(PMIX_LIST, "OMPI_*,OPAL_*", ",", &names);

    /* Open MPI refuses -x together with its list. */
    char *ompi_info = ompi_info_beside(command[0]);
    if (ompi_info && !variable_or(OPEN_MPI_LIST, NULL))
        adopt_list_from_files(ompi_info);
    if (variable_or(OPEN_MPI_LIST, NULL))
        extend_list(OPEN_MPI_LIST, "", variable_or(OPEN_MPI_LIST "_delimiter", ";"), &names);
    else if (ompi_info && !has_word(command, "mca_base_env_list"))
        return with_exports(command, &names);
    return command;
}

/* As in a shell. */
enum { EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127 };

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"report", no_argument, NULL, 'r'}, {"heap", no_argument, NULL, 'H'}, CLI_LAST_OPTIONS};
    for (int option; (option = cli_next_option(argc, argv, "", options)) != -1;)
        setenv(option == 'r' ? "SHMCOLL_REPORT" : "SHMCOLL_HEAP", "1", 1);
    if (optind == argc)
        cli_misused("there is no command to run");

    /* The command becomes this process, so signals and the exit status need no passing on. */
    char **command = cli_preload(argv + optind);
    execvp(command[0], command);
    const int error = errno;
    shmcoll_warn("cannot run \"%s\": %s", command[0], strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

const cli_command cli_run = {
    .name = "run",
    .arguments = "[--report] [--heap] COMMAND [ARGUMENT]...",
    .summary = "Run a command with the library preloaded into its MPI processes",
    .details = "  --report  at the end, print which calls used shared memory and why others did "
               "not\n"
               "  --heap    put the program's large allocations where its peers can reach them\n\n"
               "COMMAND is usually a launcher, as in: shmcoll run mpiexec -n 8 ./app\n"
               "The exit status is COMMAND's; 127 if it is not found, 126 if it cannot be run.\n",
    .main = run};
