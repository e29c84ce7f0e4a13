"""Runs a test on the host alone and with the library, and compares the outcomes."""
import collections
import dataclasses
import functools
import hashlib
import json
import os
import pathlib
import re
import shlex
import tempfile
from collections.abc import Callable, Iterable, Sequence

from driver import PRELOAD, Failure, Job, Settings, Skip, assignments, execute, job_environment
from host_settings import HOST_SETTINGS
from testlist import count_calls

PASSED, SKIPPED, FAILED, HUNG = "passed", "skipped", "failed", "hung"
IMPROVEMENTS = {(HUNG, FAILED), (HUNG, PASSED), (FAILED, PASSED)}
# These make a barrier and a nonblocking call in opposite orders on different ranks. MPI forbids that
# and MPICH lets it pass; the library must say so.
OUT_OF_ORDER = {"test_ulfm.TestULFMWorld.testIAgree"}
MISMATCH = re.compile(r"shmcoll.*: rank \d+ of .* calls (allreduce|barrier);")
RERUNS = 2
# A test that hangs alone gets no longer than this to show that it ends with the library.
SECONDS_AFTER_HANG = 5


@functools.cache
def private_shm() -> list[str]:
    """A host that is killed leaves files in /dev/shm, so a job gets its own where it may."""
    wrapper = ["unshare", "--map-root-user", "--mount", "--ipc", "sh", "-c",
               'mount -t tmpfs tmpfs /dev/shm && exec "$@"', "sh"]
    return wrapper if execute([*wrapper, "true"]).status == 0 else []


@dataclasses.dataclass
class Run:
    """One run of a test, which may take several jobs and have many named parts."""
    settings: Settings
    seconds: int
    outcomes: dict[str, str] = dataclasses.field(default_factory=dict)
    output: dict[str, str] = dataclasses.field(default_factory=dict)

    def launch(self, name: Callable[[], str], ranks: int, command: Sequence[str],
               succeeded: Callable[[Job], bool]) -> bool:
        """Runs a job. If it goes wrong, that is the outcome of the part that `name` then gives."""
        with tempfile.TemporaryDirectory() as folder:
            words = ["env", f"--chdir={folder}", f"TMPDIR={folder}", *assignments(HOST_SETTINGS),
                     *private_shm(), "timeout", "--kill-after=2", str(self.seconds),
                     *shlex.split(os.environ["MPIEXEC"]), "-n", str(ranks),
                     "env", *assignments(self.settings), *command]
            outcome = HUNG
            try:
                job = execute(words)
                outcome = FAILED
                job.require(job.status == 0 and succeeded(job), f"its status is {job.status}")
            except Failure as reason:
                part = name()
                self.outcomes[part], self.output[part] = outcome, str(reason).partition("\n")[2]
                return False
        return True


Test = Callable[[Run], None]


def fingerprint(folders: Iterable[pathlib.Path]) -> str:
    """Changes with any file under the folders, the host's settings and the kernel."""
    files = [(str(path), path.lstat().st_size, path.lstat().st_mtime_ns)
             for folder in folders for path in sorted(folder.rglob("*"))
             if not path.is_dir() and path.suffix not in (".pyc", ".log")]
    settings = sorted(item for item in job_environment().items()
                      if re.match("MPI|OMPI|PMIX|PRTE|HYDRA|UCX|FI_|HWLOC|LD_|PYTHON", item[0]))
    machine = os.uname().release, len(os.sched_getaffinity(0))
    return hashlib.sha256(repr((files, settings, machine)).encode()).hexdigest()


class Suite:
    """Tests that share a time limit, a cache and a report."""

    def __init__(self, folder: pathlib.Path, key: str, seconds: int) -> None:
        """The host's outcomes stay in the folder for as long as the key is the same."""
        self.cache, self.report = folder / "alone.json", folder / "report"
        self.key, self.seconds = key, seconds
        folder.mkdir(parents=True, exist_ok=True)
        self.report.write_text("")
        saved = json.loads(self.cache.read_text()) if self.cache.exists() else {}
        self.known: dict[str, tuple[dict[str, str], bool]] = saved.get(key, {})
        self.tally = collections.Counter[str]()

    def alone(self, name: str, test: Test, seconds: int) -> Run:
        run = Run({}, seconds)
        test(run)
        # A failure by chance would excuse the library's from then on, so it must come twice.
        repeated = name in self.known and self.known[name][0] == run.outcomes
        self.known[name] = run.outcomes, repeated or not run.output
        draft = self.cache.with_suffix(".new")
        draft.write_text(json.dumps({self.key: self.known}))
        draft.replace(self.cache)
        return run

    def preloaded(self, test: Test, seconds: int) -> Run:
        run = Run({"LD_PRELOAD": PRELOAD, "SHMCOLL_WARM_UP": 0, "SHMCOLL_REPORT_FILE": self.report},
                  seconds)
        test(run)
        return run

    def compare(self, name: str, test: Test) -> None:
        """A part differs if no run with the library has an outcome that the host had alone,
        unless the library's is better or is the error that is due."""
        outcomes, trusted = self.known.get(name, ({}, False))
        alone = [Run({}, 0, outcomes) if trusted else self.alone(name, test, self.seconds)]
        hangs = set(alone[0].outcomes.values()) == {HUNG}
        preloaded = [self.preloaded(test, min(self.seconds, SECONDS_AFTER_HANG) if hangs
                                    else self.seconds)]
        self.tally.update(alone[0].outcomes.values())

        def seen(runs: list[Run], part: str) -> list[str]:
            return [run.outcomes.get(part, "absent") for run in runs]

        def describe(part: str) -> str:
            return (f"{part}: alone {', '.join(seen(alone, part))}; "
                    f"with the library {', '.join(seen(preloaded, part))}")

        def better(part: str) -> bool:
            return all((before, after) in IMPROVEMENTS
                       for before in seen(alone, part) for after in seen(preloaded, part))

        def refused(part: str) -> bool:
            return part in OUT_OF_ORDER and any(
                run.outcomes.get(part) == FAILED and MISMATCH.search(run.output[part])
                for run in preloaded)

        def differs(part: str) -> bool:
            return (set(seen(alone, part)).isdisjoint(seen(preloaded, part))
                    and not better(part) and not refused(part))

        doubtful = list(filter(differs, alone[0].outcomes | preloaded[0].outcomes))
        while any(map(differs, doubtful)) and len(alone) <= RERUNS:
            # More time tells a test that is slow from one that hangs.
            alone.append(self.alone(name, test, 2 * self.seconds))
            preloaded.append(self.preloaded(test, 2 * self.seconds))

        for part, outcome in alone[0].outcomes.items():
            if better(part):
                print(f"# better with the library: {describe(part)}")
            elif refused(part):
                print(f"# refused as out of order: {describe(part)}")
            elif outcome in (FAILED, HUNG) and part not in doubtful:
                print(f"# {part}: {outcome} both alone and with the library")
        for part in doubtful:
            if not differs(part):
                print(f"# unsteady: {describe(part)}")
        if different := list(filter(differs, doubtful)):
            output = alone[-1].output | preloaded[-1].output
            raise Failure("\n".join([*map(describe, different), output.get(different[0], "")]))

    def require_meaningful(self) -> None:
        """Outcomes also agree if nothing can start, or if the library is never used."""
        if not self.tally:
            raise Skip("no test of this suite was chosen")
        print("# on the host alone:",
              ", ".join(f"{count} {name}" for name, count in self.tally.items()))
        if not self.tally[PASSED]:
            raise Failure("no test passes on the host alone")
        total = count_calls(self.report.read_text())
        if not total["shm"]:
            raise Failure(f"no call ran in shared memory: {dict(total)}")
