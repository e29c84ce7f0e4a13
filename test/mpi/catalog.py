"""The list that the cases_*.py files add to, and what several of them need."""
import functools
import pathlib
import re
from collections.abc import Callable

from driver import Settings, verify

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
SETTINGS_TABLE = pathlib.Path(__file__).resolve().parents[2] / "doc" / "settings.md"

CASES: dict[str, Callable[[], object]] = {}


def add(name: str, function: Callable[..., object], *arguments: object) -> None:
    assert name not in CASES, f"two cases are named {name}"
    CASES[name] = functools.partial(function, *arguments)


def case(function: Callable[[], None]) -> None:
    add(function.__name__.replace("_", " "), function)


# The manual's table is made from the library's own, so a new algorithm or tree is tested at once.
CHOICES = {name: re.split(", | or ", choices) for name, choices in
           re.findall(r"^\| `SHMCOLL_(\w+)` \|[^|]*\| (\w+(?:, \w+)* or \w+) \|",
                      SETTINGS_TABLE.read_text("utf-8"), re.M)}
ALGORITHMS = {name.removesuffix("_ALGORITHM").lower(): sorted(set(choices) - {"auto", "host"})
              for name, choices in CHOICES.items() if name.endswith("_ALGORITHM")}


def forcing(algorithm: str) -> dict[str, object]:
    """Chooses the algorithm for every operation that has it."""
    return {f"SHMCOLL_{operation.upper()}_ALGORITHM": algorithm
            for operation, names in ALGORITHMS.items() if algorithm in [*names, "host"]}


def both_rings(prefix: str, **values: object) -> dict[str, object]:
    return {prefix.format(ring) + name: value
            for ring in ("BCAST", "REDUCE") for name, value in values.items()}


SMALL_CELLS = both_rings("SHMCOLL_{}_", BUFFER=768, CELLS=3)
WORLD_IN_SHM = "communicators world path=shm"


def sequence(seed: int, calls: int, size: int, ordered: bool = True) -> str:
    return f"sequence random seed={seed} calls={calls} bytes={size} ordered={ordered:d}"


def verify_limit(program: str, ranks: int, settings: Settings, limit: int) -> None:
    job = verify(program, ranks, settings)
    job.require(job.memory("limit") == limit, f"the limit should be {limit}")
