#include "tools/cli/home.h"

#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/cli/command.h"

/* The configured folder stands in when the relative one is missing, as when bindir is a link. */
static const char *installed(const char *bindir, const char *relative, const char *configured,
                             const char *landmark)
{
    const char *folder = realpath(cli_format("%s/%s", bindir, relative), NULL);
    return folder && access(cli_format("%s/%s", folder, landmark), F_OK) == 0 ? folder : configured;
}

cli_home cli_home_find(void)
{
    char *self = realpath("/proc/self/exe", NULL);
    const char *bindir = self ? dirname(self) : CLI_BINDIR;

    /* Until they are installed, libtool keeps all libraries side by side in .libs. */
    const char *uninstalled = cli_format("%s/.libs/" CLI_PRELOAD_NAME, bindir);
    if (access(uninstalled, F_OK) == 0)
        return (cli_home){uninstalled, cli_format("%s/.libs", bindir),
                          cli_format("%s/src/tools/cli", bindir)};

    const char *lib = installed(bindir, CLI_LIBDIR_FROM_BINDIR, CLI_LIBDIR, CLI_PRELOAD_NAME);
    return (cli_home){
        cli_format("%s/" CLI_PRELOAD_NAME, lib), cli_format("%s/shmcoll", lib),
        installed(bindir, CLI_PKGLIBEXECDIR_FROM_BINDIR, CLI_PKGLIBEXECDIR, "bench-" CLI_MPI_ABI)};
}
