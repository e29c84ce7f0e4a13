/* Built against an installed engine, with nothing but the flags from pkg-config. */
#include <shmcoll.h>
#include <stdio.h>
#include <string.h>

static int exchange_alone(void *context, const void *mine, void *all, size_t bytes)
{
    (void) context;
    memcpy(all, mine, bytes);
    return 0;
}

int main(void)
{
    const shmcoll_host host = {.rank = 0, .size = 1, .exchange = exchange_alone};
    const shmcoll_reduction sum = {.op = SHMCOLL_SUM, .type = SHMCOLL_INT32};
    const int32_t in = 7;
    int32_t out = 0;
    shmcoll_team *team;

    shmcoll_status status = shmcoll_team_create(&host, &team);
    if (status == SHMCOLL_OK)
        status = shmcoll_allreduce(team, &in, &out, 1, &sum, NULL);
    shmcoll_team_free(team);
    printf("%s: %d\n", shmcoll_status_text(status), out);
    return status != SHMCOLL_OK || out != in;
}
