"""The report's times, its JSON and its file, and turning the library off."""
import json
import math
import pathlib
import re
import tempfile
from typing import Any

from catalog import WORLD_IN_SHM, add, case, sequence
from driver import PRELOAD, Job, Settings, launch, verify

AS_JSON: Settings = {"SHMCOLL_REPORT_FORMAT": "json"}


def json_report(program: str, ranks: int, settings: Settings) -> tuple[Job, Any]:
    job = launch(program, ranks, {**AS_JSON, **settings})
    job.require_finished()
    job.require(len(job.report.splitlines()) == 1, "the report should be one line")
    return job, json.loads(job.report)


def require_delay(job: Job, reported: float, figure: str = "waited") -> None:
    measured = float(re.findall(f"^{figure} (\\S+)$", job.stdout, re.M)[0])
    job.require(measured > 0.1 and abs(reported / measured - 1) <= 0.1,
                f"rank 0 {figure} {measured} s, and the report says {reported}")


def waiting_is_the_delay(count: int, settings: Settings, scenario: str = "late") -> None:
    job, report = json_report(f"times {scenario} count={count} path=shm", 2, settings)
    job.require(report["operations"]["allreduce"]["shm"] == 10, "the calls went to the host")
    (row,) = (row for row in report["times"] if row["operation"] == "allreduce")
    require_delay(job, row["waiting_seconds"]["max"])
    job.require(row["waiting_seconds"]["min"] < row["waiting_seconds"]["max"] / 10,
                "the late rank waited for nobody")
    job.require(row["moving_seconds"]["min"] > 0 == row["host_seconds"]["max"], "a part is wrong")
    job.require(math.isclose(row["seconds"]["mean"], row["waiting_seconds"]["mean"]
                             + row["moving_seconds"]["mean"], rel_tol=1e-6), "the parts do not add up")
    job.require(report["share"]["min"] < report["share"]["mean"] < report["share"]["max"] <= 1,
                "the share of the run is wrong")


add("waiting is a short call's delay", waiting_is_the_delay, 1, {})
add("waiting is a long call's delay", waiting_is_the_delay, 100000, {})
add("waiting is the delay of a rank that spins", waiting_is_the_delay, 1, {"SHMCOLL_WAIT": "spin"})
add("waiting is the delay after an empty bcast", waiting_is_the_delay, 1, {}, "late-after-empty")


@case
def times_as_text() -> None:
    job = verify("times late count=100 path=shm", 2)
    rows = re.findall(r"^shmcoll: time allreduce +<=512 +10 (.*)$", job.report, re.M)
    job.require(len(rows) == 1, "there is no row for the calls")
    least, mean, most, waiting, moving, host = map(float, rows[0].split())
    job.require(least < mean < most and moving < waiting and host == 0, "the row is wrong")
    require_delay(job, 2 * waiting)
    for start in (r"collectives took [\d.]+% of a run of [\d.]+ s; min .* over 2 ranks$",
                  "waiting for a late rank: ", "moving data in shared memory: "):
        job.require(re.search(f"^shmcoll: {start}", job.report, re.M), f"no line is {start}")


@case
def times_by_size_and_over_all_ranks() -> None:
    job, report = json_report("times classes", 4, {})
    calls = {(row["operation"], row["from_bytes"], row["to_bytes"]):
             tuple(row["calls"][figure] for figure in ("min", "mean", "max"))
             for row in report["times"] + report["never_served"]}
    wanted = {("bcast", 0, 64): (2, 2, 2), ("bcast", 65, 512): (2, 2, 2),
              ("bcast", 513, 4096): (1, 1, 1), ("gatherv", 0, 64): (0, 0.5, 1),
              ("gatherv", 513, 4096): (0, 0.5, 1), ("scan", 0, 64): (0, 3, 6),
              ("comm_split", 0, None): (1, 1, 1)}
    if not PRELOAD:  # inside MPICH a split shows as the collectives that it makes
        del wanted["comm_split", 0, None]
        calls = {key: calls.get(key, ()) for key in wanted}
    job.require(calls == wanted, f"the calls are {calls}")
    job.require(report["ranks"] == 4 and report["operations"]["bcast"]["shm"] == 5, "wrong counts")


@case
def turned_off_it_only_times_the_host() -> None:
    job, report = json_report("times late count=1 path=disabled", 2, {"SHMCOLL_ENABLE": 0})
    job.require(report["operations"]["allreduce"]["reasons"] == {"disabled": 10}, "wrong reason")
    job.require((report["enabled"], report["shm_calls"], report["memory"]["peak"]) == (False, 0, 0),
                "shared memory was used")
    require_delay(job, report["host_seconds"]["max"], "took")


@case
def turned_off_and_silent() -> None:
    job = launch(WORLD_IN_SHM, 3, {"SHMCOLL_ENABLE": 0, "SHMCOLL_REPORT_FILE": None})
    job.require_finished()
    job.require(not job.messages(), "the library should print nothing")


@case
def turned_off_on_rank_0_alone() -> None:
    job = launch("communicators world path=disabled", [{"SHMCOLL_ENABLE": 0}, {}])
    job.require_finished()
    job.require_announced_paths()


@case
def counts_without_times() -> None:
    """The other cases ask for a report, and so go through the entry points that time."""
    job = verify(sequence(6, 600, 70000), 3, {"SHMCOLL_REPORT_TIMES": 0})
    job.require("shmcoll: time" not in job.report and " took " not in job.report, "it has times")


@case
def report_asked_for_on_one_rank() -> None:
    for silent in 0, 1:
        ranks: list[Settings] = [{"SHMCOLL_REPORT_FILE": None} if rank == silent else {}
                                 for rank in range(2)]
        job = launch(WORLD_IN_SHM, ranks)
        job.require_finished()
        job.require(("over 2 ranks" in job.report) == (silent == 1), "rank 0 should decide")


@case
def report_file_named_by_job_and_process() -> None:
    with tempfile.TemporaryDirectory() as folder:
        job = launch(WORLD_IN_SHM, 2, {"SHMCOLL_REPORT_FILE": f"{folder}/%j.%p.%%p.%s%n%",
                                       "SLURM_JOB_ID": "../7%p"})
        job.require_finished()
        files = list(pathlib.Path(folder).iterdir())
        job.require(len(files) == 1 and re.fullmatch(r"\.\._7%p\.\d+\.%p\.%s%n%", files[0].name)
                    and "allreduce shm=" in files[0].read_text(), f"the files are {files}")


@case
def a_site_file_with_a_bad_line() -> None:
    with tempfile.NamedTemporaryFile("w") as site:
        print("SHMCOLL_LIMIT=2M", "SHMCOLL_WAIT=nap", "SHMCOLL_ENABLE=0", sep="\n", file=site,
              flush=True)
        job = verify(WORLD_IN_SHM, 3, {"SHMCOLL_CONFIG": site.name, "SHMCOLL_ENABLE": 1}, messages=1)
    job.require(f'"{site.name}": line 2' in job.messages()[0], "the line is not named")
    job.require(job.memory("limit") == 2 << 20, "the file's limit should hold")
