"""The Fortran test cases, for each binding. test/mpi/driver.py says how to choose the MPI."""
import functools
import pathlib
import sys
from collections.abc import Callable

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "mpi"))
from driver import Settings, Skip, program_path, run_cases, verify

BINDINGS = {"mpif_h": "mpif.h", "mpi": "use mpi", "mpi_f08": "use mpi_f08"}
IN_C: Settings = {"TEST_LANGUAGE": "c"}
WITH_WARM_UP: Settings = {"SHMCOLL_WARM_UP": 5}

# The scenario, the ranks and the settings of each case.
RUNS: dict[str, tuple[str, int | list[Settings], Settings]] = {
    "collectives": ("values", 3, {}),
    "MPI_BOTTOM": ("bottom", 2, {}),
    "calls left to the host": ("host", 2, {"SHMCOLL_LIMIT": 0}),
    "beside a rank in C": ("mixed", [{}, IN_C], WITH_WARM_UP),
    "led by a rank in C": ("mixed", [IN_C, {}], WITH_WARM_UP),
}


def run(binding: str, scenario: str, ranks: int | list[Settings], settings: Settings) -> None:
    program = f"../fortran/{binding}"
    if not program_path(program).exists():
        raise Skip("configure found no Fortran compiler for this binding")
    verify(f"{program} {scenario}", ranks, settings)


CASES: dict[str, Callable[[], object]] = {
    f"Fortran with {title}: {name}": functools.partial(run, binding, *arguments)
    for binding, title in BINDINGS.items() for name, arguments in RUNS.items()}

if __name__ == "__main__":
    run_cases(CASES)
