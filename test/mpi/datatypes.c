/* Derived datatypes, in bcast and under user operations. The host's MPI_Pack and MPI_Unpack say
 * where the data belongs; every other byte around a buffer must stay as it was. */
#include "harness.h"

#define WORD MPI_UINT32_T
enum { WORD_BYTES = sizeof(uint32_t) };

/* ---- Ways to lay out n words, for n a multiple of 12 ---- */

static void words_in_a_row(int n, MPI_Datatype *type)
{
    (void) n;
    MPI_Type_dup(WORD, type);
}

static void one_block(int n, MPI_Datatype *type)
{
    MPI_Type_contiguous(n, WORD, type);
}

static void one_vector(int n, MPI_Datatype *type)
{
    MPI_Type_vector(n, 1, 2, WORD, type);
}

/* Twelve bytes each, so elements straddle lines and cells. */
static void short_vectors(int n, MPI_Datatype *type)
{
    (void) n;
    MPI_Type_vector(3, 1, 2, WORD, type);
}

static void spaced(int n, MPI_Datatype *type)
{
    (void) n;
    MPI_Type_create_resized(WORD, 0, 3 * WORD_BYTES, type);
}

static void backwards(int n, MPI_Datatype *type)
{
    (void) n;
    MPI_Type_create_resized(WORD, 0, -WORD_BYTES, type);
}

/* Its size equals its extent, yet it is not contiguous. */
static void reversed(int n, MPI_Datatype *type)
{
    (void) n;
    MPI_Type_create_indexed_block(4, 1, (int[]){3, 2, 1, 0}, WORD, type);
}

static void below_the_pointer(int n, MPI_Datatype *type)
{
    (void) n;
    MPI_Type_create_indexed_block(2, 1, (int[]){-5, -3}, WORD, type);
}

/* Contiguous, but not from the pointer on. */
static void shifted(int n, MPI_Datatype *type)
{
    (void) n;
    MPI_Type_create_indexed_block(1, 2, (int[]){5}, WORD, type);
}

/* The columns of a matrix: each element reaches far past its extent. */
static void interleaved(int n, MPI_Datatype *type)
{
    MPI_Datatype column;
    MPI_Type_vector(2, 1, n / 2, WORD, &column);
    MPI_Type_create_resized(column, 0, WORD_BYTES, type);
    MPI_Type_free(&column);
}

static void with_an_empty_member(int n, MPI_Datatype *type)
{
    (void) n;
    MPI_Type_create_struct(3, (int[]){1, 0, 2}, (MPI_Aint[]){0, 4, 8},
                           (MPI_Datatype[]){WORD, MPI_CHAR, WORD}, type);
}

static void subarray(int n, MPI_Datatype *type)
{
    (void) n;
    MPI_Type_create_subarray(2, (int[]){3, 4}, (int[]){2, 3}, (int[]){1, 1}, MPI_ORDER_C, WORD,
                             type);
}

/* clang-format off */
#define GEOMETRY(make) {#make, make}
/* clang-format on */

static const struct {
    const char *name;
    void (*make)(int n, MPI_Datatype *type);
} geometries[] = {
    GEOMETRY(words_in_a_row),
    GEOMETRY(one_block),
    GEOMETRY(one_vector),
    GEOMETRY(short_vectors),
    GEOMETRY(spaced),
    GEOMETRY(backwards),
    GEOMETRY(reversed),
    GEOMETRY(below_the_pointer),
    GEOMETRY(shifted),
    GEOMETRY(interleaved),
    GEOMETRY(with_an_empty_member),
    GEOMETRY(subarray),
};

/* The last is larger than a whole ring of cells. */
static const int word_counts[] = {12, 120, 3000, 300000};

/* ---- Buffers ---- */

typedef struct {
    const char *name;
    int words;
    MPI_Datatype type;
    int count;
    size_t arena_bytes;
    size_t origin; /* of the buffer in its arena */
} layout;

static layout make_layout(size_t geometry, int words)
{
    geometry %= LENGTH(geometries);
    layout l = {.name = geometries[geometry].name, .words = words};
    int element_bytes;
    geometries[geometry].make(words, &l.type);
    MPI_Type_commit(&l.type);
    MPI_Type_size(l.type, &element_bytes);
    l.count = words * WORD_BYTES / element_bytes;
    l.origin = (size_t) (words + 16) * WORD_BYTES;
    l.arena_bytes = 4 * l.origin;
    return l;
}

typedef uint32_t word_function(uint32_t left, uint32_t right);

/* An arena with the combined data of ranks `first` to `last`, and `gap` in all its other bytes. */
static char *make_arena(const layout *l, int first, int last, word_function *combine, int gap)
{
    uint32_t *words = untouched_memory((size_t) l->words * WORD_BYTES);
    for (int i = 0; i < l->words; i++) {
        words[i] = noise(first, i);
        for (int rank = first + 1; rank <= last; rank++)
            words[i] = combine(words[i], noise(rank, i));
    }
    char *arena = memset(untouched_memory(l->arena_bytes), gap, l->arena_bytes);
    MPI_Unpack(words, l->words * WORD_BYTES, &(int){0}, arena + l->origin, l->count, l->type,
               MPI_COMM_SELF);
    free(words);
    return arena;
}

static char *data_of(const layout *l, int rank, int gap)
{
    return make_arena(l, rank, rank, compose, gap);
}

/* ---- Bcast ---- */

/* The same elements, by their absolute addresses. */
static MPI_Datatype from_bottom(const layout *l, const char *buffer)
{
    MPI_Aint address;
    MPI_Datatype absolute;
    MPI_Get_address(buffer, &address);
    MPI_Type_create_hindexed(1, &l->count, &address, l->type, &absolute);
    MPI_Type_commit(&absolute);
    return absolute;
}

static void bcast_once(const layout *l, int root, bool bottom)
{
    const bool is_root = rank_in(MPI_COMM_WORLD) == root;
    char *expected = data_of(l, root, is_root ? 0x11 : UNTOUCHED);
    char *arena = is_root ? data_of(l, root, 0x11) : untouched_memory(l->arena_bytes);
    if (bottom) {
        MPI_Datatype absolute = from_bottom(l, arena + l->origin);
        IN_SHM(MPI_Bcast(MPI_BOTTOM, 1, absolute, root, MPI_COMM_WORLD));
        MPI_Type_free(&absolute);
    } else {
        IN_SHM(MPI_Bcast(arena + l->origin, l->count, l->type, root, MPI_COMM_WORLD));
    }
    REQUIRE(memcmp(arena, expected, l->arena_bytes) == 0, "bcast of %d words from %d into %s%s",
            l->words, root, l->name, bottom ? " at MPI_BOTTOM" : "");
    free(expected);
    free(arena);
}

/* Types are made and freed for each call, so one handle stands for many of them in turn. */
static void bcast(void)
{
    const int rank = rank_in(MPI_COMM_WORLD);
    const int size = size_of(MPI_COMM_WORLD);
    for (size_t i = 0; i < LENGTH(word_counts); i++) {
        const size_t pairings = i + 1 < LENGTH(word_counts) ? LENGTH(geometries) : 2;
        for (size_t geometry = 0; geometry < LENGTH(geometries); geometry++)
            for (size_t step = 0; step < pairings; step++) {
                layout l = make_layout(geometry + step * rank, word_counts[i]);
                bcast_once(&l, (int) (geometry + step) % size, (step + rank) % 3 == 1);
                MPI_Type_free(&l.type);
            }
    }
}

/* ---- User operations ---- */

static uint32_t add(uint32_t left, uint32_t right)
{
    return left + right;
}

/* The call in progress, which MPI does not pass to a user function. */
static MPI_Datatype current_type;
static word_function *current_function;

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void apply(void *in, void *inout, int *count, MPI_Datatype *type)
{
    REQUIRE(*type == current_type, "a user function was given another datatype");
    int bytes;
    MPI_Type_size(*type, &bytes);
    bytes *= *count;
    uint32_t *left = untouched_memory(bytes);
    uint32_t *right = untouched_memory(bytes);
    MPI_Pack(in, *count, *type, left, bytes, &(int){0}, MPI_COMM_SELF);
    MPI_Pack(inout, *count, *type, right, bytes, &(int){0}, MPI_COMM_SELF);
    for (int i = 0; i < bytes / WORD_BYTES; i++)
        right[i] = current_function(left[i], right[i]);
    MPI_Unpack(right, bytes, &(int){0}, inout, *count, *type, MPI_COMM_SELF);
    free(left);
    free(right);
}

enum { ALL_RANKS = -1 };

static void reduce_once(const layout *l, bool commutative, bool in_place, int root,
                        const char *path)
{
    MPI_Comm world = MPI_COMM_WORLD;
    const int rank = rank_in(world);
    const bool receives = root == ALL_RANKS || root == rank;
    MPI_Op op;
    MPI_Op_create(apply, commutative, &op);
    current_type = l->type;
    current_function = commutative ? add : compose;

    in_place = in_place && receives;
    char *in = data_of(l, rank, 0x11);
    char *out = in_place ? data_of(l, rank, UNTOUCHED) : untouched_memory(l->arena_bytes);
    const void *source = in_place ? MPI_IN_PLACE : in + l->origin;
    if (root == ALL_RANKS)
        ON_PATH(path, MPI_Allreduce(source, out + l->origin, l->count, l->type, op, world));
    else
        ON_PATH(path, MPI_Reduce(source, out + l->origin, l->count, l->type, op, root, world));

    char *expected = receives ? make_arena(l, 0, size_of(world) - 1, current_function, UNTOUCHED)
                              : untouched_memory(l->arena_bytes);
    REQUIRE(memcmp(out, expected, l->arena_bytes) == 0, "%s reduction of %d words in %s to %d%s",
            commutative ? "commutative" : "ordered", l->words, l->name, root,
            in_place ? ", in place" : "");
    free(expected);
    free(in);
    free(out);
    MPI_Op_free(&op);
}

static void user_operations(void)
{
    const int size = size_of(MPI_COMM_WORLD);
    for (size_t i = 0; i < LENGTH(word_counts); i++)
        for (size_t geometry = 0; geometry < LENGTH(geometries); geometry++) {
            layout l = make_layout(geometry, word_counts[i]);
            const int root = (int) geometry % size;
            if (l.words / l.count * WORD_BYTES > MIB) {
                /* Not in place: MPICH 4.0 crashes on that at a root other than 0. */
                reduce_once(&l, true, false, root, "element");
                reduce_once(&l, false, false, ALL_RANKS, "element");
            } else {
                for (int variant = 0; variant < 8; variant++)
                    reduce_once(&l, variant & 1, variant & 2, variant & 4 ? root : ALL_RANKS,
                                "shm");
            }
            MPI_Type_free(&l.type);
        }
}

/* ---- Empty messages ---- */

static void empty(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Datatype nothing;
    MPI_Op op;
    MPI_Type_contiguous(0, WORD, &nothing);
    MPI_Type_commit(&nothing);
    MPI_Op_create(apply, true, &op);
    char *out = untouched_memory(64);
    const struct {
        void *buffer;
        int count;
        MPI_Datatype type;
    } ways[] = {{out, 0, MPI_DOUBLE}, {out, 5, nothing}, {NULL, 0, MPI_BYTE}, {NULL, 0, nothing}};

    for (size_t round = 0; round < 2 * LENGTH(ways); round++) {
        const size_t way = (round + rank_in(world)) % LENGTH(ways);
        const int root = (int) round % size_of(world);
        IN_SHM(MPI_Bcast(ways[way].buffer, ways[way].count, ways[way].type, root, world));
        IN_SHM(MPI_Reduce(NULL, NULL, 0, MPI_INT, MPI_SUM, root, world));
        IN_SHM(MPI_Allreduce(MPI_IN_PLACE, out, ways[way].count, nothing, op, world));
        REQUIRE(is_untouched(out, 64), "an empty message wrote to its buffer");
        shmcoll_test_each_collective(world, 3, "shm");
    }
    free(out);
    MPI_Op_free(&op);
    MPI_Type_free(&nothing);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"bcast", bcast, MPI_THREAD_SINGLE},
        {"user-operations", user_operations, MPI_THREAD_SINGLE},
        {"empty", empty, MPI_THREAD_SINGLE},
    };
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
