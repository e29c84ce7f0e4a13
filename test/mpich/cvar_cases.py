"""What only an MPICH with the library built in has. test/mpi/driver.py says how to run them."""
import re

from catalog import GIB, KIB, SETTINGS_TABLE, WORLD_IN_SHM, sequence
from driver import Job, Settings, launch, run_cases, verify

COMPOSED = ("barrier", "bcast", "reduce", "allreduce")


def selecting(algorithm: str, *operations: str) -> dict[str, object]:
    return {f"MPIR_CVAR_{operation.upper()}_POSIX_INTRA_ALGORITHM": algorithm
            for operation in operations or COMPOSED}


def finished(program: str, ranks: int, settings: Settings) -> Job:
    job = launch(program, ranks, settings)
    job.require_finished()
    return job


def left_to_mpich(algorithm: str) -> None:
    job = finished(WORLD_IN_SHM, 3, selecting(algorithm))
    job.require(job.memory("limit") and not set(COMPOSED) & set(job.reported()),
                f"{algorithm} should keep every call from the library")


def one_left_to_mpich() -> None:
    job = finished(WORLD_IN_SHM, 3, selecting("mpir", "reduce"))
    job.require("reduce" not in job.reported() and job.reported()["allreduce"] == {"shm": 2},
                "only reduce should be MPICH's")


def refused(algorithm: str, fallback: str) -> Job:
    return launch("communicators world path=limit", 2, selecting(algorithm, "bcast") |
                  {"MPIR_CVAR_SHMCOLL_LIMIT": 0, "MPIR_CVAR_COLLECTIVE_FALLBACK": fallback},
                  may_abort=True)


def fallback_prints() -> None:
    job = refused("shmcoll", "print")
    job.require_finished()
    job.require(len(job.messages()) == 1 and "BCAST_POSIX_INTRA_ALGORITHM" in job.messages()[0],
                "one message should name the variable")


def fallback_is_an_error() -> None:
    job = refused("shmcoll", "error")
    job.require(job.status != 0 and job.messages(), "the job should fail and say why")
    refused("auto", "error").require_finished()


def every_setting_is_a_cvar() -> None:
    names = re.findall(r"^\| `SHMCOLL_(\w+)` \|", SETTINGS_TABLE.read_text("utf-8"), re.M)
    job = finished(f"cvars exist names={','.join(names)}", 1, {})
    job.require(len(names) > 20, "the table of settings was not understood")


def reads(name: str, value: object, settings: Settings) -> None:
    verify(f"cvars reads name=MPIR_CVAR_SHMCOLL_{name} value={value}", 2, settings)


def writes(name: str, value: object, path: str, messages: int = 0) -> Job:
    return verify(f"cvars writes name=MPIR_CVAR_{name} value={value} path={path}", 2,
                  messages=messages)


def written_algorithm_runs() -> None:
    job = writes("SHMCOLL_ALLREDUCE_ALGORITHM", "lines", "shm")
    job.require("lines=" in job.report and len(job.algorithms("allreduce")) > 1,
                "only the later team should have used lines for a long message")


def bad_write_is_reported() -> None:
    job = writes("SHMCOLL_BCAST_TREE", "oak", "shm", messages=2)
    job.require(all("oak" in line and "knomial_1" in line for line in job.messages()),
                "each rank should name the value and the choices")


def across_nodes(ranks: int, nodes: int, by_block: bool) -> None:
    job = finished(sequence(ranks, 400, 256 * KIB), ranks,
                   {"MPIR_CVAR_NUM_CLIQUES": nodes, "MPIR_CVAR_CLIQUES_BY_BLOCK": int(by_block)})
    for step in ("barrier", "bcast", "reduce"):
        job.require(set(job.reported()[step]) == {"shm"},
                    f"every {step} inside rank 0's node should have run in shared memory")


run_cases({
    "shmcoll by name": lambda: verify(WORLD_IN_SHM, 3, selecting("shmcoll")),
    "mpir by name": lambda: left_to_mpich("mpir"),
    "MPICH's release_gather by name": lambda: left_to_mpich("release_gather"),
    "mpir for one operation": one_left_to_mpich,
    "fallback from shmcoll prints": fallback_prints,
    "fallback from shmcoll is an error": fallback_is_an_error,
    "every setting is a CVAR": every_setting_is_a_cvar,
    "reading a default": lambda: reads("BCAST_TREE", "kary", {}),
    "reading a CVAR from the environment":
        lambda: reads("LIMIT", 5 * GIB, {"MPIR_CVAR_SHMCOLL_LIMIT": "5G"}),
    "reading a setting given by MPICH's name":
        lambda: reads("REDUCE_RADIX", 3, {"MPIR_CVAR_REDUCE_INTRANODE_TREE_KVAL": 3}),
    "writing a number": lambda: writes("SHMCOLL_WARM_UP", 100, "warm-up"),
    "writing a number by MPICH's name": lambda: writes("POSIX_NUM_COLLS_THRESHOLD", 100, "warm-up"),
    "writing a choice": written_algorithm_runs,
    "writing a bad value": bad_write_is_reported,
    "compositions on 2 nodes": lambda: across_nodes(4, 2, True),
    "compositions on 2 uneven nodes, round-robin": lambda: across_nodes(5, 2, False),
    "compositions on 3 nodes": lambda: across_nodes(7, 3, True),
    "compositions on 3 nodes, two with one rank": lambda: across_nodes(4, 3, False),
})
