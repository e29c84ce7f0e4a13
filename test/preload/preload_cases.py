"""How the preloaded library gets into a process, and who else is there.

test/mpi/driver.py says how to choose the MPI.
TEST_MPI4PY may name a Python that has mpi4py for it."""
import functools
import os
import pathlib
import shutil
import sys
import tempfile
from collections.abc import Callable

HERE = pathlib.Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "mpi"))
from driver import PRELOAD, Job, Settings, Skip, execute, launch, program_path, run_cases, verify

BUILT = program_path("..")
MODULES = BUILT / "preload" / ".libs"
LOAD = f"{sys.executable} -B {HERE}/load.py {MODULES}/module.so"
PATHS: dict[str, Settings] = {"shm": {}, "limit": {"SHMCOLL_LIMIT": 0}}


def missing_back_end() -> None:
    with tempfile.TemporaryDirectory() as folder:
        prefix = pathlib.Path(folder).resolve()
        (prefix / "lib").mkdir()
        alone = shutil.copy(PRELOAD, prefix / "lib")
        job = launch("communicators world path=none", 2, {"LD_PRELOAD": alone})
    job.require_finished()
    job.require(len(job.messages()) == 1 and not job.report and
                f"./configure --prefix={prefix} MPICC=" in job.messages()[0],
                "one line should say how to build the back end")


def serial_stubs() -> None:
    job = execute(["env", f"LD_PRELOAD={PRELOAD}", sys.executable, "-B", f"{HERE}/load.py",
                   f"{MODULES}/stubs.so"])
    job.require((job.status, job.stdout, job.stderr) == (0, "stub\n", ""), "it is disturbed")


def profiled(binding: str, *libraries: object) -> Job:
    """Runs a Fortran rank and a C rank through 9 barriers, 3 of them in warm-up."""
    if not (BUILT / "fortran" / binding).exists():
        raise Skip("configure found no Fortran compiler for this binding")
    job = launch(f"../fortran/{binding} mixed", [{}, {"TEST_LANGUAGE": "c"}],
                 {"SHMCOLL_WARM_UP": None, "LD_PRELOAD": ":".join(map(str, libraries))})
    job.require_finished()
    return job


def profiler_after_us(binding: str) -> None:
    job = profiled(binding, PRELOAD, MODULES / "profiler.so")
    job.require_announced_paths()
    job.require(job.stderr.count("profiler: barrier") == 2 * 3,
                "the profiler should see each barrier that is left to the host, once")


def profiler_before_us(binding: str) -> None:
    job = profiled(binding, MODULES / "profiler.so", PRELOAD)
    job.require("barrier" not in job.reported() and job.reported()["allreduce"]["shm"],
                "the profiler should keep the barriers of both languages, and nothing else")


CASES: dict[str, Callable[[], object]] = {
    "an MPI that Python loads privately":
        functools.partial(verify, f"{LOAD} collectives path=shm", 2),
    "_c forms that do not fit the host's int forms":
        functools.partial(verify, f"{LOAD} too-large", 3, PATHS["limit"]),
    "a missing back end": missing_back_end,
    "a serial library with stubs for MPI": serial_stubs,
}
for path, settings in PATHS.items():
    CASES[f"_c forms found at run time, path {path}"] = functools.partial(
        verify, f"{LOAD} looked-up path={path}", 3, settings)
    if python := os.environ.get("TEST_MPI4PY"):
        CASES[f"mpi4py, path {path}"] = functools.partial(
            verify, f"{python} -B {HERE}/with_mpi4py.py {path}", 3, settings)
for binding in ("mpif_h", "mpi_f08"):
    CASES[f"a profiler after us, with {binding}"] = functools.partial(profiler_after_us, binding)
    CASES[f"a profiler before us, with {binding}"] = functools.partial(profiler_before_us, binding)

if __name__ == "__main__":
    run_cases(CASES)
