#include "graphs.h"

#include "team/team.h"

enum { MOST_COPIES = 3, USUAL_DEGREE = 4 };

static uint32_t dice_for(const member *self, int from, int to)
{
    return scramble(scramble(test_seed() + (uint32_t) self->size) + (uint32_t) (from << 16 | to));
}

/* Rank 0 sends to all, so that its messages are in every batch. */
static int count_copies(const member *self, int from, int to)
{
    uint32_t dice = dice_for(self, from, to);
    if (from > 0 && draw(&dice, (uint32_t) self->size + 2) >= USUAL_DEGREE)
        return 0;
    return draw(&dice, 2) ? 1 : 1 + (int) draw(&dice, MOST_COPIES);
}

/* Sources are listed backwards, and so are the copies of an edge if tags tell them apart. */
graph_edge *graph_list(const member *self, bool sources, int *count)
{
    graph_edge *list = calloc((size_t) self->size * (MOST_COPIES + 1), sizeof *list);
    REQUIRE(list);
    *count = 0;
    for (int i = 0; i < self->size; i++) {
        const int peer = sources ? self->size - 1 - i : i;
        const int from = sources ? peer : self->rank, to = sources ? self->rank : peer;
        const int copies = count_copies(self, from, to);
        const bool tagged = (from + to) % 2 == 0;
        for (int n = 0; n < copies; n++) {
            const int copy = sources && tagged ? copies - 1 - n : n;
            list[(*count)++] = (graph_edge){{peer, tagged ? copy : 0}, copy};
        }
        if (copies > 0 && dice_for(self, from, to) % 5 == 0)
            list[(*count)++] = (graph_edge){{SHMCOLL_NO_NEIGHBOR, 0}, 0};
    }
    return list;
}

void graph_attach(const member *self)
{
    if (self->team->graph)
        return;
    shmcoll_neighbor *lists[2];
    int counts[2];
    for (int side = 0; side < 2; side++) {
        graph_edge *edges = graph_list(self, side == 0, &counts[side]);
        lists[side] = calloc((size_t) counts[side] + 1, sizeof *lists[side]);
        REQUIRE(lists[side]);
        for (int i = 0; i < counts[side]; i++)
            lists[side][i] = edges[i].neighbor;
        free(edges);
    }
    REQUIRE(shmcoll_team_set_neighbors(self->team, lists[0], counts[0], lists[1], counts[1]) ==
            SHMCOLL_OK);
    free(lists[0]);
    free(lists[1]);
}
