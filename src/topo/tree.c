/* Builds the k-ary and k-nomial trees of bcast and reduce, for every root. The shapes are defined
 * on nodes numbered from 0, the top, in 64 bits so that a node times a radix cannot overflow. */
#include "topo/peers.h"

#include <stdlib.h>

/* Finds one rank's links for one root after another. Each root's are its children and then its
 * parent, appended to one list. */
typedef struct {
    const shmcoll_hierarchy *hierarchy; /* NULL for ordered trees */
    shmcoll_tree_shape shape;
    int64_t radix;
    int32_t size;
    int32_t rank;
    int32_t root;
    int32_t *list; /* NULL while only its length is wanted */
    size_t length;
} finder;

static void append(finder *find, int64_t rank)
{
    if (find->list != NULL)
        find->list[find->length] = (int32_t) rank;
    find->length++;
}

/* ---- The shapes, over the members of one group ---- */

typedef struct {
    finder *find;
    const shmcoll_group *group;
    int64_t top; /* the member that is node 0; the others follow it cyclically */
} level;

/* Appends the rank that leads a node. */
static void append_node(const level *at, int64_t node)
{
    const shmcoll_hierarchy *hierarchy = at->find->hierarchy;
    const shmcoll_group *member = &at->group->members[(at->top + node) % at->group->member_count];
    const bool has_root = shmcoll_group_holds(member, hierarchy->alone[at->find->root]->first);
    append(at->find, has_root ? at->find->root : hierarchy->order[member->first]);
}

/* Each shape appends the children of `node` in ascending order, and returns its parent. What it
 * returns for node 0 means nothing. */

/* Numbered breadth first. */
static int64_t kary(const level *at, int64_t node, int64_t count, int64_t radix)
{
    for (int64_t child = node * radix + 1; child <= (node + 1) * radix && child < count; child++)
        append_node(at, child);
    return (node - 1) / radix;
}

/* Numbered depth first, the largest subtree first: a node is followed by radix - 1 subtrees of
 * each smaller power of the radix. */
static int64_t knomial_1(const level *at, int64_t node, int64_t count, int64_t radix)
{
    int64_t stride = 1;
    while (stride * radix < count)
        stride *= radix;

    int64_t parent = 0;
    int64_t reached = 0;
    int64_t next = 1; /* where the subtrees of `stride` nodes below `reached` start */
    for (; reached != node; stride /= radix) {
        if (node < next + (radix - 1) * stride) {
            parent = reached;
            reached = node - (node - next) % stride;
            next = reached + 1;
        } else {
            next += (radix - 1) * stride;
        }
    }
    for (; stride > 0; stride /= radix)
        for (int64_t i = 1; i < radix && next < count; i++, next += stride)
            append_node(at, next);
    return parent;
}

/* A node's parent is the node with its lowest nonzero digit cleared. */
static int64_t knomial_2(const level *at, int64_t node, int64_t count, int64_t radix)
{
    int64_t stride = 1;
    for (; stride < count && node % (stride * radix) == 0; stride *= radix)
        for (int64_t digit = 1; digit < radix && node + digit * stride < count; digit++)
            append_node(at, node + digit * stride);
    return node == 0 ? 0 : node - node % (stride * radix);
}

/* ---- One root's links; each function returns whether it appended a parent ---- */

/* The index of the member that holds `rank`, or 0 if none does. */
static int64_t member_with(const shmcoll_hierarchy *hierarchy, const shmcoll_group *group,
                           int32_t rank)
{
    const shmcoll_group *member = hierarchy->alone[rank];
    while (member != NULL && member->outer != group)
        member = member->outer;
    return member != NULL ? member - group->members : 0;
}

static void reverse_from(finder *find, size_t first)
{
    for (size_t end = find->length; find->list != NULL && first + 1 < end; first++, end--) {
        const int32_t rank = find->list[first];
        find->list[first] = find->list[end - 1];
        find->list[end - 1] = rank;
    }
}

/* Climbs through the groups for as long as the rank leads them. */
static bool find_nested(finder *find)
{
    static int64_t (*const shapes[])(const level *, int64_t, int64_t, int64_t) = {
        [SHMCOLL_KARY] = kary, [SHMCOLL_KNOMIAL_1] = knomial_1, [SHMCOLL_KNOMIAL_2] = knomial_2};

    const shmcoll_group *led = find->hierarchy->alone[find->rank];
    for (; led->outer != NULL; led = led->outer) {
        const shmcoll_group *group = led->outer;
        const level at = {find, group, member_with(find->hierarchy, group, find->root)};
        const int64_t count = group->member_count;
        const int64_t node = (led - group->members - at.top + count) % count;
        const size_t first_child = find->length;
        const int64_t parent = shapes[find->shape](&at, node, count, find->radix);
        /* A gather takes the small subtrees first, while the large ones are still at work. */
        if (find->shape != SHMCOLL_KNOMIAL_2)
            reverse_from(find, first_child);
        if (node != 0) {
            append_node(&at, parent);
            return true;
        }
    }
    return false;
}

/* Aligned runs of ranks join `radix` at a time. The root leads the runs that it is in, and the
 * lowest rank leads any other. */
static bool find_ordered(finder *find)
{
    for (int64_t stride = 1; stride < find->size; stride *= find->radix) {
        const int64_t joined = stride * find->radix;
        const int64_t first = find->rank - find->rank % joined;
        const int64_t end = MIN(first + joined, find->size);
        const int64_t leader = find->root >= first && find->root < end ? find->root : first;
        if (leader != find->rank) {
            append(find, leader);
            return true;
        }
        const int64_t own = find->rank - find->rank % stride;
        for (int64_t child = own - stride; child >= first; child -= stride)
            append(find, child);
        for (int64_t child = own + stride; child < end; child += stride)
            append(find, child);
    }
    return false;
}

/* ---- All roots ---- */

static shmcoll_links *create(finder find, bool (*find_links)(finder *))
{
    for (find.root = 0; find.root < find.size; find.root++)
        find_links(&find);
    shmcoll_links *links =
        malloc((size_t) find.size * sizeof *links + find.length * sizeof *find.list);
    if (links == NULL)
        return NULL;

    find.list = (int32_t *) &links[find.size];
    find.length = 0;
    for (find.root = 0; find.root < find.size; find.root++) {
        const size_t start = find.length;
        const int32_t parents = find_links(&find) ? 1 : 0;
        const int32_t children = (int32_t) (find.length - start) - parents;
        links[find.root].children = (shmcoll_ranks){&find.list[start], children};
        links[find.root].parent = (shmcoll_ranks){&find.list[start] + children, parents};
    }
    return links;
}

shmcoll_links *shmcoll_trees_create(const shmcoll_hierarchy *hierarchy, shmcoll_tree_shape shape,
                                    int32_t radix, int32_t rank)
{
    const finder find = {.hierarchy = hierarchy,
                         .shape = shape,
                         .radix = MAX(shape == SHMCOLL_KARY ? 1 : 2, radix),
                         .size = hierarchy->size,
                         .rank = rank};
    return create(find, find_nested);
}

shmcoll_links *shmcoll_trees_create_ordered(int32_t size, int32_t radix, int32_t rank)
{
    return create((finder){.radix = MAX(2, radix), .size = size, .rank = rank}, find_ordered);
}
