"""Settings, fallback and the report."""
from catalog import (CHOICES, KIB, MIB, SMALL_CELLS, WORLD_IN_SHM, add, case, forcing, sequence,
                     verify_limit)
from driver import PRELOAD, Job, Settings, execute, launch, require_preload, verify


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
add("no warm-up by default", verify, "communicators warm-up host-calls=0", 2,
    {"SHMCOLL_WARM_UP": None})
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
                   "MPIR_CVAR_COLLECTIVE_FALLBACK": fallback}, may_abort=True)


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
def warm_up_reported_on_stderr() -> None:
    job = launch("communicators warm-up host-calls=4", 3,
                 {"SHMCOLL_WARM_UP": 5, "SHMCOLL_REPORT_FILE": None, "SHMCOLL_REPORT": 1})
    job.require_finished()
    job.require(job.messages().count("shmcoll: allreduce shm=32 host=8 (warm-up 8)") == 1,
                "one rank should report the calls")


@case
def report_says_whether_it_helped_and_why_not() -> None:
    job = verify("communicators warm-up host-calls=4", 2, {"SHMCOLL_WARM_UP": 5})
    why = [line for line in job.report.splitlines() if line.startswith("shmcoll: why ")]
    job.require(len(why) == 1 and "warm-up:" in why[0] and "SHMCOLL_WARM_UP" in why[0],
                "one line should explain the warm-up")
    job.require(not PRELOAD or "shmcoll: 32 of 40 calls (80%) used shared memory" in job.report,
                "the share of the calls is wrong")


@case
def silent_by_default() -> None:
    job = launch(WORLD_IN_SHM, 2, {"SHMCOLL_REPORT_FILE": None})
    job.require_finished()
    job.require("shmcoll" not in job.stdout + job.stderr, "the library should print nothing")


@case
def preload_exported_to_shells_and_the_launcher() -> None:
    require_preload()
    exported = ["env", f"LD_PRELOAD={PRELOAD}", "LD_BIND_NOW=1"]
    for shell in ("sh", "bash"):
        job = execute([*exported, shell, "-c", "echo started | cat"])
        job.require((job.status, job.stdout, job.stderr) == (0, "started\n", ""), "it is disturbed")
    verify(WORLD_IN_SHM, 2, {"LD_PRELOAD": None}, exported)
