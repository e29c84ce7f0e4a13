"""Containers, kills, neighbours and long waits. maint/suites/survival asks for more:

  TEST_KILLS    how many jobs to kill; 10 by default
  TEST_CGROUPS  if set, a control group may be made for a job
"""
import concurrent.futures
import contextlib
import os
import pathlib
import random
import re
import stat
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence

from catalog import WORLD_IN_SHM, add, sequence
from driver import TIME_LIMIT_SECONDS, Failure, Job, Skip, launch, verify


def require(condition: object, message: str) -> None:
    if not condition:
        raise Failure(message)


@contextlib.contextmanager
def private_shm(size: str) -> Iterator[tuple[list[str], pathlib.Path]]:
    """Yields a wrapper that runs a job with a /dev/shm of its own, and the way there from outside.
    Whatever a killed host leaves goes with it."""
    script = f"mount -t tmpfs -o size={size} tmpfs /dev/shm && echo mounted && read -r _"
    with subprocess.Popen(["unshare", "--map-root-user", "--mount", "--ipc", "sh", "-c", script],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as keeper:
        if not keeper.stdout or not keeper.stdout.readline():
            raise Skip("a private /dev/shm cannot be mounted")
        yield (["nsenter", f"--target={keeper.pid}", "--user", "--mount", "--ipc",
                "--preserve-credentials"], pathlib.Path(f"/proc/{keeper.pid}/root/dev/shm"))


def our_names(folder: pathlib.Path) -> set[str]:
    return {path.name for path in folder.glob("shmcoll*")}


def in_shell(script: str, *arguments: str) -> list[str]:
    return ["sh", "-c", script, *(arguments or ["sh"])]


# ---- Short of room ----

def small_dev_shm() -> None:
    with private_shm("32m") as (wrapper, folder):
        program = "survival hoard count=2000 path=any"
        try:
            job = verify(program, 2, {}, wrapper)
        except Failure as failure:
            if launch(program, 2, {"SHMCOLL_LIMIT": 0}, wrapper).status != 0:
                raise Skip("the host MPI fails this by itself") from failure
            raise
        paths = job.reported()["allreduce"]
        job.require(paths["shm"] > 100 and paths["shm-full"] > 100, "/dev/shm should fill midway")
        job.require(not our_names(folder), "names are left")


add("survival: 2000 communicators in a /dev/shm of 32 MB", small_dev_shm)
FEW_DESCRIPTORS = in_shell('ulimit -n 256 && exec "$@"')
add("survival: 1200 communicators and 256 descriptors", verify,
    "survival hoard count=1200 path=shm", 2, {}, FEW_DESCRIPTORS)
add("survival: 300 nonblocking first calls and 256 descriptors", verify,
    "survival hoard-nonblocking count=300", 2, {}, FEW_DESCRIPTORS)


# ---- Kills and neighbours ----

def kill_a_job(wrapper: Sequence[str], dice: random.Random, number: int) -> bool:
    """Returns whether the job was certain to get through MPI_Init."""
    after_init = number % 4 < 2
    when = (f"victim={dice.randrange(2)} microseconds={dice.randrange(20000)}" if after_init else
            f"microseconds={dice.randrange(150000)}" if number % 4 == 2 else "while-named=1")
    # Some launchers end with the status that the driver takes for a hang.
    job = launch(f"survival churn {when}", 2, {}, [*wrapper, *in_shell('! "$@"')])
    job.require(job.status == 0 and "survival.c" not in job.stderr, "it should have been killed")
    return after_init


def kills() -> None:
    wanted = int(os.environ.get("TEST_KILLS", "10"))
    dice = random.Random(wanted)
    killed = in_set_up = 0
    with private_shm("50%") as (wrapper, folder):
        while killed < wanted:
            before = our_names(folder)
            started = kill_a_job(wrapper, dice, killed)
            after = our_names(folder)
            require(not (started and before & after), f"job {killed} did not sweep {before}")
            killed += 1
            in_set_up += bool(after - before)
        require(in_set_up, "no kill came during set-up")
        verify(WORLD_IN_SHM, 2, {}, wrapper).require(not our_names(folder), "names are left")
    print(f"# {in_set_up} of {killed} kills left a name for the next job to sweep")


add("survival: kills leave nothing for long", kills)


def await_lasting_names(folder: pathlib.Path, job: concurrent.futures.Future[Job]) -> set[str]:
    for _ in range(2 * TIME_LIMIT_SECONDS):
        names = our_names(folder)
        time.sleep(0.5)
        if names and names == our_names(folder):
            return names
        if job.done():
            job.result()
            break
    raise Failure("the job was never seen in set-up")


def neighbour_in_set_up() -> None:
    with private_shm("50%") as (wrapper, folder), tempfile.TemporaryDirectory() as scratch, \
            concurrent.futures.ThreadPoolExecutor() as pool:
        go_on = pathlib.Path(scratch, "go")
        held = pool.submit(verify, f"survival held-in-set-up until={go_on}", 2, {}, wrapper)
        try:
            names = await_lasting_names(folder, held)
            for name in names:
                require(stat.S_IMODE((folder / name).stat().st_mode) == 0o600, f"{name} is open")
            verify(WORLD_IN_SHM, 2, {}, wrapper)
            require(our_names(folder) == names, "the second job took a name of the first")
        finally:
            go_on.touch()
        held.result().require(not our_names(folder), "names are left")


def two_jobs() -> None:
    with concurrent.futures.ThreadPoolExecutor() as pool:
        jobs = [pool.submit(verify, sequence(seed, 300, 70000), 2, {"SHMCOLL_WAIT": "yield"})
                for seed in (71, 72)]
        for job in jobs:
            job.result()


add("survival: a job in set-up keeps its names", neighbour_in_set_up)
add("survival: two jobs at once", two_jobs)


# ---- Crowding ----

def verify_crowding(crowded: bool, wrapper: Sequence[str]) -> None:
    job = verify(WORLD_IN_SHM, 2, {}, wrapper)
    job.require(("crowded" in job.report) == crowded, f"crowded should be {crowded}")


def crowded_by_affinity() -> None:
    verify_crowding(True, ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))])


def write_quota(group: pathlib.Path, cpus: float) -> None:
    period = 100000
    if (group / "cpu.max").exists():
        (group / "cpu.max").write_text(f"{cpus * period:.0f} {period}")
    else:
        (group / "cpu.cfs_period_us").write_text(str(period))
        (group / "cpu.cfs_quota_us").write_text(f"{cpus * period:.0f}")


def crowded_by_quota() -> None:
    if not os.environ.get("TEST_CGROUPS") or len(os.sched_getaffinity(0)) < 2:
        raise Skip("it needs TEST_CGROUPS and two CPUs")
    groups = pathlib.Path("/proc/self/cgroup").read_text()
    old = re.findall(r"^\d+:(?:\w+,)*cpu(?:,\w+)*:(.*)$", groups, re.M)
    own = f"cpu{old[0]}" if old else "".join(re.findall(r"^0::/(.*)$", groups, re.M))
    group = pathlib.Path("/sys/fs/cgroup", own, f"shmcoll-test-{os.getpid()}")
    with contextlib.ExitStack() as cleanup:
        try:
            group.mkdir()
            cleanup.callback(group.rmdir)
            write_quota(group, 2)
        except OSError as error:
            raise Skip(f"no control group with a quota can be made: {error.strerror}") from error
        wrapper = in_shell('echo $$ >"$0/cgroup.procs" && exec "$@"', str(group))
        verify_crowding(False, wrapper)
        write_quota(group, 1.5)
        verify_crowding(True, wrapper)


add("survival: crowded by affinity", crowded_by_affinity)
add("survival: crowded by a CPU quota", crowded_by_quota)


# ---- Long waits ----

def sleeping() -> None:
    job = verify("survival sleeper", 2, {"SHMCOLL_WAIT": "sleep"})
    (line, share), = re.findall(r"^(waiting took ([\d.]+)%.*)$", job.stdout, re.M)
    job.require(float(share) < 5, "a sleeping rank should leave its core to others")
    print(f"# {line}")


def hang_report(arguments: str, name: str) -> None:
    job = verify(f"survival late {arguments}", 2, {"SHMCOLL_TIMEOUT": 1}, messages=1)
    job.require(re.fullmatch(rf"shmcoll: rank 0 of .*{name}.* has waited \d s in barrier "
                             r"\(call \d+\); not arrived: rank 1, last in allreduce \(call \d+\)",
                             job.messages()[0]), "the report should explain the wait")


add("survival: a sleeping rank rests and serves messages", sleeping)
add("survival: hang report of the world", hang_report, "", "MPI_COMM_WORLD")
add("survival: hang report of a named communicator", hang_report, "name=rows", "rows")
