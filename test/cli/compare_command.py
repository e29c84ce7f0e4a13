"""Tests of shmcoll compare. Its verdicts are tested on stand-in jobs that report given times."""
import json
import pathlib
import re
import shutil
import signal
import xml.etree.ElementTree

from command import (BUILD, CASES, HOSTILE, LIBRARY, SHMCOLL, case, launcher,
                     require_sigterm_reaches, script, shmcoll)
from driver import Failure, Job, Skip, execute, run_cases

CASES.clear()


def stand_in(folder: pathlib.Path, without: float, with_it: float, body: str = "",
             into: str = '>>"$SHMCOLL_REPORT_FILE"') -> pathlib.Path:
    """A job that spends these seconds in collectives, and logs on which side it ran."""
    def report(enabled: bool, seconds: float) -> str:
        spread = {"min": 0, "mean": seconds, "max": 99}
        return json.dumps({"shmcoll_report": 1, "enabled": enabled, "seconds": spread,
                           "waiting_seconds": spread, "shm_calls": 3 * enabled, "host_calls": 1},
                          separators=(",", ":"))
    return script(folder / "job", f"""printf %s "$SHMCOLL_ENABLE" >>{folder}/sides; {body}
        if [ "$SHMCOLL_ENABLE" = 1 ]; then echo '{report(True, with_it)}'
        else echo '{report(False, without)}'; fi {into}""")


def row(job: Job, name: str) -> str:
    return " ".join("".join(re.findall(rf"^{name}(.*)$", job.stdout, re.M)).split())


@case
def mistakes_are_named(_: pathlib.Path) -> None:
    for line, says in {"": "no command", "--runs 0 true": "from 1 to", "--runs x true": '"x"',
                       "--plot": "--plot"}.items():
        shmcoll("compare", *line.split(), status=2, says=says)


@case
def a_real_job_runs_on_both_paths(_: pathlib.Path) -> None:
    job = shmcoll("compare", "--runs=1", *launcher(), "-n", 2, BUILD / "test/mpi/communicators",
                  "world", "path=any", says="[2/2] running with shmcoll")
    job.require("100% of rank 0's calls used shared memory" in job.stdout, "the host ran them")
    job.require("with one run on each side" in job.stdout, "one run shows nothing")


@case
def the_sides_take_turns(folder: pathlib.Path) -> None:
    job = shmcoll("compare", stand_in(folder, 4, 1), TMPDIR=folder)
    job.require((folder / "sides").read_text() == "0110011001", "the order is not ABBA")
    job.require(row(job, "in collectives") == "4.000 (4.000 to 4.000) 1.000 (1.000 to 1.000) -75.0%",
                "the row is wrong")
    job.require("75% of rank 0's calls" in job.stdout, "the share of the calls is wrong")
    job.require(not list(folder.glob("shmcoll-*")), "its folder was left")


@case
def the_same_times_are_within_the_noise(folder: pathlib.Path) -> None:
    job = shmcoll("compare", stand_in(folder, 2, 2.001))
    job.require(row(job, "in collectives").endswith("%, within the noise"), "it saw a change")


@case
def a_job_that_sleeps_on_one_side(folder: pathlib.Path) -> None:
    for side, verdict in enumerate(["faster", "slower"]):
        sleeper = stand_in(folder, 1, 1, f'[ "$SHMCOLL_ENABLE" != {side} ] || sleep 0.4')
        job = shmcoll("compare", sleeper)
        job.require(f"The job is {verdict} with shmcoll" in job.stdout, f"it should be {verdict}")


@case
def a_report_from_another_node_is_read_from_the_output(folder: pathlib.Path) -> None:
    job = shmcoll("compare", "--runs=2", stand_in(folder, 3, 6, into="| sed 's/^/[0] /' >&2"))
    job.require(row(job, "in collectives").endswith("+100.0%"), "the row is wrong")


@case
def each_run_gets_the_arguments_and_the_input(folder: pathlib.Path) -> None:
    (folder / "input").write_text("data\n")
    body = f'{{ printf "%s\\n" "$LD_PRELOAD" "$@"; cat; }} >>{folder}/seen'
    ways: list[tuple[list[str], str]] = [([], str(LIBRARY)), (["--built-in"], "")]
    for options, preload in ways:
        (folder / "seen").write_text("")
        job = execute(["sh", "-c", 'exec "$@" <"$0"', str(folder / "input"), str(SHMCOLL), "compare",
                       "--runs=1", *options, str(stand_in(folder, 1, 1, body)), *HOSTILE])
        job.require((folder / "seen").read_text().splitlines() == 2 * [preload, *HOSTILE, "data"],
                    "a run got something else")


@case
def a_bad_job_is_refused(folder: pathlib.Path) -> None:
    job = shmcoll("compare", "sh", "-c", "echo its last words; exit 3", status=1, says="status 3")
    job.require("its last words" in job.stderr and not job.stdout, "its output should be shown")
    shmcoll("compare", "true", status=1, says="wrote no report")
    shmcoll("compare", folder / "absent", status=1, says="cannot run")
    shmcoll("compare", "env", "SHMCOLL_ENABLE=1", stand_in(folder, 1, 1), status=1,
            says="sets SHMCOLL_ENABLE itself")
    (folder / "sides").unlink()
    shmcoll("compare", "--plot", folder / "a" / "b", folder / "job", status=1, says="No such file")
    if (folder / "sides").exists():
        raise Failure("the job ran although the plot could not be saved")


@case
def the_plot_shows_the_command_as_text(folder: pathlib.Path) -> None:
    if not shutil.which("gnuplot"):
        raise Skip("gnuplot is not installed")
    job = shmcoll("compare", "--runs=2", "--plot=-", stand_in(folder, 2, 1), "<a>_1 & it's `id`")
    text = " ".join(xml.etree.ElementTree.fromstring(job.stdout).itertext())
    job.require(all(word in text for word in ("a _1", "in collectives: -50.0%", "with shmcoll")),
                "the plot lacks text")
    job.require("uid=" not in text and "in collectives" in job.stderr, "the output is wrong")


@case
def it_takes_its_job_with_it(folder: pathlib.Path) -> None:
    require_sigterm_reaches(["compare"], folder, -signal.SIGTERM)


if __name__ == "__main__":
    run_cases(CASES)
