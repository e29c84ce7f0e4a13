"""MPICH's own list of collective tests, under several settings.

TEST_MPICH_TESTS names the folder where MPICH's test/mpi was configured and its coll was built.
MPIEXEC and TEST_CASES are as in test/mpi/driver.py.
"""
import collections
import functools
import os
import pathlib
import re
import subprocess

from catalog import CHOICES, both_rings
from driver import Failure, Settings, job_environment, run_cases

FOLDER = pathlib.Path(os.environ["TEST_MPICH_TESTS"], "coll")
LEAST_SHARE = 0.9

# We offer nothing for these calls: MPICH's compositions are counted by their steps inside a node.
UNSUPPORTED = ("intercomm", "multi-node")


def paths_taken(report: str) -> dict[str, collections.Counter[str]]:
    """For each operation, the sum over all jobs of the calls that took each path."""
    paths: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for name, shm, reasons in re.findall(r"^shmcoll: (\w+) shm=(\d+) host=\d+(.*)", report, re.M):
        paths[name]["shm"] += int(shm)
        for reason, calls in re.findall(r"([a-z-]+) (\d+)", reasons):
            if reason not in UNSUPPORTED:
                paths[name][reason] += int(calls)
    return paths


def require_all_passed(tap: str) -> None:
    entries = re.findall(r"^\w", (FOLDER / "testlist").read_text(), re.M)
    passed = re.findall(r"^ok \d* - (?!.*# SKIP)", tap, re.M)
    if len(passed) != len(entries):
        others = [line for line in tap.splitlines() if not re.match(r"ok (?!.*# SKIP)", line)]
        raise Failure("\n".join([f"{len(passed)} of {len(entries)} entries passed", *others]))
    print(f"# all {len(entries)} entries passed")


def run_list(label: str, settings: Settings, in_shared_memory: bool = True) -> None:
    tap, report = FOLDER / f"{label}.tap", FOLDER / f"{label}.report"
    tap.write_text("")
    report.write_text("")
    environment = job_environment() | {name: str(value) for name, value in settings.items()}
    environment |= {"MPIR_CVAR_POSIX_NUM_COLLS_THRESHOLD": "0", "SHMCOLL_REPORT_FILE": str(report)}
    # Its exit status says nothing, and it limits the time of each entry.
    subprocess.run(["../runtests", "-tests=testlist", f"-mpiexec={os.environ['MPIEXEC']}",
                    f"-tapfile={tap}"], cwd=FOLDER, env=environment, check=False,
                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    require_all_passed(tap.read_text(errors="replace"))

    paths = paths_taken(report.read_text())
    total = sum(paths.values(), collections.Counter[str]())
    print(f"# {total['shm']} of {total.total()} calls ran in shared memory:",
          *(f"{name}={counts['shm']}/{counts.total()}" for name, counts in paths.items()))
    if in_shared_memory and total["shm"] <= LEAST_SHARE * total.total():
        raise Failure(f"too few calls ran in shared memory: {dict(total)}")
    if not in_shared_memory and (total["shm"] or not total["limit"]):
        raise Failure(f"the limit should have sent every call to MPICH: {dict(total)}")


CASES = {"default": functools.partial(run_list, "default", {}),
         "limit 0": functools.partial(run_list, "limit", {"MPIR_CVAR_COLL_SHM_LIMIT_PER_NODE": 0},
                                      in_shared_memory=False),
         "two nodes": functools.partial(run_list, "nodes", {"MPIR_CVAR_NUM_CLIQUES": 2})}
for tree in CHOICES["BCAST_TREE"]:
    for radix in (2, 4):
        CASES[f"{tree} of radix {radix} with small cells"] = functools.partial(
            run_list, f"{tree}-{radix}",
            both_rings("MPIR_CVAR_{}_INTRANODE_", TREE_TYPE=tree, TREE_KVAL=radix,
                       BUFFER_TOTAL_SIZE=16384, NUM_CELLS=4))

run_cases({f"MPICH's testlist, {name}": case for name, case in CASES.items()})
