"""The suites of MPICH and mpi4py, whose outcomes the library must not change.

MPIEXEC, TEST_PRELOAD and TEST_CASES are as in test/mpi/driver.py. Besides:
  TEST_MPI_PREFIX    where the host is installed
  TEST_MPICH_TESTS   the folder where MPICH's test/mpi was built for it
  TEST_MPICH_LISTS   the folders of test/mpi to run, separated by spaces
  TEST_MPI4PY        a Python that has mpi4py for the host
  TEST_MPI4PY_TESTS  the folder of mpi4py's tests
  TEST_OUTCOMES      a folder for the reports, and for the outcomes on the host alone
"""
import functools
import json
import os
import pathlib
import re
import sys
import tempfile
from collections.abc import Callable, Mapping

HERE = pathlib.Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "mpi"))
from comparison import PASSED, Run, Suite, Test, fingerprint
from driver import Skip, run_cases
from testlist import Entry, entries

PREFIX, MPICH_TESTS, PYTHON, MPI4PY_TESTS, OUTCOMES = (
    pathlib.Path(os.environ[f"TEST_{name}"])
    for name in ("MPI_PREFIX", "MPICH_TESTS", "MPI4PY", "MPI4PY_TESTS", "OUTCOMES"))
MPI4PY_RANKS = 3
SECONDS = 30
# These make a few calls each, and are wrong programs that may well hang.
SECONDS_FOR_ERRORS = 3


def run_entry(folder: pathlib.Path, entry: Entry, run: Run) -> None:
    program = folder / entry.program
    if not program.exists():
        raise Skip("it does not compile for this MPI")
    # conda's MPICH leaves the path to its library out of programs.
    command = [f"LD_LIBRARY_PATH={PREFIX}/lib", str(program), *entry.arguments]
    if run.launch(lambda: str(entry), entry.ranks, command,
                  lambda job: bool(re.fullmatch(r"\s*No Errors\s*", job.stdout))):
        run.outcomes[str(entry)] = PASSED


def run_module(module: pathlib.Path, run: Run) -> None:
    """After a test that ends or hangs the job, a new job takes up the rest."""
    names: list[str] = []

    def first_unfinished(record: pathlib.Path) -> str:
        lines = [json.loads(line) for line in record.read_text().splitlines()]
        names[:] = lines[0] if lines else []
        run.outcomes.update(lines[1:])
        return next((name for name in names if name not in run.outcomes), module.stem)

    while True:
        with tempfile.NamedTemporaryFile() as file:
            unfinished = functools.partial(first_unfinished, pathlib.Path(file.name))
            command = ["PYTHONDONTWRITEBYTECODE=1", str(PYTHON), str(HERE / "mpi4py_ranks.py"),
                       str(module), str(len(run.outcomes)), file.name]
            run.launch(unfinished, MPI4PY_RANKS, command, lambda _: unfinished() == module.stem)
            if unfinished() == module.stem:
                return


CASES: dict[str, Callable[[], object]] = {}


def add_suite(title: str, tests: Mapping[str, Test], inputs: list[pathlib.Path]) -> None:
    """`inputs` are the folders whose files decide the outcomes on the host alone."""
    suite = Suite(OUTCOMES / title, fingerprint([HERE, HERE.parent / "mpi", *inputs]),
                  SECONDS_FOR_ERRORS if title.startswith("errors/") else SECONDS)
    for name, test in tests.items():
        CASES[f"{title}/{name}"] = functools.partial(suite.compare, name, test)
    CASES[f"{title}/ used shared memory"] = suite.require_meaningful


for title in os.environ["TEST_MPICH_LISTS"].split():
    built = MPICH_TESTS / title
    add_suite(title, {str(entry): functools.partial(run_entry, built, entry)
                      for entry in entries(built)}, [PREFIX, built])
add_suite("mpi4py", {module.stem: functools.partial(run_module, module)
                     for module in sorted(MPI4PY_TESTS.glob("test_*.py"))},
          [PYTHON.parents[1], MPI4PY_TESTS])

if __name__ == "__main__":
    run_cases(CASES)
