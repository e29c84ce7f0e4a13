"""SHMCOLL_CHECK and SHMCOLL_REPRODUCIBLE, with a warm-up, which both must override."""
from catalog import KIB, SMALL_CELLS, add, case, forcing, sequence
from driver import PRELOAD, launch, verify

CHECK = {"SHMCOLL_CHECK": 1, "SHMCOLL_WARM_UP": 5}
REPRODUCIBLE = {"SHMCOLL_REPRODUCIBLE": 1, "SHMCOLL_WARM_UP": 5}

FINDINGS = [
    "allreduce: rank 2 calls barrier, but rank 0 calls allreduce",
    "bcast: rank 2 has root 2, but rank 0 has root 0",
    "bcast: rank 0 sends 4 bytes, but rank 2 expects 8 bytes",
    "reduce: rank 2 sends 20 bytes, but rank 0 expects 12 bytes",
    "allreduce: rank 2 uses max of int32, but rank 0 uses sum of int32",
    "scan: rank 2 uses sum of float, but rank 0 uses sum of int32",
    "allreduce: rank 2 uses a non-commutative function of 4-byte elements, but rank 0 uses sum",
    "alltoallv: rank 1 sends 4 bytes, but rank 2 expects 12 bytes",
    *(["allreduce: rank 2 sends 0 bytes, but rank 0 expects 28 bytes"] if PRELOAD else []),
]


@case
def checking_names_both_ranks_and_both_values() -> None:
    job = launch("checking mismatches", 3, CHECK)
    job.require_finished()
    job.require_announced_paths()
    for finding in FINDINGS:
        job.require(finding in job.stdout + job.stderr, f"no error said: {finding}")


add("checking passes right calls", verify, sequence(40, 500, 64 * KIB), 4, CHECK)
add("checking passes right calls of unusual shapes", verify, "blocks shapes", 3, CHECK)
add("checking passes empty messages", verify, "datatypes empty", 2, CHECK)
add("requests: checking passes right calls", verify, f"{sequence(41, 300, 64 * KIB)} window=8", 2,
    CHECK)

add("reproducible sums", verify, "checking folds path=shm", 5, REPRODUCIBLE)
add("reproducible sums whatever the algorithm and the cells", verify, "checking folds path=shm", 3,
    REPRODUCIBLE | forcing("lines") | forcing("sliced") | {"SHMCOLL_LIMIT": "128K"})
add("reproducible sums without shared memory", verify, "checking folds path=limit", 4,
    REPRODUCIBLE | {"SHMCOLL_LIMIT": 0})
add("reproducible sums with algorithms set to host", verify, "checking folds path=setting", 3,
    REPRODUCIBLE | forcing("host"))
add("reproducible user operations on derived datatypes", verify, "datatypes user-operations", 2,
    REPRODUCIBLE)
add("reproducible random sequence in small cells", verify, sequence(42, 300, 4 * KIB), 3,
    REPRODUCIBLE | SMALL_CELLS)
add("reproducible random sequence without shared memory", verify,
    f"{sequence(43, 300, 64 * KIB)} folded=limit", 2, REPRODUCIBLE | {"SHMCOLL_LIMIT": 0})


@case
def reproducible_warns_of_a_nonblocking_reduction_on_the_host() -> None:
    job = launch("requests without-a-hook", 2, REPRODUCIBLE)
    job.require_finished()
    job.require(len(job.messages()) == 1 and "SHMCOLL_REPRODUCIBLE" in job.messages()[0],
                "one message should name the setting")
