/* Builds a forest: the hierarchy is split from the top into parts of at most `width` members, the
 * leaders of the first split form the clique, and those of each later split are children. */
#include "topo/peers.h"

#include <stdlib.h>

/* Consecutive members of one group. The lowest rank of the first leads them. */
typedef struct {
    const shmcoll_group *members;
    int32_t count;
} run;

/* Replaces a run of a single group by that group's members. */
static run expand(run whole)
{
    if (whole.count == 1 && whole.members->member_count > 0)
        return (run){whole.members->members, whole.members->member_count};
    return whole;
}

static int levels_needed(int32_t count, int32_t width)
{
    int levels = 1;
    for (int64_t reach = width; reach < count; reach *= width)
        levels++;
    return levels;
}

/* The narrowest split that takes no more levels than the widest would: 16 members at width 8 are
 * 4 by 4, where a leader polls 6 peers, and not 2 by 8, where it polls 8. */
static int32_t count_parts(run whole, int32_t width)
{
    if (whole.count <= width)
        return whole.count;
    int32_t parts = 2;
    while (levels_needed(whole.count, parts) > levels_needed(whole.count, width))
        parts++;
    return parts;
}

static run part_of(run whole, int32_t parts, int32_t part)
{
    const int32_t first = shmcoll_even_cut(whole.count, parts, part);
    const int32_t end = shmcoll_even_cut(whole.count, parts, part + 1);
    return expand((run){&whole.members[first], end - first});
}

static run part_holding(run whole, int32_t parts, int32_t position)
{
    int32_t part = parts - 1;
    while (part_of(whole, parts, part).members->first > position)
        part--;
    return part_of(whole, parts, part);
}

/* Puts the leaders of the parts from `first` on in front of `list`, which has room for them. */
static int32_t *prepend_leaders(int32_t *list, const int32_t *order, run whole, int32_t parts,
                                int32_t first)
{
    for (int32_t part = parts - 1; part >= first; part--)
        *--list = order[part_of(whole, parts, part).members->first];
    return list;
}

shmcoll_forest *shmcoll_forest_create(const shmcoll_hierarchy *hierarchy, int32_t width,
                                      int32_t rank)
{
    /* The positions, the parent, then room for the children and the clique, which have no rank in
     * common. */
    const size_t size = (size_t) hierarchy->size;
    shmcoll_forest *forest = calloc(1, sizeof *forest + (size + 1 + size) * sizeof rank);
    if (forest == NULL)
        return NULL;
    int32_t *positions = (int32_t *) &forest[1], *parent = positions + size;
    for (size_t each = 0; each < size; each++)
        positions[each] = hierarchy->alone[each]->first;
    forest->position = positions;
    forest->subtree_size = 1;
    forest->links.parent.rank = parent;

    const int32_t *order = hierarchy->order;
    run level = expand((run){hierarchy->groups, 1});
    int32_t parts = count_parts(level, width);
    int32_t *clique = prepend_leaders(parent + 1 + hierarchy->size, order, level, parts, 0);
    forest->clique = (shmcoll_ranks){clique, parts};
    forest->flat = parts == hierarchy->size;

    /* Down to the rank. The last leader on the way, other than itself, is its parent. */
    const int32_t position = positions[rank];
    int32_t *children = clique;
    while ((level = part_holding(level, parts, position)).count > 1) {
        parts = count_parts(level, width);
        if (level.members->first == position) {
            const shmcoll_group *last = &level.members[level.count - 1];
            if (children == clique)
                forest->subtree_size = last->first + last->size - position;
            children = prepend_leaders(children, order, level, parts, 1);
        } else {
            *parent = order[level.members->first];
            forest->links.parent.count = 1;
        }
    }
    forest->links.children = (shmcoll_ranks){children, (int32_t) (clique - children)};
    return forest;
}

/* ---- With a root ---- */

static int32_t end_of(run whole)
{
    return whole.members[whole.count - 1].first + whole.members[whole.count - 1].size;
}

static int32_t leader_of(const shmcoll_hierarchy *hierarchy, run whole, int32_t root)
{
    const int32_t position = hierarchy->alone[root]->first, first = whole.members->first;
    return position >= first && position < end_of(whole) ? root : hierarchy->order[first];
}

/* Writes the rank's parent and then its children in front of `end`, the nearest child first. */
static shmcoll_subtree find_subtree(const shmcoll_hierarchy *hierarchy, int32_t width, int32_t rank,
                                    int32_t root, int32_t *end)
{
    const int32_t position = hierarchy->alone[rank]->first;
    int32_t *parent = end - 1, *children = parent;
    run level = expand((run){hierarchy->groups, 1});
    for (*parent = root; leader_of(hierarchy, level, root) != rank;) {
        *parent = leader_of(hierarchy, level, root);
        level = part_holding(level, count_parts(level, width), position);
    }
    const int32_t first = level.members->first, size = end_of(level) - first;
    while (level.count > 1) {
        const int32_t parts = count_parts(level, width);
        for (int32_t part = parts - 1; part >= 0; part--) {
            const int32_t leader = leader_of(hierarchy, part_of(level, parts, part), root);
            if (leader != rank)
                *--children = leader;
        }
        level = part_holding(level, parts, position);
    }
    return (shmcoll_subtree){
        {{parent, rank != root}, {children, (int32_t) (parent - children)}}, first, size};
}

shmcoll_subtree *shmcoll_subtrees_create(const shmcoll_hierarchy *hierarchy, int32_t width,
                                         int32_t rank)
{
    /* A rank has the most children when it is the root. */
    const size_t size = (size_t) hierarchy->size;
    int32_t *trial = calloc(size, sizeof *trial);
    if (trial == NULL)
        return NULL;
    const size_t each =
        1 + (size_t) find_subtree(hierarchy, width, rank, rank, trial + size).links.children.count;
    free(trial);

    shmcoll_subtree *subtrees = calloc(size, sizeof *subtrees + each * sizeof rank);
    for (size_t root = 0; subtrees != NULL && root < size; root++)
        subtrees[root] = find_subtree(hierarchy, width, rank, (int32_t) root,
                                      (int32_t *) &subtrees[size] + (root + 1) * each);
    return subtrees;
}
