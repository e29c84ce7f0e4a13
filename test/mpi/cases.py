"""The MPI test cases. driver.py says how to choose the MPI, the library and the cases."""
import functools
import pathlib
import re
import sys
from collections.abc import Callable

from driver import PRELOAD, Job, Settings, Skip, execute, launch, run_cases, verify

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
SETTINGS_TABLE = pathlib.Path(__file__).resolve().parents[2] / "src" / "base" / "settings.def"

CASES: dict[str, Callable[[], object]] = {}


def add(name: str, function: Callable[..., object], *arguments: object) -> None:
    assert name not in CASES, f"two cases are named {name}"
    CASES[name] = functools.partial(function, *arguments)


def case(function: Callable[[], None]) -> None:
    add(function.__name__.replace("_", " "), function)


# The choices come from the library's own table, so a new algorithm or tree is tested at once.
CHOICES = {name: choices.split() for name, choices in
           re.findall(r'^CHOICE\((\w+),[^,]+,\s*"([^"]+)"', SETTINGS_TABLE.read_text(), re.M)}
ALGORITHMS = {name.removesuffix("_ALGORITHM").lower(): sorted(set(choices) - {"auto", "host"})
              for name, choices in CHOICES.items() if name.endswith("_ALGORITHM")}


def forcing(algorithm: str) -> dict[str, object]:
    """Chooses the algorithm for every operation that has it."""
    return {f"SHMCOLL_{operation.upper()}_ALGORITHM": algorithm
            for operation, names in ALGORITHMS.items() if algorithm in [*names, "host"]}


def both_rings(prefix: str, **values: object) -> dict[str, object]:
    return {prefix.format(ring) + name: value
            for ring in ("BCAST", "REDUCE") for name, value in values.items()}


SMALL_CELLS = both_rings("SHMCOLL_{}_", BUFFER=768, CELLS=3)
WORLD_IN_SHM = "communicators world path=shm"


def sequence(seed: int, calls: int, size: int, ordered: bool = True) -> str:
    return f"sequence random seed={seed} calls={calls} bytes={size} ordered={ordered:d}"


# ---- Random sequences, algorithms and trees ----

def verify_forced(algorithm: str, program: str, ranks: int, settings: Settings) -> None:
    job = verify(program, ranks, {**forcing(algorithm), **settings})
    for operation in job.announced():
        job.require(algorithm not in ALGORITHMS[operation] or
                    job.algorithms(operation) == {algorithm},
                    f"{operation} should have used {algorithm} alone")


for ranks in range(1, 10):
    add(f"random sequence on {ranks} ranks", verify, sequence(ranks, 1500, 3 * MIB), ranks)

for algorithm in sorted({name for names in ALGORITHMS.values() for name in names}):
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

add("sliced gives way to ordered operations", verify, sequence(18, 600, 256 * KIB), 3,
    forcing("sliced"))
add("a chain with one cell", verify, sequence(14, 600, 4 * KIB), 4,
    both_rings("SHMCOLL_{}_", RADIX=1, BUFFER=64, CELLS=1))
add("small rings alone", verify, sequence(15, 600, 64 * KIB), 3, {"SHMCOLL_LIMIT": "128K"})
for way in CHOICES["WAIT"][1:]:
    add(f"waiting by {way}", verify, sequence(16, 100, 64 * KIB), 2, {"SHMCOLL_WAIT": way})
    add(f"host progress while waiting by {way}", verify, "waiting progress", 2,
        {"SHMCOLL_WAIT": way})

# ---- MPI's meaning ----

add("predefined operations on 2 ranks", verify, "arithmetic predefined", 2)
add("predefined operations on 3 ranks", verify, "arithmetic predefined", 3)
add("predefined operations without vectors", verify, "arithmetic predefined", 2,
    {"SHMCOLL_CPU": "baseline"})
add("Fortran's kinds", verify, "arithmetic fortran-kinds", 3)
add("same bits on all ranks", verify, "arithmetic same-bits", 5)
add("bcast between different datatypes", verify, "datatypes bcast", 3)
add("bcast between different datatypes in small cells", verify, "datatypes bcast", 2, SMALL_CELLS)
add("user operations on derived datatypes", verify, "datatypes user-operations", 3)
add("empty messages", verify, "datatypes empty", 4)
add("entries with MPI_Count", verify, "large count-entries", 3)
add("invalid arguments", verify, "errors invalid-arguments", 2)
add("bcast size mismatch", verify, "errors bcast-mismatch", 2)
add("bcast size mismatch inside a chain", verify, "errors bcast-mismatch", 4,
    {"SHMCOLL_BCAST_RADIX": 1})
add("barrier holds every rank", verify, "waiting barrier-holds", 5)
add("host progress", verify, "waiting progress", 2)
add("host progress on 3 ranks with THREAD_MULTIPLE", verify, "waiting progress-multiple", 3)
add("threads on their own communicators", verify, "waiting threads", 2)
add("overlapping communicators", verify, "communicators subsets", 5)
add("intercommunicator", verify, "communicators intercommunicator", 3)
add("two simulated nodes", verify, "communicators nodes", 4, {"MPIR_CVAR_NUM_CLIQUES": 2})
add("collectives while finalizing", verify, "communicators finalize-callback", 2)
add("collectives while freeing a communicator", verify, "communicators free-callback", 2)


def available_memory() -> int:
    meminfo = pathlib.Path("/proc/meminfo").read_text()
    limits = [int(kib) * KIB for kib in re.findall(r"MemAvailable: *(\d+)", meminfo)]
    cgroup = pathlib.Path("/sys/fs/cgroup/memory.max")
    if cgroup.exists() and cgroup.read_text().strip().isdigit():
        limits.append(int(cgroup.read_text()))
    return min(limits)


@case
def messages_over_2_GiB() -> None:
    if sys.maxsize < 4 * GIB or available_memory() < 6 * GIB:
        raise Skip("needs 6 GiB of memory")
    verify("large over-2-gib", 2)


# ---- Memory ----

@case
def ledger_returns_to_its_start_after_5000_cycles() -> None:
    start = verify("memory cycles cycles=0", 2).memory("used")
    job = verify("memory cycles cycles=5000", 2)
    job.require(job.memory("used") == start, f"the ledger began at {start}")


@case
def small_messages_cost_at_most_32_KiB() -> None:
    job = verify("memory small-messages", 2)
    job.require(0 < job.memory("peak") <= 32 * KIB, "the communicator costs too much")


def verify_limit(program: str, ranks: int, settings: Settings, limit: int) -> None:
    job = verify(program, ranks, settings)
    job.require(job.memory("limit") == limit, f"the limit should be {limit}")


add("memory does not grow with calls or size", verify, "memory growth", 2)
add("limit of 0", verify_limit, "communicators world path=limit", 3, {"SHMCOLL_LIMIT": 0}, 0)
add("disjoint communicators share a limit", verify_limit, "memory shared-limit", 4,
    {"MPIR_CVAR_COLL_SHM_LIMIT_PER_NODE": 64}, 64 * KIB)


@case
def full_dev_shm() -> None:
    # The program knows the private mount by its size.
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c",
               'mount -t tmpfs -o size=63m tmpfs /dev/shm && exec "$@"', "sh"]
    if execute([*private, "true"]).status != 0:
        raise Skip("a private /dev/shm cannot be mounted")
    verify("memory full", 2, {"UCX_TLS": "sysv,self"}, private)


# ---- Settings and the report ----

def verify_complaint(ranks: int | list[Settings], settings: Settings, *words: str) -> None:
    job = verify(WORLD_IN_SHM, ranks, settings, messages=1)
    job.require(all(word in job.messages()[0] for word in words), f"the message lacks {words}")
    job.require(job.memory("limit") == 64 * MIB, "the default limit should hold")


def verify_rank_0_wins(program: str, ranks: list[Settings]) -> None:
    job = verify(program, ranks, messages=1)
    job.require(all(name in job.messages()[0] for name in ranks[0]),
                "the message should name the settings that differ")


add("a bad choice", verify_complaint, 3, {"SHMCOLL_BCAST_TREE": "oak"},
    "SHMCOLL_BCAST_TREE", "oak", *CHOICES["BCAST_TREE"])
add("a bad size", verify_complaint, 2, {"SHMCOLL_LIMIT": "%s%n"}, "SHMCOLL_LIMIT", "%s%n")
add("a number out of range", verify_complaint, 2, {"MPIR_CVAR_BCAST_INTRANODE_NUM_CELLS": -3},
    "MPIR_CVAR_BCAST_INTRANODE_NUM_CELLS", "-3", "65536")
add("a misspelt name", verify_complaint, 3, {"SHMCOLL_LIMT": 0}, "SHMCOLL_LIMT")
add("a bad value on one rank", verify_complaint, [{}, {"SHMCOLL_WAIT": "nap"}], {},
    "SHMCOLL_WAIT", "nap")
add("any letter case, spaces and units", verify_limit, WORLD_IN_SHM, 2,
    {"SHMCOLL_LIMIT": " 8MiB ", "SHMCOLL_WAIT": " Yield"}, 8 * MIB)
add("SHMCOLL_ comes before MPIR_CVAR_", verify_limit, WORLD_IN_SHM, 2,
    {"SHMCOLL_LIMIT": "2M", "MPIR_CVAR_COLL_SHM_LIMIT_PER_NODE": 0}, 2 * MIB)
add("algorithms set to host", verify, "communicators world path=setting", 2, forcing("host"))
add("warm-up by MPICH's name", verify, "communicators warm-up host-calls=7", 2,
    {"SHMCOLL_WARM_UP": None, "MPIR_CVAR_POSIX_NUM_COLLS_THRESHOLD": 8})
add("warm-up differs between ranks", verify_rank_0_wins, "communicators warm-up host-calls=2",
    [{"SHMCOLL_WARM_UP": calls} for calls in (3, 0, 1000)])
add("algorithms, cells and limits differ between ranks", verify_rank_0_wins,
    sequence(17, 300, 64 * KIB),
    [forcing("release_gather"), forcing("host") | {"SHMCOLL_LIMIT": 0},
     forcing("lines") | SMALL_CELLS])
add("host on rank 0 alone", verify_rank_0_wins, "communicators world path=setting",
    [forcing("host"), {}])


def refused_by_name(fallback: str) -> Job:
    return launch("communicators world path=limit", 2,
                  {"SHMCOLL_BCAST_ALGORITHM": "release_gather", "SHMCOLL_LIMIT": 0,
                   "MPIR_CVAR_COLLECTIVE_FALLBACK": fallback})


@case
def fallback_prints() -> None:
    job = refused_by_name("print")
    job.require_finished()
    job.require(len(job.messages()) == 1 and "bcast" in job.messages()[0].lower(),
                "one message should name bcast")


@case
def fallback_is_an_error() -> None:
    job = refused_by_name("error")
    job.require(job.status != 0 and job.messages(), "the job should fail and say why")


@case
def default_warm_up_reported_on_stderr() -> None:
    job = launch("communicators warm-up host-calls=4", 3,
                 {"SHMCOLL_WARM_UP": None, "SHMCOLL_REPORT_FILE": None, "SHMCOLL_REPORT": 1})
    job.require_finished()
    job.require(job.messages().count("shmcoll: allreduce shm=32 host=8 (warm-up 8)") == 1,
                "one rank should report the calls")


@case
def silent_by_default() -> None:
    job = launch(WORLD_IN_SHM, 2, {"SHMCOLL_REPORT_FILE": None})
    job.require_finished()
    job.require("shmcoll" not in job.stdout + job.stderr, "the library should print nothing")


@case
def preload_exported_to_shells_and_the_launcher() -> None:
    if not PRELOAD:
        raise Skip("nothing is preloaded")
    exported = ["env", f"LD_PRELOAD={PRELOAD}", "LD_BIND_NOW=1"]
    for shell in ("sh", "bash"):
        job = execute([*exported, shell, "-c", "echo started | cat"])
        job.require((job.status, job.stdout, job.stderr) == (0, "started\n", ""), "it is disturbed")
    verify(WORLD_IN_SHM, 2, {"LD_PRELOAD": None}, exported)


if __name__ == "__main__":
    run_cases(CASES)
