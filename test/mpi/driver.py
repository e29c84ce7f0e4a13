"""Launches the MPI test programs, and holds the library's report against the calls they announce.

The environment says what to test:
  MPIEXEC            the launcher, with any options it needs
  TEST_PROGRAMS_DIR  the folder of the built programs
  TEST_PRELOAD       the library to preload; empty if the MPI has it built in
  TEST_CASES         a regular expression that picks cases by name; all by default
  TEST_SECONDS       the time limit of each job; 120 by default
"""
import collections
import dataclasses
import os
import pathlib
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence

Settings = Mapping[str, object]
Counts = collections.Counter[str]

PRELOAD = os.environ.get("TEST_PRELOAD", "")
TIME_LIMIT_SECONDS = int(os.environ.get("TEST_SECONDS", "120"))
TIMED_OUT = (124, 137)
SKIPPED = "skipped: "

# The host's traffic stays in shared memory or on the loopback interface.
LOCAL_TRANSPORTS = {"UCX_TLS": "sm,self", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo",
                    "I_MPI_FABRICS": "shm", "OMPI_MCA_pml": "ob1", "OMPI_MCA_osc": "sm,rdma",
                    "OMPI_MCA_btl": "self,sm,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
# Open MPI's vector loops saturate where its others wrap, in the calls that are left to it.
RIGHT_SUMS = {"OMPI_MCA_op": "^avx"}
# When a rank crashes, Debian's libfabric would otherwise leave a file in the current folder.
NO_CRASH_FILES = {"IPATH_NO_BACKTRACE": "1"}


class Failure(Exception):
    """The case failed, for the reason given."""


class Skip(Exception):
    """The case cannot run here, for the reason given."""


@dataclasses.dataclass
class Job:
    """A finished command, with the library's report if it wrote one."""
    command: str
    status: int
    stdout: str
    stderr: str
    report: str

    def require(self, condition: object, message: str) -> None:
        if condition:
            return
        output = [line for line in self.stdout.splitlines() if not line.startswith("call ")]
        details = [self.command, *output[-30:], *self.stderr.splitlines()[:60], self.report]
        raise Failure("\n".join([message, *details]))

    def messages(self) -> list[str]:
        return [line for line in self.stderr.splitlines() if line.startswith("shmcoll:")]

    def announced(self) -> dict[str, Counts]:
        """For each operation, how many calls rank 0 meant to take each path."""
        paths: dict[str, Counts] = collections.defaultdict(collections.Counter)
        for name, path in re.findall(r"^call MPI_(\w+?)(?:_c)? (\S+)$", self.stdout, re.M):
            paths[name.lower()][path] += 1
        return paths

    def reported(self) -> dict[str, Counts]:
        paths: dict[str, Counts] = collections.defaultdict(collections.Counter)
        pattern = r"^shmcoll: (\w+) shm=(\d+) host=(\d+)(?: \((.+)\))?$"
        for name, shm, host, reasons in re.findall(pattern, self.report, re.M):
            self.require(name not in paths, f"{name} is reported twice")
            counts = collections.Counter(
                {reason: int(calls) for reason, calls in re.findall(r"([a-z-]+) (\d+)", reasons)})
            self.require(counts.total() == int(host), f"the reasons for {name} do not add up")
            paths[name] = counts + collections.Counter(shm=int(shm))
        return paths

    def algorithms(self, operation: str) -> set[str]:
        lines = re.findall(rf"^shmcoll: algorithms for {operation}:(.*)$", self.report, re.M)
        return set(re.findall(r"(\w+)=[1-9]", "".join(lines)))

    def memory(self, figure: str) -> int:
        found = re.findall(rf"^shmcoll: memory .*\b{figure}=(\d+)", self.report, re.M)
        self.require(len(found) == 1, f"the report has no single figure for {figure} memory")
        return int(found[0])

    def require_finished(self) -> None:
        for line in self.stdout.splitlines():
            if line.startswith(SKIPPED) and self.status == 0:
                raise Skip(line.removeprefix(SKIPPED))
        self.require(self.status == 0, f"the job ended with status {self.status}")
        self.require("finished" in self.stdout.splitlines(), "the program did not finish")

    def require_paths_inside_mpich(self) -> None:
        """MPICH adds collectives of its own, and answers invalid, empty and one-rank calls before
        the library sees them. Each call that does arrive is counted on some path."""
        announced, reported = self.announced(), self.reported()
        foreseen = {path for paths in announced.values() for path in paths} | {"shm"}
        for name, got in reported.items():
            self.require("any" in foreseen or set(got) <= foreseen, f"{name} took {dict(got)}")
        alone = re.findall(r" -n (\d+) ", self.command) == ["1"]
        for name, wanted in announced.items():
            missing = set(wanted) - set(reported[name]) - {"any", "invalid", "empty"}
            self.require(alone or not missing, f"no {name} took the path {missing}")

    def require_announced_paths(self) -> None:
        announced, reported = self.announced(), self.reported()
        self.require(announced, "the program made no collective call")
        if not PRELOAD:
            self.require_paths_inside_mpich()
            return
        for name in sorted({*announced, *reported}):
            wanted, got = announced[name], reported[name]
            missing = wanted - got - collections.Counter(any=wanted["any"])
            self.require(not missing and wanted.total() == got.total(),
                         f"{name} should have taken {dict(wanted)}, but took {dict(got)}")


def require_preload() -> None:
    if not PRELOAD:
        raise Skip("nothing is preloaded")


def program_path(name: str) -> pathlib.Path:
    return pathlib.Path(os.environ.get("TEST_PROGRAMS_DIR", "."), name).resolve()


def assignments(settings: Settings) -> list[str]:
    return [f"{name}={value}" for name, value in settings.items() if value is not None]


def job_environment() -> dict[str, str]:
    """The caller's environment, with none of its settings."""
    inherited = {name: value for name, value in os.environ.items()
                 if not name.startswith(("SHMCOLL_", "MPIR_CVAR_"))}
    return LOCAL_TRANSPORTS | RIGHT_SUMS | NO_CRASH_FILES | inherited


def execute(command: Sequence[str], report: pathlib.Path | None = None) -> Job:
    """Runs a command under the time limit."""
    # Files, because a rank that outlives its launcher would keep a pipe open.
    with tempfile.TemporaryFile("w+", errors="replace") as out, \
            tempfile.TemporaryFile("w+", errors="replace") as err:
        status = subprocess.run(["timeout", "--kill-after=5", str(TIME_LIMIT_SECONDS), *command],
                                env=job_environment(), stdin=subprocess.DEVNULL,
                                stdout=out, stderr=err, check=False).returncode
        out.seek(0)
        err.seek(0)
        job = Job(shlex.join(command), status, out.read(), err.read(),
                  report.read_text() if report and report.exists() else "")
    job.require(status not in TIMED_OUT, f"killed, or still running after {TIME_LIMIT_SECONDS} s")
    return job


def launch(program: str, ranks: int | Sequence[Settings], settings: Settings | None = None,
           wrapper: Sequence[str] = (), may_abort: bool = False) -> Job:
    """Runs "NAME SCENARIO ARGUMENT..." on a number of ranks, or on one per item of `ranks`, with
    those settings added. A setting of None is left unset. `wrapper` goes before the launcher."""
    if not os.environ.get("MPIEXEC"):
        raise Skip("MPIEXEC names no launcher")
    name, *arguments = program.split()
    path = program_path(name)
    groups = [(ranks, {})] if isinstance(ranks, int) else [(1, own) for own in ranks]
    with tempfile.TemporaryDirectory() as folder:
        report, errors = pathlib.Path(folder, "report"), pathlib.Path(folder, "errors")
        errors.touch()
        # A launcher that is told to abort may drop what the ranks have just printed.
        past_launcher = ["sh", "-c", 'exec "$@" 2>>"$0"', str(errors)] if may_abort else []
        common: Settings = {"LD_PRELOAD": PRELOAD or None, "SHMCOLL_REPORT_FILE": report,
                            "SHMCOLL_WARM_UP": 0, **(settings or {})}
        parts = [[":", "-n", str(count), "env", *assignments({**common, **own}), *past_launcher,
                  str(path), *arguments] for count, own in groups]
        words = [word for part in parts for word in part][1:]
        job = execute([*wrapper, *shlex.split(os.environ["MPIEXEC"]), *words], report)
        job.stderr += errors.read_text(errors="replace")
        return job


def verify(program: str, ranks: int | Sequence[Settings], settings: Settings | None = None,
           wrapper: Sequence[str] = (), messages: int = 0) -> Job:
    """Launches a job that must succeed, take the paths it announces and stay within its limit."""
    job = launch(program, ranks, settings, wrapper)
    job.require_finished()
    job.require_announced_paths()
    job.require(job.memory("used") <= job.memory("peak") <= job.memory("limit"),
                "the limit on shared memory was exceeded")
    job.require(len(job.messages()) == messages, f"the library should print {messages} message(s)")
    return job


def run_cases(cases: Mapping[str, Callable[[], object]]) -> None:
    """Prints the results in the Test Anything Protocol, where the exit status is not the verdict."""
    chosen = [name for name in cases if re.search(os.environ.get("TEST_CASES", ""), name)]
    if not chosen:
        print("Bail out! TEST_CASES matches no case")
        return
    print(f"1..{len(chosen)}")
    for number, name in enumerate(chosen, 1):
        started = time.monotonic()
        try:
            cases[name]()
            print(f"ok {number} - {name} ({time.monotonic() - started:.1f} s)", flush=True)
        except Skip as reason:
            print(f"ok {number} - {name} # SKIP {reason}", flush=True)
        except Failure as reason:
            lines = [f"not ok {number} - {name}", *str(reason).splitlines()]
            print("\n# ".join(lines), flush=True)
