"""The lists in MPICH's test/mpi, and the sum of the reports that their jobs write."""
import collections
import dataclasses
import pathlib
import re

from driver import Counts

# We offer nothing for these calls: MPICH's compositions are counted by their steps inside a node.
UNSUPPORTED = ("intercomm", "multi-node")


@dataclasses.dataclass
class Entry:
    """A line of a list."""
    program: str
    ranks: int
    arguments: list[str]
    expected_to_fail: bool
    gigabytes: float

    def __str__(self) -> str:
        return " ".join([self.program, str(self.ranks), *self.arguments])


def source_of(folder: pathlib.Path) -> pathlib.Path:
    """For a folder that configure made."""
    source: str = re.findall(r"^srcdir = (.*)", (folder / "Makefile").read_text(), re.M)[0]
    return folder / source


def list_path(folder: pathlib.Path) -> pathlib.Path:
    """A list that needs no edits by configure stays in the source."""
    return (folder if (folder / "testlist").exists() else source_of(folder)) / "testlist"


def entries(folder: pathlib.Path) -> list[Entry]:
    lines = re.findall(r"^ *(\w+)[ \t]+(\d+)(.*)", list_path(folder).read_text(), re.M)
    return [Entry(program, int(ranks), re.findall(r"\barg=(\S+)", options), "xfail=" in options,
                  sum(map(float, re.findall(r"\bmem=(\S+)", options))))
            for program, ranks, options in lines]


def paths_taken(report: str) -> dict[str, Counts]:
    """For each operation, the sum over all jobs of the calls that took each path."""
    paths: dict[str, Counts] = collections.defaultdict(collections.Counter)
    for name, shm, reasons in re.findall(r"^shmcoll: (\w+) shm=(\d+) host=\d+(.*)", report, re.M):
        paths[name]["shm"] += int(shm)
        for reason, calls in re.findall(r"([a-z-]+) (\d+)", reasons):
            if reason not in UNSUPPORTED:
                paths[name][reason] += int(calls)
    return paths


def count_calls(report: str) -> Counts:
    """Sums the calls that took each path, and prints each operation's share as a TAP comment."""
    paths = paths_taken(report)
    total = sum(paths.values(), collections.Counter[str]())
    print(f"# {total['shm']} of {total.total()} calls ran in shared memory:",
          *(f"{name}={counts['shm']}/{counts.total()}" for name, counts in paths.items()))
    return total
