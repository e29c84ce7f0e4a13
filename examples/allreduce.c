/* Forked workers add up a series for pi, with no MPI.
 *
 *   cc allreduce.c $(pkg-config --cflags --libs shmcoll) -o allreduce && ./allreduce */
#include <shmcoll.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 4, TERMS = 1000000 };

static int work(const char *name, int rank)
{
    double part = 0, pi;
    for (int k = rank; k < TERMS; k += WORKERS)
        part += (k % 2 ? -4.0 : 4.0) / (2 * k + 1);

    const shmcoll_reduction sum = {.op = SHMCOLL_SUM, .type = SHMCOLL_DOUBLE};
    shmcoll_team *team;
    shmcoll_status status = shmcoll_team_join(name, rank, WORKERS, 30.0, &team);
    if (status == SHMCOLL_OK)
        status = shmcoll_allreduce(team, &part, &pi, 1, &sum, NULL);
    shmcoll_team_free(team);

    if (status == SHMCOLL_OK)
        printf("worker %d: pi is about %.5f\n", rank, pi);
    else
        fprintf(stderr, "worker %d: %s\n", rank,
                status < 0 ? shmcoll_last_error() : shmcoll_status_text(status));
    return status != SHMCOLL_OK;
}

int main(void)
{
    char name[32];
    snprintf(name, sizeof name, "pi-%ld", (long) getpid()); /* so that two runs never meet */

    for (int rank = 0; rank < WORKERS; rank++) {
        const pid_t child = fork();
        if (child == 0)
            return work(name, rank);
        if (child < 0)
            perror("fork"); /* the others reach their time limit */
    }
    int finished = 0;
    for (int status; wait(&status) > 0;)
        finished += status == 0;
    return finished != WORKERS;
}
