"""Runs real programs with and without the library, once maint/suites/apps has installed them."""
import argparse
import collections
import dataclasses
import os
import pathlib
import re
import sys
import tempfile
from collections.abc import Callable

HERE = pathlib.Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "mpi"))
from driver import Failure, Job, execute

CPUS = len(os.sched_getaffinity(0))
LEAST_SHARE = 0.99


@dataclasses.dataclass
class Application:
    launcher: list[object]
    # The command for an amount of work on some ranks. It may write input to the current folder.
    command: Callable[[int, int], list[object]]
    work: int
    # Where ranks outnumber CPUs, a call to an MPI that never yields takes milliseconds.
    crowded_work: int
    # The lines of output that must not change.
    answer: str = r"^answer .*"
    # The program must use this one, and in shared memory.
    operation: str = "allreduce"


def lu_command(scalapack: pathlib.Path, problems: int, ranks: int) -> list[object]:
    rows = 2 if ranks % 2 == 0 and ranks > 2 else 1
    sizes = " ".join(str(200 + 20 * problem) for problem in range(problems))
    # In order: titles, output, matrix sizes, block sizes, right-hand sides and their blocks, the
    # grid, the largest residual, and no condition estimates, which hang even without the library.
    lines = ["'LU'", "'MPI'", "'unused'", 6, problems, sizes, sizes, 2, "8 32", 1, 4, 1, 2,
             1, rows, ranks // rows, 1.0, "F"]
    pathlib.Path("LU.dat").write_text("".join(f"{line}\n" for line in lines))
    program = next(scalapack.glob("usr/lib/*/scalapack/mpich-tests/xdlu"))
    return ["env", f"LD_LIBRARY_PATH={program.parents[2]}", program]


def applications(peers: pathlib.Path) -> dict[str, Application]:
    python = peers / "python-apps/bin/python"
    mpich5: list[object] = [peers / "python-apps/bin/mpiexec"]
    return {
        "cg": Application(
            mpich5, lambda work, _: [python, HERE / "poisson.py", "cg", work], 3000, 1),
        "pipecg": Application(
            mpich5, lambda work, _: [python, HERE / "poisson.py", "pipecg", work], 3000, 1,
            operation="iallreduce"),
        "fft": Application(
            mpich5, lambda work, _: [python, HERE / "spectral.py", work], 3000, 30,
            operation="alltoallw"),
        "h5py": Application(
            mpich5, lambda work, _: [python, HERE / "snapshots.py", work], 1000, 30),
        "lammps": Application(
            [peers / "lammps/bin/mpiexec", "--allow-run-as-root", "--oversubscribe"],
            lambda work, _: [peers / "lammps/bin/lmp", "-log", "none", "-var", "steps", work,
                             "-in", HERE / "fluid.lammps"], 2500, 2500),
        # It makes hundreds of communicators, and uses most of them briefly.
        "cp2k": Application(
            [peers / "cp2k/bin/mpiexec", "--allow-run-as-root", "--oversubscribe",
             "--mca", "btl", "self,vader"],
            # Its Open MPI 4.1 says that it accepts GPU buffers, even where there is no GPU.
            lambda work, _: ["env", "SHMCOLL_HOST_BUFFERS=1",
                             f"CP2K_DATA_DIR={peers / 'cp2k/share/cp2k/data'}",
                             peers / "cp2k/bin/cp2k.psmp", "-E", f"STEPS={work}",
                             "-i", HERE / "water.cp2k"], 3, 1,
            answer=r"^ ENERGY\| Total FORCE_EVAL.* (-\d+\.\d{9})"),
        # A line for each problem has its sizes, then times, which are left out, and the verdict.
        "lu": Application(
            ["mpiexec.mpich"], lambda work, ranks: lu_command(peers / "scalapack", work, ranks),
            20, 1, operation="bcast",
            answer=r"^WALL((?: +\d+){7}) .* (PASSED)$|^ *([1-9]\d* tests completed.*)"),
    }


def launch(application: Application, ranks: int, work: int, *before: object) -> Job:
    """Runs it in an empty folder, with the words `before` its launcher."""
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        report = pathlib.Path(folder, "report")
        words = ["env", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1",
                 f"SHMCOLL_REPORT_FILE={report}", *before,
                 *application.launcher, "--bind-to", "core" if ranks <= CPUS else "none",
                 "-n", ranks, *application.command(work, ranks)]
        job = execute([str(word) for word in words], report)
        os.chdir(HERE)
    job.require(job.status == 0, f"the job ended with status {job.status}")
    return job


def answer(application: Application, job: Job) -> list[object]:
    lines = re.findall(application.answer, job.stdout, re.M)
    job.require(lines, "the job gave no answer")
    job.require("FAILED" not in job.stdout, "the program's own check failed")
    return lines


def shared_calls(application: Application, job: Job) -> str:
    job.require(job.reported()[application.operation]["shm"],
                f"no {application.operation} used shared memory")
    paths = sum(job.reported().values(), collections.Counter[str]())
    job.require(paths["shm"] > LEAST_SHARE * paths.total(), "too few calls used shared memory")
    return f"{paths['shm']} of {paths.total()} calls in shared memory"


def check(application: Application, shmcoll: pathlib.Path) -> str:
    """On two ranks a sum has one order, so even floating-point answers must be equal."""
    work = application.work // 10 if CPUS > 1 else application.crowded_work
    wanted = answer(application, launch(application, 2, work))
    preloaded = launch(application, 2, work, shmcoll, "run")
    got = answer(application, preloaded)
    preloaded.require(got == wanted, f"the answer without the library ends with {wanted[-3:]}")
    return f"the same {len(got)} lines of answer; {shared_calls(application, preloaded)}"


def measure(application: Application, shmcoll: pathlib.Path, ranks: int, rounds: int) -> str:
    work = application.work if ranks <= CPUS else application.crowded_work
    return "\n" + launch(application, ranks, work, shmcoll, "compare", "--runs", rounds).stdout


def main() -> int:
    parser = argparse.ArgumentParser(prog="maint/check --apps", add_help=False)
    parser.add_argument("--prefix", type=pathlib.Path, required=True)
    parser.add_argument("--peers", type=pathlib.Path, required=True)
    parser.add_argument("--time", type=int, metavar="RANKS")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("names", nargs="*")
    args = parser.parse_args()
    known = applications(args.peers.resolve())
    if not set(args.names) <= set(known):
        parser.error(f"the applications are {', '.join(known)}")
    if args.rounds < 1 or (args.time is not None and args.time < 2):
        parser.error("there must be at least 1 round and 2 ranks")

    shmcoll = args.prefix.resolve() / "bin/shmcoll"
    status = 0
    for name in args.names or known:
        application = known[name]
        try:
            outcome = (measure(application, shmcoll, args.time, args.rounds) if args.time
                       else check(application, shmcoll))
        except Failure as reason:
            outcome, status = f"FAILED: {reason}", 1
        print(f"{name}: {outcome}", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
