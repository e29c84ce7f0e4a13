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
                 {"SHMCOLL_WARM_UP": 5, "LD_PRELOAD": ":".join(map(str, libraries))})
    job.require_finished()
    return job


def barriers_profiled(job: Job) -> int:
    return job.stderr.count("profiler: barrier")


def profiler_after_us(binding: str) -> None:
    """A binding that calls PMPI_Barrier hides one rank from the profiler, as it does without us."""
    ranks_seen = barriers_profiled(profiled(binding, MODULES / "profiler.so")) // 9
    job = profiled(binding, PRELOAD, MODULES / "profiler.so")
    job.require_announced_paths()
    job.require(ranks_seen and barriers_profiled(job) == ranks_seen * 3,
                "the profiler should see each barrier that is left to the host, once")


def profiler_before_us(binding: str) -> None:
    alone = barriers_profiled(profiled(binding, MODULES / "profiler.so"))
    job = profiled(binding, MODULES / "profiler.so", PRELOAD)
    job.require_announced_paths()
    job.require(alone and barriers_profiled(job) == alone, "the profiler should miss no barrier")


def profiler_on_one_rank() -> None:
    profiler = {"LD_PRELOAD": f"{MODULES}/profiler.so:{PRELOAD}"}
    job = verify("communicators world path=shm", [{}, profiler])
    job.require(barriers_profiled(job), "the profiler should see its rank's barriers")


def stubs_beside_the_mpi(serial_first: bool) -> None:
    stubs = MODULES / "stubs.so"
    settings = {"TEST_SOLVE_FIRST": stubs if serial_first else None}
    program = f"{LOAD} beside-stubs library={stubs}"
    if launch(program, 2, {**settings, "LD_PRELOAD": None}).status != 0:
        raise Skip("this MPI makes itself global")
    verify(program, 2, settings)


def rank_without_the_library() -> None:
    job = launch(f"{LOAD} give-up seconds=25", [{"LD_PRELOAD": None}, {}], may_abort=True)
    job.require(len(job.messages()) == 1 and "LD_PRELOAD reaches every rank" in job.messages()[0],
                "the rank that waits should name the likely cause")


def disguised(module: str, version: str) -> Settings:
    return {"LD_PRELOAD": f"{PRELOAD}:{MODULES / module}", "TEST_LIBRARY_VERSION": version}


def require_mpich_abi() -> None:
    if not launch("communicators world path=shm", 1, disguised("disguise.so", "MPICH")).report:
        raise Skip("the stand-in has MPICH's ABI")


def runs_alone(module: str, version: str, why: str) -> None:
    if module == "disguise.so":
        require_mpich_abi()
    job = launch("communicators world path=none", 2, disguised(module, version))
    job.require_finished()
    job.require(len(job.messages()) == 1 and why in job.messages()[0] and not job.report,
                "one line should say why the library is not in use")


def requests_under(device: str, options: str, path: str) -> None:
    require_mpich_abi()
    if "no-hook" in launch(f"{LOAD} one-request path=any", 1).report:
        raise Skip("this MPI has no hook to advance requests")
    version = f"MPICH Version: 5.0\nMPICH Device:\t{device}\nMPICH configure: {options}"
    verify(f"{LOAD} one-request path={path}", 2, disguised("disguise.so", version))


CASES: dict[str, Callable[[], object]] = {
    "an MPI that Python loads privately":
        functools.partial(verify, f"{LOAD} collectives path=shm", 2),
    "_c forms that do not fit the host's int forms":
        functools.partial(verify, f"{LOAD} too-large", 3, PATHS["limit"]),
    "a missing back end": missing_back_end,
    "a serial library with stubs for MPI": serial_stubs,
    "stubs that are loaded before the MPI": functools.partial(stubs_beside_the_mpi, True),
    "stubs that are loaded after the MPI": functools.partial(stubs_beside_the_mpi, False),
    "a profiler on one rank": profiler_on_one_rank,
    "a rank without the library": rank_without_the_library,
    "an MPI with the standard's function but not its ABI":
        functools.partial(runs_alone, "unmarked.so", "Open MPI v6.0.0", "its ABI is not"),
    "an MPI that only looks like MPICH":
        functools.partial(runs_alone, "disguise.so", "Another MPI 1.0", "not a release"),
    "requests: MPICH with a lock for each VCI":
        functools.partial(requests_under, "ch4:ofi", "--enable-thread-cs=per-vci", "shm"),
    "requests: MPICH with the global lock":
        functools.partial(requests_under, "ch4:ofi", "--enable-thread-cs=global", "no-hook"),
    "requests: MPICH's ch3": functools.partial(requests_under, "ch3:nemesis", "", "no-hook"),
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
