/* Starts a program and reads its output. It uses fork, because posix_spawn cannot ask for a signal
 * at the parent's death, and ranks that spin must not outlive a command that was killed. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/cli/cli.h"

/* Returns only on failure. */
static void execute(char **command, int input, int output, bool errors_too)
{
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && dup2(input, STDIN_FILENO) >= 0 &&
        dup2(output, STDOUT_FILENO) >= 0 && (!errors_too || dup2(output, STDERR_FILENO) >= 0))
        execvp(command[0], command);
}

bool cli_child_start(cli_child *child, char **command, FILE *input, bool errors_too)
{
    /* `failure` carries errno back, and closes without a byte when exec succeeds. */
    int output[2], failure[2], error = 0;
    signal(SIGCHLD, SIG_DFL); /* if it was inherited as ignored, there would be no exit status */
    if (pipe2(output, O_CLOEXEC) != 0 || pipe2(failure, O_CLOEXEC) != 0)
        return false;
    *child = (cli_child){.name = command[0], .pid = fork()};
    if (child->pid < 0)
        return false;
    if (child->pid == 0) {
        execute(command, input ? fileno(input) : open("/dev/null", O_RDONLY | O_CLOEXEC), output[1],
                errors_too);
        error = errno;
        _exit(write(failure[1], &error, sizeof error) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    close(output[1]);
    close(failure[1]);
    const bool started = read(failure[0], &error, sizeof error) == 0;
    close(failure[0]);
    child->output = cli_allocated(fdopen(output[0], "r"));
    errno = error;
    return started;
}

char *cli_child_line(cli_child *child)
{
    if (getline(&child->line, &child->capacity, child->output) <= 0)
        return NULL;
    child->line[strcspn(child->line, "\r\n")] = '\0';
    return child->line;
}

const char *cli_child_wait(cli_child *child)
{
    int status;
    fclose(child->output);
    if (waitpid(child->pid, &status, 0) < 0)
        return cli_format("cannot wait for %s: %s", child->name, strerror(errno));
    if (WIFSIGNALED(status))
        return cli_format("%s was ended by a signal: %s", child->name, strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) != 0)
        return cli_format("%s failed with status %d", child->name, WEXITSTATUS(status));
    return NULL;
}

void cli_child_finish(cli_child *child)
{
    const char *failure = cli_child_wait(child);
    if (failure)
        cli_die("%s", failure);
}
