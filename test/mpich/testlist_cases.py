"""MPICH's own lists of collective tests: coll under several settings, errors/coll and threads/coll.

TEST_MPICH_TESTS names the folder where MPICH's test/mpi was configured and those were built.
MPIEXEC and TEST_CASES are as in test/mpi/driver.py.
"""
import functools
import os
import pathlib
import re
import subprocess

from catalog import CHOICES, both_rings
from driver import Counts, Failure, Settings, job_environment, run_cases
from testlist import count_calls, entries, list_path, source_of

TESTS = pathlib.Path(os.environ["TEST_MPICH_TESTS"])
LEAST_SHARE = 0.9
MOST_GIGABYTES = 4
# Older versions' configure makes it.
RUNTESTS = next(folder / "runtests" for folder in (TESTS, source_of(TESTS))
                if (folder / "runtests").exists())


def require_all_passed(folder: pathlib.Path, tap: str) -> None:
    """runtests skips the entries that MPICH itself is known to fail, and the very large ones."""
    wanted = sum(not entry.expected_to_fail and entry.gigabytes <= MOST_GIGABYTES
                 for entry in entries(folder))
    passed = re.findall(r"^ok \d* - (?!.*# SKIP)", tap, re.M)
    if len(passed) != wanted:
        others = [line for line in tap.splitlines() if not re.match(r"ok (?!.*# SKIP)", line)]
        raise Failure("\n".join([f"{len(passed)} of {wanted} entries passed", *others]))
    print(f"# all {wanted} entries passed")


def run_folder(folder: pathlib.Path, label: str, settings: Settings) -> Counts:
    tap, report = folder / f"{label}.tap", folder / f"{label}.report"
    tap.write_text("")
    report.write_text("")
    environment = job_environment() | {name: str(value) for name, value in settings.items()}
    environment |= {"MPIR_CVAR_POSIX_NUM_COLLS_THRESHOLD": "0", "SHMCOLL_REPORT_FILE": str(report)}
    environment |= {"MPITEST_RUN_INDIVIDUAL": "1", "MPITEST_CLEANUP": "0",
                    "MPITEST_MEMORY_TOTAL": str(MOST_GIGABYTES)}
    # Its exit status says nothing, and it limits the time of each entry.
    subprocess.run([RUNTESTS, "-tests=testlist", f"-srcdir={list_path(folder).parent}",
                    f"-tapfile={tap}", f"-mpiexec={os.environ['MPIEXEC']}"],
                   cwd=folder, env=environment, check=False,
                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    require_all_passed(folder, tap.read_text(errors="replace"))
    return count_calls(report.read_text())


def run_short_list(name: str, settings: Settings) -> None:
    total = run_folder(TESTS / name, "default", settings)
    if not total["shm"]:
        raise Failure(f"no call ran in shared memory: {dict(total)}")


def run_list(label: str, settings: Settings, in_shared_memory: bool = True) -> None:
    # On two cores, nonblocking3 with ten ranks needs more than the usual three minutes.
    total = run_folder(TESTS / "coll", label, {"MPITEST_TIMEOUT": 600, **settings})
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

run_cases({**{f"MPICH's testlist, {name}": case for name, case in CASES.items()},
           "MPICH's errors/coll": lambda: run_short_list("errors/coll", {"MPITEST_TIMEOUT": 20}),
           "MPICH's threads/coll": lambda: run_short_list("threads/coll", {})})
