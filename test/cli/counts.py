"""Tests of shmcoll tree and shmcoll explain, in the build folder."""
import pathlib
import re

from command import CASES, case, require_output, shmcoll
from driver import Job, run_cases

SMALL = "pack:2 [numa] l3:2 core:2 pu:2"
EPYC = "pack:2 [numa] l3:12 core:8 pu:2"
TUNING = "version 1\n# operation ranks from below algorithm\nallreduce 8 1K 4K release_gather\n"

CASES.clear()  # of those that command.py runs itself


def field(job: Job, label: str) -> str:
    found = re.search(rf"^ *{label}:? +(.*)$", job.stdout, re.M)
    job.require(found, f"no line says {label!r}")
    return found[1] if found else ""


@case
def tree_has_three_formats(_: pathlib.Path) -> None:
    edges = ["0 5", "1 0", "2 0", "3 2", "4 5", "6 5", "7 6"]
    require_output(shmcoll("tree", "--root=5", "--format=edges", HWLOC_SYNTHETIC=SMALL), edges)
    require_output(shmcoll("tree", "--ranks", 6, HWLOC_SYNTHETIC=SMALL),
                   ["Bcast tree for 6 ranks on 2 packages, 2 NUMA nodes, 3 caches", "0", "  1",
                    "  2  (another cache)", "    3", "  4  (another package)", "    5"])
    job = shmcoll("tree", "--root=5", "--format=dot", HWLOC_SYNTHETIC=SMALL)
    arrows = re.findall(r"(\d+) -> (\d+)", job.stdout)
    job.require([f"{child} {parent}" for parent, child in arrows] == edges, "the edges differ")


@case
def tree_follows_the_settings(_: pathlib.Path) -> None:
    require_output(shmcoll("tree", "-n", 4, "--format", "edges", HWLOC_SYNTHETIC=SMALL,
                           SHMCOLL_TOPOLOGY=0, MPIR_CVAR_BCAST_INTRANODE_TREE_KVAL=1),
                   ["1 0", "2 1", "3 2"])


@case
def tree_reads_a_machine_from_a_file(folder: pathlib.Path) -> None:
    def hwloc_object(kind: str, index: int, cpus: int, inside: str = "") -> str:
        return (f'<object type="{kind}" os_index="{index}" cpuset="{cpus:#x}" nodeset="0x1" '
                f'complete_cpuset="{cpus:#x}" complete_nodeset="0x1">{inside}</object>\n')

    # The CPUs' numbers alternate between the packages; the ranks must not.
    packages = "".join(hwloc_object("Package", first, 0b101 << first, "".join(
        hwloc_object("PU", cpu, 1 << cpu) for cpu in (first, first + 2))) for first in (0, 1))
    machine = hwloc_object("Machine", 0, 15, hwloc_object("NUMANode", 0, 15) + packages)
    path = folder / "machine.xml"
    path.write_text(f'<?xml version="1.0"?>\n<topology version="2.0">\n{machine}</topology>\n')
    require_output(shmcoll("tree", "--format=edges", HWLOC_XMLFILE=path), ["1 0", "2 0", "3 2"])


@case
def more_ranks_than_cores_are_a_warning(_: pathlib.Path) -> None:
    job = shmcoll("tree", "-n", 11, "--format=edges", HWLOC_SYNTHETIC=SMALL, says="share 8 cores")
    job.require(len(job.stdout.splitlines()) == 10, "a rank is missing")


@case
def explain_counts_a_call(_: pathlib.Path) -> None:
    job = shmcoll("explain", "allreduce", "64K", "--ranks", 192, HWLOC_SYNTHETIC=EPYC)
    job.require(field(job, "Algorithm") == "sliced", "the algorithm is wrong")
    job.require(re.search(r"lines +0 to \d+ bytes\n(.*\n)* +sliced +from", job.stdout), "no reason")
    job.require(field(job, "bytes between packages") == str(2 * 65536), "the bytes are wrong")
    job = shmcoll("explain", "-n", 2, "barrier", HWLOC_SYNTHETIC=EPYC)
    for label in "waits", "peers polled", "cache-line transfers":
        job.require(field(job, label) == "1", f"{label} should be 1")


@case
def explain_says_who_chose(_: pathlib.Path) -> None:
    for variable, value, algorithm, reason in (
            ("SHMCOLL_BCAST_ALGORITHM", "release_gather", "release_gather", "BCAST_ALGORITHM"),
            ("MPIR_CVAR_SHMCOLL_BCAST_ALGORITHM", "host", "host", "MPIR_CVAR_"),
            ("SHMCOLL_REPRODUCIBLE", "1", "fold", "SHMCOLL_REPRODUCIBLE"),
            ("SHMCOLL_LIMIT", "4K", "host", "limit")):
        operation = "reduce" if algorithm == "fold" else "bcast"
        job = shmcoll("explain", operation, 8, status=0, says="", HWLOC_SYNTHETIC=SMALL,
                      **{variable: value})
        job.require(field(job, "Algorithm") == algorithm, f"the algorithm is not {algorithm}")
        job.require(reason in field(job, "Why"), f"the reason is not {reason}")


@case
def explain_names_the_line_of_the_tuning_file(folder: pathlib.Path) -> None:
    path = folder / "tuning.txt"
    path.write_text(TUNING)
    for size, algorithm, reason in (("2K", "release_gather", f"line 3 of the tuning file {path}"),
                                    ("8", "lines", "built-in")):
        job = shmcoll("explain", "allreduce", size, HWLOC_SYNTHETIC=SMALL, SHMCOLL_TUNING_FILE=path)
        job.require(field(job, "Algorithm") == algorithm, f"the algorithm is not {algorithm}")
        job.require(reason in field(job, "Why"), f"the reason is not {reason}")


@case
def mistakes_in_tree_and_explain_are_named(folder: pathlib.Path) -> None:
    for line, says in {"tree -n 0": "from 1 to", "tree -n 4 --root 4": "from 0 to 3",
                       "tree --format svg": '"svg"', "tree 8": '"8"', "explain": "no operation",
                       "explain %s 8": '"%s"', "explain bcast": "bytes", "explain bcast 8x": '"8x"',
                       "explain bcast 8 9": '"9"', "explain alltoall 1G -n 192": "BYTES",
                       "explain bcast 8 --root 192": "--root"}.items():
        require_output(shmcoll(*line.split(), status=2, says=says, HWLOC_SYNTHETIC=EPYC), [])
    require_output(shmcoll("tree", status=1, says="pack:two", HWLOC_SYNTHETIC="pack:two"), [])
    require_output(shmcoll("explain", "barrier", status=1, says="absent.xml",
                           HWLOC_XMLFILE=folder / "absent.xml"), [])


if __name__ == "__main__":
    run_cases(CASES)
