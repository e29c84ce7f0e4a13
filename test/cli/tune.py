"""Tests of shmcoll tune, and of the tuning file in shmcoll info. It runs like command.py."""
import os
import pathlib
import re
import signal

from command import (CASES, SHMCOLL, canned_job, case, launcher, require_sigterm_reaches, script,
                     shmcoll)
from driver import Failure, execute, run_cases

CASES.clear()

WINS = ("job 4 single Some MPI", "timing 1 bcast 8", "timing 2 bcast 8",
        "rule bcast 449 1536 1.25 lines", "rule barrier 0 4294967295 2.00 release_gather", "done 2")
RULES = ["bcast 4 449 1536 lines", "barrier 4 0 max release_gather"]
OLD = "version 1\nbcast 4 0 8 lines\n"


def require_rules(text: str, wanted: list[str]) -> None:
    lines = [" ".join(line.partition("#")[0].split()) for line in text.splitlines()]
    if [line for line in lines if line] != ["version 1", *wanted]:
        raise Failure(f"the rules should be {wanted}:\n{text}")


def require_untouched(path: pathlib.Path, text: str) -> None:
    if path.read_text() != text or list(path.parent.glob(".*")):
        raise Failure("the older file was changed, or a draft was left")


def tuning_line(path: object) -> str:
    return "".join(re.findall(r"^Tuning: +(.*)", shmcoll("info", SHMCOLL_TUNING_FILE=path).stdout,
                              re.M))


@case
def mistakes_are_named(_: pathlib.Path) -> None:
    for line, says in {"--ops bcast,scam": '"scam"', "--ops=": '""', "--rounds 1": "from 4 to",
                       "--longest 1G": "256MiB", "-o": "'o'", "-n 2 mpiexec": "launcher"}.items():
        shmcoll("tune", *line.split(), status=2, says=says)


@case
def a_real_job_gives_a_good_file(folder: pathlib.Path) -> None:
    # Settings that would hide the built-in choice are ignored.
    job = shmcoll("tune", "-o", folder / "out", "--longest=8", "--rounds=4", *launcher(), "-n", 2,
                  SHMCOLL_BCAST_ALGORITHM="host", SHMCOLL_TUNING_FILE=folder / "absent")
    job.require(len(re.findall(r"^\[round 1/4\] timing \w+$", job.stderr, re.M)) == 9,
                "each operation should show progress")
    job.require(not job.messages(), "the library should be quiet")
    job.require(re.search(r"/out \(\d+ rules?", tuning_line(folder / "out")), "info refuses it")


@case
def a_job_without_shared_memory_fails(folder: pathlib.Path) -> None:
    job = shmcoll("tune", "-o", folder / "out", *launcher(), "-n", 2, SHMCOLL_LIMIT=0, status=1,
                  says="limit reached")
    job.require(not (folder / "out").exists(), "it wrote a file")


@case
def wins_become_rules(folder: pathlib.Path) -> None:
    job = canned_job(folder, "a warning", *WINS)
    for name in ("-", "/dev/stdout"):
        require_rules(shmcoll("tune", "-o", name, job, says="a warning").stdout, RULES)
    done = execute(["env", f"--chdir={folder}", str(SHMCOLL), "tune", str(job)])
    done.require(f"{folder.resolve()}/shmcoll.tuning" in done.stderr, "the file is not named")
    require_rules((folder / "shmcoll.tuning").read_text(), RULES)
    quiet = canned_job(folder, "job 4 stream Some MPI", "done 0")
    require_rules(shmcoll("tune", "-o-", quiet, says="nothing beat").stdout, [])


@case
def other_rules_and_comments_are_kept(folder: pathlib.Path) -> None:
    real, link = folder / "real", folder / "link"
    real.write_bytes(b"# mine\r\nversion 1\r\n\r\nbcast 4 0 8 lines\rbcast 9 0 8 lines # too\r\n"
                     b"bcast 2-5 1M max lines\nreduce 4 0 8 sliced")
    real.chmod(0o640)
    link.symlink_to(real)
    for _ in range(2):
        job = shmcoll("tune", "-o", link, "--ops=bcast,barrier", canned_job(folder, *WINS))
        require_rules(real.read_text(),
                      ["bcast 9 0 8 lines", "bcast 2-3 1MiB max lines", "bcast 5 1MiB max lines",
                       "reduce 4 0 8 sliced", *RULES])
    job.require("# mine" in real.read_text() and "# too" in real.read_text(), "a comment is lost")
    job.require(link.is_symlink() and real.stat().st_mode & 0o777 == 0o640, "link or mode changed")


@case
def a_failure_keeps_the_old_file(folder: pathlib.Path) -> None:
    old = folder / "old"
    old.write_text(OLD)
    shmcoll("tune", "-o", old, "false", status=1, says="false failed")
    for lines in (WINS[:-1], WINS[:3] + WINS[4:]):
        shmcoll("tune", "-o", old, canned_job(folder, *lines), status=1, says="without the job's")
    job = canned_job(folder, *WINS)
    shmcoll("tune", "-o", old, script(folder / "late", f"{job}; exit 3"), status=1, says="status 3")
    # Like a full disk. The messages go through a pipe, which has no such limit.
    full = execute(["sh", "-c", '(trap "" XFSZ; ulimit -f 0; exec "$@") 2>&1 | cat', "sh",
                    str(SHMCOLL), "tune", "-o", str(old), str(job)])
    full.require("cannot write" in full.stdout, "the failure to write is not reported")
    require_sigterm_reaches(["tune", "-o", str(old)], folder, -signal.SIGTERM)
    require_untouched(old, OLD)


@case
def another_kind_of_file_is_left_alone(folder: pathlib.Path) -> None:
    for text in ("precious", "version 2\n"):
        (folder / "old").write_text(text)
        shmcoll("tune", "-o", folder / "old", "false", status=1, says="left alone: line 1")
        require_untouched(folder / "old", text)
    shmcoll("tune", "-o", folder, "false", status=1, says="Is a directory")
    shmcoll("tune", "-o", folder / "a" / "b", "false", status=1, says="No such file")


@case
def info_shows_the_file(folder: pathlib.Path) -> None:
    (folder / "good").write_text(f"{OLD}scan 8-64 0 8 lines\nscan 4 0 8 lines\n")
    (folder / "bad").write_text(f"{OLD}\noops\n")
    os.mkfifo(folder / "pipe")
    for path, wanted in {"": "none", folder / "good": "(3 rules, for 4, 8-64 ranks)",
                         folder / "bad": "(not used: line 4: ", folder / "absent": "No such file",
                         folder / "pipe": "not a regular file"}.items():
        if wanted not in tuning_line(path):
            raise Failure(f"info says {tuning_line(path)!r}, not {wanted!r}")


if __name__ == "__main__":
    run_cases(CASES)
