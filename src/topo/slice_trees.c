/* Cuts the ranks into cliques, and links the owners of each slice into a tree. Cliques are runs of
 * the hierarchy's order, and none has as many as 2 * slice_count ranks.
 *
 * In an allreduce, a rank reads its own slice from each other rank of its clique, from each child
 * and from its parent, and then each other slice once. Cliques and children are limited so that
 * this is at most 3 * slice_count slices, or three times the message. */
#include "topo/peers.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_CHILDREN = 3, NO_CLIQUE = -1 };

typedef struct {
    int32_t first; /* position in the hierarchy's order */
    int32_t size;
    /* The smallest group that holds its first rank and that of the clique before. Any clique that
     * starts in this group may be its parent. NULL for the top, and once it has a parent. */
    const shmcoll_group *parent_group;
    int32_t parent; /* NO_CLIQUE until then */
    int32_t depth;
} clique;

typedef struct {
    const shmcoll_hierarchy *hierarchy;
    int32_t usual; /* the size that cliques aim at */
    int32_t least; /* fewer ranks than this share a clique with their neighbours */
    int32_t count;
    clique *cliques;
} partition;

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

/* ---- Cutting the ranks into cliques ---- */

/* The size of a rank's clique if each group were only split to fit `width`. It is averaged over
 * ranks, so that a few ranks in small groups hardly count. */
static int32_t usual_size(const shmcoll_hierarchy *hierarchy, int32_t width)
{
    int64_t sum = 0;
    int32_t counted = 0;
    for (const shmcoll_group *group = hierarchy->groups; group->size > 0; group++) {
        int32_t ranks = 0;
        for (int32_t member = 0; member < group->member_count; member++)
            ranks += group->members[member].size == 1;
        if (ranks > 0)
            sum += (int64_t) ranks * howmany(ranks, howmany(ranks, MIN(width, ranks)));
        counted += ranks;
    }
    if (counted == 0)
        return 1;
    return (int32_t) MAX((sum + counted / 2) / counted, 2);
}

/* The first of the outermost boundaries between groups that leave a clique's worth of ranks on
 * both sides; `end` if there is none. */
static int32_t best_boundary(const partition *plan, int32_t first, int32_t end)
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

static void cut_evenly(partition *plan, int32_t first, int32_t size)
{
    const int32_t parts = MIN(howmany(size, plan->usual), size / plan->least);
    for (int32_t part = 0; part < parts; part++) {
        clique *next = &plan->cliques[plan->count++];
        next->first = first + shmcoll_even_cut(size, parts, part);
        next->size = first + shmcoll_even_cut(size, parts, part + 1) - next->first;
        next->parent = NO_CLIQUE;
        if (next != plan->cliques)
            next->parent_group = common_group(plan->hierarchy, next[-1].first, next->first);
    }
}

static void cut_cliques(partition *plan)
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

/* ---- The tree across the cliques ---- */

/* Takes the nearest or the farthest of the cliques that `parent` may have as a child. */
static int32_t adopt(partition *plan, int32_t parent, bool farthest)
{
    int32_t best = NO_CLIQUE;
    int32_t best_score = INT32_MIN;
    for (int32_t child = 0; child < plan->count; child++) {
        const shmcoll_group *group = plan->cliques[child].parent_group;
        if (group == NULL || !shmcoll_group_holds(group, plan->cliques[parent].first))
            continue;
        const int32_t score = farthest ? group->size : -group->size;
        if (score > best_score) {
            best = child;
            best_score = score;
        }
    }
    if (best != NO_CLIQUE) {
        plan->cliques[best].parent_group = NULL;
        plan->cliques[best].parent = parent;
        plan->cliques[best].depth = plan->cliques[parent].depth + 1;
    }
    return best;
}

/* A rank's links when the root is on the side of one neighbour. */
typedef struct {
    shmcoll_links links;
    int32_t neighbours[MOST_CHILDREN + 1];
} rerooted;

/* One allocation. The lists `order`, `starts` and `nearby` follow `towards`. */
typedef struct {
    shmcoll_slice_trees trees;
    int32_t parent;
    int32_t children[MOST_CHILDREN];
    rerooted from_child[MOST_CHILDREN], from_here;
    const shmcoll_links *towards[];
} trees_block;

/* Grows the tree breadth first. A group is entered at its first clique, but any of its cliques may
 * be the parent of another group, so no rank gets children at every level of the machine. A
 * parent's first child is the nearest, which leaves a clique in the queue for every unfinished
 * group. Its last is the farthest, which starts the other groups early. */
static void link_tree(partition *plan, int32_t *queue, int32_t mine, int fan_out,
                      trees_block *block)
{
    shmcoll_links *across = &block->trees.across;
    const int32_t *owners = &plan->hierarchy->order[block->trees.index];
    const bool owns_slice = block->trees.index < block->trees.slice_count;
    int32_t queued = 1;
    queue[0] = 0;
    for (int32_t next = 0; next < queued; next++) {
        const int32_t parent = queue[next];
        for (int slot = 1; slot <= fan_out; slot++) {
            const int32_t child = adopt(plan, parent, slot == fan_out);
            if (child == NO_CLIQUE)
                break;
            queue[queued++] = child;
            block->trees.height = plan->cliques[child].depth;
            if (parent == mine && owns_slice)
                block->children[across->children.count++] = owners[plan->cliques[child].first];
            if (child == mine && owns_slice) {
                block->parent = owners[plan->cliques[parent].first];
                across->parent.count = 1;
            }
        }
    }
}

/* Makes the old parent the last child, since the most ranks lie behind it. `new_parent` is one of
 * the old children, or NULL. */
static const shmcoll_links *reroot(rerooted *into, const shmcoll_links *old,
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

/* Only the cliques between the root's and the top see their links change. */
static const shmcoll_links *links_towards(const partition *plan, int32_t root, int32_t mine,
                                          trees_block *block)
{
    const shmcoll_links *across = &block->trees.across;
    if (block->trees.index >= block->trees.slice_count)
        return across;
    if (root == mine)
        return reroot(&block->from_here, across, NULL);
    while (root != NO_CLIQUE && plan->cliques[root].parent != mine)
        root = plan->cliques[root].parent;
    if (root == NO_CLIQUE)
        return across;
    const int32_t child = plan->hierarchy->order[plan->cliques[root].first + block->trees.index];
    int32_t n = 0;
    while (block->children[n] != child)
        n++;
    return reroot(&block->from_child[n], across, &block->children[n]);
}

static void reroot_for_all(const partition *plan, int32_t mine, trees_block *block)
{
    for (int32_t root = 0; root < plan->count; root++) {
        const clique *around = &plan->cliques[root];
        const shmcoll_links *links = links_towards(plan, root, mine, block);
        for (int32_t index = 0; index < around->size; index++)
            block->towards[plan->hierarchy->order[around->first + index]] = links;
    }
}

static int32_t count_levels(const shmcoll_hierarchy *hierarchy)
{
    int32_t most = 0;
    for (const shmcoll_group *group = hierarchy->groups; group->size > 0; group++) {
        int32_t levels = 0;
        for (const shmcoll_group *at = group; group->size > 1 && at->outer != NULL; at = at->outer)
            levels++;
        most = MAX(most, levels);
    }
    return most;
}

/* The clique, followed by the rank's neighbours in its slice tree. */
static void list_nearby(shmcoll_slice_trees *trees, int32_t *list)
{
    int32_t count = trees->starts[trees->own_clique + 1] - trees->starts[trees->own_clique];
    memcpy(list, &trees->order[trees->starts[trees->own_clique]], (size_t) count * sizeof *list);
    trees->clique = (shmcoll_ranks){list, count};
    if (trees->across.parent.count > 0)
        list[count++] = trees->across.parent.rank[0];
    for (int32_t i = 0; i < trees->across.children.count; i++)
        list[count++] = trees->across.children.rank[i];
    trees->nearby = (shmcoll_ranks){list, count};
}

static shmcoll_slice_trees *trees_of_rank(partition *plan, int32_t *queue, int32_t rank)
{
    const int32_t position = plan->hierarchy->alone[rank]->first;
    int32_t mine = 0;
    int32_t smallest = INT32_MAX;
    int32_t largest = 0;
    for (int32_t i = 0; i < plan->count; i++) {
        const clique *each = &plan->cliques[i];
        mine = each->first <= position ? i : mine;
        smallest = MIN(each->size, smallest);
        largest = MAX(each->size, largest);
    }

    const clique *own = &plan->cliques[mine];
    const size_t size = (size_t) plan->hierarchy->size;
    const size_t listed = size + (size_t) (plan->count + 1 + own->size + 1 + MOST_CHILDREN);
    trees_block *block =
        calloc(1, sizeof *block + size * sizeof(const shmcoll_links *) + listed * sizeof rank);
    if (block == NULL)
        return NULL;
    int32_t *order = (int32_t *) &block->towards[size], *starts = order + size;
    memcpy(order, plan->hierarchy->order, size * sizeof *order);
    for (int32_t i = 0; i < plan->count; i++)
        starts[i + 1] = plan->cliques[i].first + plan->cliques[i].size;
    block->trees = (shmcoll_slice_trees){.index = position - own->first,
                                         .slice_count = smallest,
                                         .across = {{&block->parent, 0}, {block->children, 0}},
                                         .flat = plan->count == 1,
                                         .shares_caches = plan->hierarchy->shares_caches,
                                         .levels = count_levels(plan->hierarchy),
                                         .order = order,
                                         .starts = starts,
                                         .clique_count = plan->count,
                                         .own_clique = mine,
                                         .largest = largest,
                                         .towards = block->towards};
    const bool roomy = MOST_CHILDREN < smallest && largest + MOST_CHILDREN - 1 <= 2 * smallest;
    link_tree(plan, queue, mine, roomy ? MOST_CHILDREN : 2, block);
    block->trees.depth = own->depth;
    list_nearby(&block->trees, starts + plan->count + 1);
    reroot_for_all(plan, mine, block);
    return &block->trees;
}

shmcoll_slice_trees *shmcoll_slice_trees_create(const shmcoll_hierarchy *hierarchy, int32_t width,
                                                int32_t rank)
{
    partition plan = {.hierarchy = hierarchy, .usual = usual_size(hierarchy, width)};
    plan.least = plan.usual - (plan.usual + 1) / 4;
    plan.cliques = calloc((size_t) hierarchy->size, sizeof *plan.cliques);
    int32_t *queue = calloc((size_t) hierarchy->size, sizeof *queue);
    shmcoll_slice_trees *trees = NULL;
    if (plan.cliques != NULL && queue != NULL) {
        cut_cliques(&plan);
        trees = trees_of_rank(&plan, queue, rank);
    }
    free(plan.cliques);
    free(queue);
    return trees;
}
