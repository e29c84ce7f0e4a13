"""maint/mpich-graft itself. TEST_MPICH_SOURCE names a tree that it has grafted already."""
import contextlib
import os
import pathlib
import re
import shutil
import tempfile
from collections.abc import Iterator

from driver import Job, execute, run_cases

GRAFT = pathlib.Path(__file__).resolve().parents[2] / "maint/mpich-graft"
SOURCE = pathlib.Path(os.environ["TEST_MPICH_SOURCE"])
COLLECTIVES = "src/mpid/ch4/src/ch4_coll.h"


def graft(tree: pathlib.Path) -> Job:
    return execute([str(GRAFT), str(tree)])


def snapshot(tree: pathlib.Path) -> dict[pathlib.Path, int]:
    return {path: path.stat().st_mtime_ns for path in tree.rglob("*")}


def rewrite(path: pathlib.Path, pattern: str, replacement: str) -> None:
    path.write_text(re.sub(pattern, replacement, path.read_text()))


@contextlib.contextmanager
def ungrafted_copy() -> Iterator[pathlib.Path]:
    """Enough of the tree for a graft, without configure, so that nothing is regenerated."""
    with tempfile.TemporaryDirectory() as folder:
        tree = pathlib.Path(folder)
        for part in ("maint", "src/mpid/ch4", "src/mpi", "src/mpi_t", "test/mpi/maint"):
            shutil.copytree(SOURCE / part, tree / part, ignore=shutil.ignore_patterns("shmcoll"))
        shutil.copy(SOURCE / "configure.ac", tree)
        for path in tree.rglob("*"):
            if path.is_file() and b"shmcoll" in path.read_bytes().lower():
                rewrite(path, r"(?im)^.*shmcoll.*\n", "")
        yield tree


def require_refused(tree: pathlib.Path, *words: str) -> None:
    before = snapshot(tree)
    job = graft(tree)
    job.require(job.status != 0 and all(word in job.stderr for word in words),
                f"it should refuse, and name {words}")
    job.require(snapshot(tree) == before, "the tree was changed")


def second_run_changes_nothing() -> None:
    before = snapshot(SOURCE)
    job = graft(SOURCE)
    job.require(job.status == 0 and snapshot(SOURCE) == before, "the tree was changed")


def earlier_graft_is_replaced() -> None:
    with ungrafted_copy() as tree:
        graft(tree)
        rewrite(tree / COLLECTIVES, "SHMCOLL_Bcast", "SHMCOLL_Older")
        older = tree / "src/mpid/ch4/shm/posix/shmcoll/older/older.c"
        older.parent.mkdir()
        older.touch()
        hooked = tree / "src/mpi/comm/hooked_before.c"
        hooked.write_text("int own;\nMPIDI_SHMCOLL_older();\n")
        job = graft(tree)
        job.require((tree / COLLECTIVES).read_text() == (SOURCE / COLLECTIVES).read_text()
                    and hooked.read_text() == "int own;\n"
                    and not older.parent.exists(), "something of the earlier graft is left")


def missing_anchor() -> None:
    with ungrafted_copy() as tree:
        rewrite(tree / COLLECTIVES, r"\bMPID_Allreduce\(", "MPID_Renamed(")
        rewrite(tree / "maint/version.m4", r"(MPICH_VERSION_m4\],\[)[^]]*", r"\g<1>4.2.9")
        require_refused(tree, COLLECTIVES, "MPID_Allreduce", "4.2.9")


def other_version() -> None:
    with ungrafted_copy() as tree:
        rewrite(tree / "maint/version.m4", r"(MPICH_VERSION_m4\],\[)[^]]*", r"\g<1>3.4.3")
        require_refused(tree, "3.4.3", "4.0 to 5.1")


def not_mpich() -> None:
    with tempfile.TemporaryDirectory() as folder:
        require_refused(pathlib.Path(folder), "not an MPICH source tree")


def cvar_tests_cover_us() -> None:
    with tempfile.TemporaryDirectory() as folder:
        pathlib.Path(folder, "coll").mkdir()
        job = execute(["env", f"--chdir={folder}", "python3", "-B",
                       str(SOURCE / "test/mpi/maint/gen_coll_cvar.py")])
        (written,) = pathlib.Path(folder, "coll").iterdir()  # its name differs between versions
        listed = written.read_text()
        job.require("BCAST_POSIX_INTRA_ALGORITHM=shmcoll env=MPIR_CVAR_SHMCOLL_WARM_UP=0" in listed,
                    "MPICH's list of CVAR tests lacks shmcoll")


run_cases({case.__name__.replace("_", " "): case for case in (
    second_run_changes_nothing, earlier_graft_is_replaced, missing_anchor, other_version,
    not_mpich, cvar_tests_cover_us)})
