/* Circles are runs of the hierarchy's order, and none has as many as twice `lanes` ranks.
 *
 * In an allreduce, a rank reads one slice from each other rank of its circle, from each child,
 * from its parent and from each other lane. Circles and children are limited so that this is at
 * most 3 * lanes slices, or three times the message. */
#include "topo/circle.h"

#include <stdlib.h>

#include "topo/group.h"

enum { MOST_CHILDREN = 3, NO_CIRCLE = -1 };

typedef struct {
    int32_t first; /* position in the hierarchy's order */
    int32_t size;
    /* The smallest group that holds its first rank and that of the circle before. Any circle that
     * starts in this group may be its parent. NULL for the top, and once it has a parent. */
    const shmcoll_group *awaits;
    int32_t parent; /* NO_CIRCLE until then */
} circle;

typedef struct {
    const shmcoll_hierarchy *hierarchy;
    int32_t usual; /* the size that circles aim at */
    int32_t least; /* fewer ranks than this share a circle with their neighbours */
    int32_t count;
    circle *circles;
} seating;

static int32_t divide_up(int32_t dividend, int32_t divisor)
{
    return (dividend - 1) / divisor + 1;
}

static const shmcoll_group *innermost(const shmcoll_hierarchy *hierarchy, int32_t position)
{
    return hierarchy->alone[hierarchy->order[position]]->outer;
}

static const shmcoll_group *common_group(const shmcoll_hierarchy *hierarchy, int32_t position,
                                         int32_t other)
{
    const shmcoll_group *group = innermost(hierarchy, position);
    while (!shmcoll_group_holds(group, other))
        group = group->outer;
    return group;
}

/* ---- Cutting the ranks into circles ---- */

/* The size of a rank's circle if each group were only split to fit `width`, averaged over ranks so
 * that a few strays hardly count. */
static int32_t usual_size(const shmcoll_hierarchy *hierarchy, int32_t width)
{
    int64_t sum = 0;
    int32_t counted = 0;
    for (const shmcoll_group *group = hierarchy->groups; group->size > 0; group++) {
        int32_t ranks = 0;
        for (int32_t member = 0; member < group->member_count; member++)
            ranks += group->members[member].size == 1;
        if (ranks > 0)
            sum += (int64_t) ranks * divide_up(ranks, divide_up(ranks, width));
        counted += ranks;
    }
    if (counted == 0)
        return 1;
    const int32_t mean = (int32_t) ((sum + counted / 2) / counted);
    return mean > 2 ? mean : 2;
}

/* The first of the outermost boundaries between groups that leave a circle's worth of ranks on
 * both sides; `end` if there is none. */
static int32_t best_boundary(const seating *plan, int32_t first, int32_t end)
{
    int32_t best = end;
    int32_t best_size = 0;
    for (int32_t at = first + plan->least; at <= end - plan->least; at++) {
        if (innermost(plan->hierarchy, at - 1) == innermost(plan->hierarchy, at))
            continue;
        const int32_t size = common_group(plan->hierarchy, at - 1, at)->size;
        if (size > best_size) {
            best = at;
            best_size = size;
        }
    }
    return best;
}

static void cut_evenly(seating *plan, int32_t first, int32_t size)
{
    int32_t parts = divide_up(size, plan->usual);
    if (parts > size / plan->least)
        parts = size / plan->least;
    for (int32_t part = 0; part < parts; part++) {
        circle *next = &plan->circles[plan->count++];
        next->first = first + shmcoll_even_cut(size, parts, part);
        next->size = first + shmcoll_even_cut(size, parts, part + 1) - next->first;
        next->parent = NO_CIRCLE;
        if (next != plan->circles)
            next->awaits = common_group(plan->hierarchy, next[-1].first, next->first);
    }
}

static void cut_circles(seating *plan)
{
    const int32_t size = plan->hierarchy->size;
    for (int32_t first = 0, end = 0; first < size; first = end) {
        int32_t boundary = size;
        do {
            end = boundary;
            boundary = best_boundary(plan, first, end);
        } while (boundary != end);
        cut_evenly(plan, first, end - first);
    }
}

/* ---- The tree across the circles ---- */

/* Takes the nearest or the farthest of the circles that `parent` may have as a child. */
static int32_t adopt(seating *plan, int32_t parent, bool farthest)
{
    int32_t best = NO_CIRCLE;
    int32_t best_score = INT32_MIN;
    for (int32_t child = 0; child < plan->count; child++) {
        const shmcoll_group *group = plan->circles[child].awaits;
        if (group == NULL || !shmcoll_group_holds(group, plan->circles[parent].first))
            continue;
        const int32_t score = farthest ? group->size : -group->size;
        if (score > best_score) {
            best = child;
            best_score = score;
        }
    }
    if (best != NO_CIRCLE) {
        plan->circles[best].awaits = NULL;
        plan->circles[best].parent = parent;
    }
    return best;
}

/* A rank's links when the root is on the side of one neighbour. */
typedef struct {
    shmcoll_links links;
    int32_t neighbours[MOST_CHILDREN + 1];
} view;

/* Followed by the circle. */
typedef struct {
    shmcoll_lanes lanes;
    int32_t parent;
    int32_t children[MOST_CHILDREN];
    view from_child[MOST_CHILDREN], from_here;
    const shmcoll_links *towards[];
} lanes_block;

/* Grows the tree breadth first. A group is entered at its first circle, but any of its circles may
 * lead out of it, so no rank collects children level upon level. A parent's first child is the
 * nearest, which leaves a circle in the queue for every unfinished group; its last is the farthest,
 * which starts the other groups early. */
static void link_lane(seating *plan, int32_t *queue, int32_t mine, int fan_out, lanes_block *block)
{
    shmcoll_links *across = &block->lanes.across;
    const int32_t *seated = &plan->hierarchy->order[block->lanes.seat];
    int32_t queued = 1;
    queue[0] = 0;
    for (int32_t next = 0; next < queued; next++) {
        const int32_t parent = queue[next];
        for (int slot = 1; slot <= fan_out; slot++) {
            const int32_t child = adopt(plan, parent, slot == fan_out);
            if (child == NO_CIRCLE)
                break;
            queue[queued++] = child;
            if (parent == mine)
                block->children[across->children.count++] = seated[plan->circles[child].first];
            if (child == mine) {
                block->parent = seated[plan->circles[parent].first];
                across->parent.count = 1;
            }
        }
    }
}

/* Makes the old parent the last child, since the most ranks lie behind it. `new_parent` is one of
 * the old children, or NULL. */
static const shmcoll_links *turn_round(view *into, const shmcoll_links *old,
                                       const int32_t *new_parent)
{
    int32_t count = 0;
    for (int32_t i = 0; i < old->children.count; i++)
        if (&old->children.rank[i] != new_parent)
            into->neighbours[count++] = old->children.rank[i];
    if (old->parent.count > 0)
        into->neighbours[count++] = old->parent.rank[0];
    into->links = (shmcoll_links){{new_parent, new_parent != NULL}, {into->neighbours, count}};
    return &into->links;
}

/* Only the circles between the root's and the top see their links change. */
static const shmcoll_links *links_towards(const seating *plan, int32_t root, int32_t mine,
                                          lanes_block *block)
{
    const shmcoll_links *across = &block->lanes.across;
    if (root == mine)
        return turn_round(&block->from_here, across, NULL);
    while (root != NO_CIRCLE && plan->circles[root].parent != mine)
        root = plan->circles[root].parent;
    if (root == NO_CIRCLE)
        return across;
    const int32_t child = plan->hierarchy->order[plan->circles[root].first + block->lanes.seat];
    int32_t n = 0;
    while (block->children[n] != child)
        n++;
    return turn_round(&block->from_child[n], across, &block->children[n]);
}

static void face_each_root(const seating *plan, int32_t mine, lanes_block *block)
{
    for (int32_t root = 0; root < plan->count; root++) {
        const circle *around = &plan->circles[root];
        const shmcoll_links *links = links_towards(plan, root, mine, block);
        for (int32_t seat = 0; seat < around->size; seat++)
            block->towards[plan->hierarchy->order[around->first + seat]] = links;
    }
}

static shmcoll_lanes *seat_rank(seating *plan, int32_t *queue, int32_t rank)
{
    const int32_t position = plan->hierarchy->alone[rank]->first;
    int32_t mine = 0;
    int32_t smallest = INT32_MAX;
    int32_t largest = 0;
    for (int32_t i = 0; i < plan->count; i++) {
        const circle *each = &plan->circles[i];
        mine = each->first <= position ? i : mine;
        smallest = each->size < smallest ? each->size : smallest;
        largest = each->size > largest ? each->size : largest;
    }

    const circle *own = &plan->circles[mine];
    const size_t size = (size_t) plan->hierarchy->size;
    lanes_block *block = calloc(1, sizeof *block + size * sizeof(const shmcoll_links *) +
                                       (size_t) own->size * sizeof rank);
    if (block == NULL)
        return NULL;
    int32_t *seated = (int32_t *) &block->towards[size];
    for (int32_t seat = 0; seat < own->size; seat++)
        seated[seat] = plan->hierarchy->order[own->first + seat];
    block->lanes = (shmcoll_lanes){.circle = {seated, own->size},
                                   .seat = position - own->first,
                                   .lanes = smallest,
                                   .across = {{&block->parent, 0}, {block->children, 0}},
                                   .flat = plan->count == 1,
                                   .towards = block->towards};
    if (block->lanes.seat < smallest) {
        const bool roomy = MOST_CHILDREN < smallest && largest + MOST_CHILDREN - 1 <= 2 * smallest;
        link_lane(plan, queue, mine, roomy ? MOST_CHILDREN : 2, block);
    }
    face_each_root(plan, mine, block);
    return &block->lanes;
}

shmcoll_lanes *shmcoll_lanes_create(const shmcoll_hierarchy *hierarchy, int32_t width, int32_t rank)
{
    seating plan = {.hierarchy = hierarchy, .usual = usual_size(hierarchy, width)};
    plan.least = plan.usual - (plan.usual + 1) / 4;
    plan.circles = calloc((size_t) hierarchy->size, sizeof *plan.circles);
    int32_t *queue = calloc((size_t) hierarchy->size, sizeof *queue);
    shmcoll_lanes *lanes = NULL;
    if (plan.circles != NULL && queue != NULL) {
        cut_circles(&plan);
        lanes = seat_rank(&plan, queue, rank);
    }
    free(plan.circles);
    free(queue);
    return lanes;
}
