/* Prints the table that doc/settings.md must contain. */
#include "base/rows.h"

int main(void)
{
    shmcoll_rows_write_reference(stdout);
    return fflush(stdout) != 0;
}
