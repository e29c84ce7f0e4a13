"""Random sequences of calls, with each algorithm, tree and way of waiting."""
from catalog import ALGORITHMS, CHOICES, KIB, MIB, SMALL_CELLS, add, both_rings, forcing, sequence
from driver import Settings, Skip, verify

# Longer blocks give way.
FOR_SHORT_BLOCKS = {("relayed", "gather"),
                    *(("lines", name) for name in ("gatherv", "scatterv", "alltoallv", "alltoallw"))}


def verify_forced(algorithm: str, program: str, ranks: int, settings: Settings) -> None:
    job = verify(program, ranks, {**forcing(algorithm), **settings})
    for operation in job.announced():
        # Most of reduce_scatter's algorithms cannot keep rank order, and give way.
        in_order = operation.startswith("reduce_scatter") and "ordered=1" in program
        due = {algorithm, "release_gather"} if in_order and algorithm != "fold" else {algorithm}
        used = job.algorithms(operation)
        if (algorithm, operation) in FOR_SHORT_BLOCKS:
            used -= {"lines", "batched", "direct"} - due
        job.require(algorithm not in ALGORITHMS[operation] or used == due,
                    f"{operation} should have used {due} alone")


def verify_on_three_levels(algorithm: str) -> None:
    """Ranks are shuffled over two packages with two caches each."""
    job = verify(sequence(19, 1000, 256 * KIB, False), [{"TEST_CPU": cpu} for cpu in (5, 0, 3, 6, 1, 7, 2, 4)],
                 {"HWLOC_SYNTHETIC": "pack:2 [numa] l3:2 core:2 pu:1", "SHMCOLL_WAIT": "yield",
                  **(forcing(algorithm) if algorithm != "auto" else {})})
    if algorithm == "auto" and "crowded" in job.report:
        raise Skip("a quota on CPU time makes the node crowded")
    wanted = "striped" if algorithm == "auto" else algorithm
    job.require(wanted in job.algorithms("allgather"), f"no allgather was {wanted}")


for ranks in range(1, 10):
    add(f"random sequence on {ranks} ranks", verify, sequence(ranks, 1500, 3 * MIB), ranks)

# direct often gives way, and has cases_buffers.py.
for algorithm in sorted({name for names in ALGORITHMS.values() for name in names} - {"direct"}):
    keeps_order = algorithm != "sliced"
    add(f"{algorithm} on 2 ranks", verify_forced, algorithm, sequence(10, 1000, MIB, keeps_order),
        2, {})
    add(f"{algorithm} with small cells on 5 ranks", verify_forced, algorithm,
        sequence(11, 1000, 16 * KIB, keeps_order), 5, SMALL_CELLS)
    if algorithm in ALGORITHMS["allreduce"]:
        add(f"{algorithm} gives all ranks the same bits", verify_forced, algorithm,
            "arithmetic same-bits", 4, {})

for tree in CHOICES["BCAST_TREE"]:
    add(f"{tree} tree of radix 2", verify_forced, "release_gather", sequence(12, 600, 16 * KIB), 7,
        SMALL_CELLS | both_rings("SHMCOLL_{}_", TREE=tree, RADIX=2))
    add(f"{tree} tree of radix 3, by MPICH's names", verify_forced, "release_gather",
        sequence(13, 600, 16 * KIB), 6,
        both_rings("MPIR_CVAR_{}_INTRANODE_", TREE_TYPE=tree, TREE_KVAL=3, BUFFER_TOTAL_SIZE=1024,
                   NUM_CELLS=2))

for algorithm in "auto", "relayed", "striped":
    add(f"{algorithm} on a machine of three levels", verify_on_three_levels, algorithm)

add("sliced gives way to ordered operations", verify, sequence(18, 600, 256 * KIB), 3,
    forcing("sliced"))
add("a chain with one cell", verify, sequence(14, 600, 4 * KIB), 4,
    both_rings("SHMCOLL_{}_", RADIX=1, BUFFER=64, CELLS=1))
add("small rings alone", verify, sequence(15, 600, 64 * KIB), 3,
    {"SHMCOLL_LIMIT": "128K", "SHMCOLL_BCAST_BUFFER": "8K", "SHMCOLL_REDUCE_BUFFER": "8K"})
for way in CHOICES["WAIT"][1:]:
    add(f"waiting by {way}", verify, sequence(16, 100, 64 * KIB), 2, {"SHMCOLL_WAIT": way})
    add(f"host progress while waiting by {way}", verify, "waiting progress", 2,
        {"SHMCOLL_WAIT": way})
