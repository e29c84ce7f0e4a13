#include "threads.h"

#include "mappings.h"
#include "processes.h"

enum { STACK_BYTES = 512 << 10, MOST_MAPPINGS = 32 };

/* Of the run that this process is for. */
static const team_plan *plan;
static pthread_barrier_t barrier;
static const void **offered; /* by rank, during an exchange */

void meet_all(member *self)
{
    (void) self;
    pthread_barrier_wait(&barrier);
}

static int exchange(void *context, const void *mine, void *all, size_t bytes)
{
    member *self = context;
    offered[self->rank] = mine;
    meet_all(self);
    for (int rank = 0; rank < self->size; rank++)
        memcpy((char *) all + (size_t) rank * bytes, offered[rank], bytes);
    meet_all(self);
    return 0;
}

void require_same(member *self, uint64_t value)
{
    offered[self->rank] = &value;
    meet_all(self);
    const uint64_t first = *(const uint64_t *) offered[0];
    if (value != first)
        FAIL_RANK("has %ju where rank 0 has %ju", (uintmax_t) value, (uintmax_t) first);
    meet_all(self);
}

/* The linker sends the engine's question here, so that its choices do not depend on the machine
 * that runs the tests. */
int32_t pretend_cpus_usable(void) __asm__("__wrap_shmcoll_cpus_usable");
int32_t pretend_cpus_usable(void)
{
    return plan && plan->roomy ? plan->ranks : 1;
}

static void apply_settings(const char *settings)
{
    char name[64] = "SHMCOLL_", value[32];
    const size_t prefix = strlen(name);
    for (int length; sscanf(settings, " %50[^=]=%31s%n", name + prefix, value, &length) == 2;
         settings += length)
        if (shmcoll_setting_set(name, value) != SHMCOLL_OK)
            FAIL_RANK("%s", shmcoll_last_error());
    REQUIRE(settings[strspn(settings, " ")] == '\0');
}

static void *be_member(void *argument)
{
    member *self = argument;
    char cpus[16];
    snprintf(cpus, sizeof cpus, "%d", self->cpu);
    self->host = (shmcoll_host){.rank = self->rank,
                                .size = self->size,
                                .cpus = plan->machine ? cpus : NULL,
                                .context = self,
                                .exchange = exchange};
    snprintf(self->run, sizeof self->run, "settings \"%s\", machine \"%s\"",
             plan->settings ? plan->settings : "", plan->machine ? plan->machine : "");
    this_member = self;
    if (plan->pool)
        REQUIRE(shmcoll_node_attach(&self->host) == SHMCOLL_OK &&
                shmcoll_pool_attach(&self->host) == SHMCOLL_OK);
    if (!plan->no_team)
        REQUIRE(shmcoll_team_create(&self->host, &self->team) == SHMCOLL_OK);
    plan->body(self);
    shmcoll_team_free(self->team);
    if (plan->pool)
        shmcoll_pool_leave(self->rank);
    return NULL;
}

static member *create_members(void)
{
    member *members = calloc((size_t) plan->ranks, sizeof *members);
    REQUIRE(members);
    uint32_t state = plan->shuffle;
    for (int rank = 0; rank < plan->ranks; rank++) {
        const int other = plan->shuffle ? (int) draw(&state, (uint32_t) rank + 1) : rank;
        members[rank] = (member){.plan = plan,
                                 .rank = rank,
                                 .size = plan->ranks,
                                 .cpu = members[other].cpu,
                                 .everyone = members};
        members[other].cpu = rank;
    }
    return members;
}

static void run_threads(test_rank *process)
{
    (void) process;
    const int ranks = plan->ranks;
    if (plan->machine)
        setenv("HWLOC_SYNTHETIC", plan->machine, 1);
    apply_settings("WAIT=yield");
    apply_settings(plan->settings ? plan->settings : "");
    share_mappings(ranks > MOST_MAPPINGS);

    member *members = create_members();
    pthread_t *threads = calloc((size_t) ranks, sizeof *threads);
    offered = calloc((size_t) ranks, sizeof *offered);
    REQUIRE(threads && offered && pthread_barrier_init(&barrier, NULL, (unsigned) ranks) == 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (int rank = 0; rank < ranks; rank++)
        REQUIRE(pthread_create(&threads[rank], &attributes, be_member, &members[rank]) == 0);
    for (int rank = 0; rank < ranks; rank++)
        pthread_join(threads[rank], NULL);

    const shmcoll_node_state node = shmcoll_node_query();
    REQUIRE(node.used_bytes == 0 && node.peak_bytes <= node.limit_bytes);
    REQUIRE(live_mappings() == node.node_wide + plan->pool);
    free(offered);
    free(threads);
    free(members);
    exit(0); /* not _exit, so that a leak checker gets its turn */
}

void run_team(const team_plan *to_run)
{
    plan = to_run;
    fflush(NULL);
    run_processes(1, run_threads);
    assert_string_equal(printed, "");
}

void run_planned_team(void **state)
{
    run_team(*state);
}
