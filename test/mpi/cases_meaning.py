"""What MPI promises: arithmetic, datatypes, errors, progress and communicators."""
import pathlib
import re
import sys

from catalog import GIB, KIB, SMALL_CELLS, add, case
from driver import PRELOAD, Skip, launch, verify


def fortran_kinds() -> None:
    program = "arithmetic fortran-kinds"
    if not PRELOAD and launch(program, 1, {"SHMCOLL_ENABLE": 0}).status != 0:
        raise Skip("this MPICH's bindings refuse these types before they offer the call")
    verify(program, 3)


add("predefined operations on 2 ranks", verify, "arithmetic predefined", 2)
add("predefined operations on 3 ranks", verify, "arithmetic predefined", 3)
add("predefined operations without vectors", verify, "arithmetic predefined", 2,
    {"SHMCOLL_CPU": "baseline"})
add("Fortran's kinds", fortran_kinds)
add("16-bit floats", verify, "arithmetic halves", 3)
add("same bits on all ranks", verify, "arithmetic same-bits", 5)
add("bcast between different datatypes", verify, "datatypes bcast", 3)
add("bcast between different datatypes in small cells", verify, "datatypes bcast", 2, SMALL_CELLS)
add("user operations on derived datatypes", verify, "datatypes user-operations", 3)
add("blocks of unusual shapes", verify, "blocks shapes", 3)
add("blocks of unusual shapes in small cells", verify, "blocks shapes", 2, SMALL_CELLS)
for ranks in 1, 2, 3, 6:
    add(f"neighbours on grids of {ranks} ranks", verify, "neighbors grids", ranks)
for ranks in 2, 5:
    add(f"neighbours in graphs of {ranks} ranks", verify, "neighbors graphs", ranks)
add("neighbours without a topology", verify, "neighbors no-topology", 2)
add("empty messages", verify, "datatypes empty", 4)
add("entries with MPI_Count", verify, "large count-entries", 3)
add("invalid arguments", verify, "errors invalid-arguments", 2)
add("aliased buffers", verify, "errors aliased-buffers", 2)
add("more room than data", verify, "errors more-room", 3)
add("ranks in different calls", verify, "errors different-calls", 2)
add("a rank waits for ranks that finalize", verify, "errors peers-finalize", 3)
add("one rank calls by the profiling names", verify, "communicators either-name", 3)
add("bcast size mismatch", verify, "errors bcast-mismatch", 2)
add("bcast size mismatch inside a chain", verify, "errors bcast-mismatch", 4,
    {"SHMCOLL_BCAST_RADIX": 1})
add("barrier holds every rank", verify, "waiting barrier-holds", 5)
add("host progress", verify, "waiting progress", 2)
add("host progress on 3 ranks with THREAD_MULTIPLE", verify, "waiting progress-multiple", 3)
add("threads on their own communicators", verify, "waiting threads", 2)
add("overlapping communicators", verify, "communicators subsets", 5)
add("intercommunicator", verify, "communicators intercommunicator", 3)
add("a collective in one rank's callback", verify, "communicators callback-on-one-rank", 2)
add("collectives while finalizing", verify, "communicators finalize-callback", 2)
add("a collective that one rank makes while finalizing", verify,
    "communicators finalize-callback-on-one-rank", 2)
add("collectives while freeing a communicator", verify, "communicators free-callback", 2)


def available_memory() -> int:
    meminfo = pathlib.Path("/proc/meminfo").read_text()
    limits = [int(kib) * KIB for kib in re.findall(r"MemAvailable: *(\d+)", meminfo)]
    cgroup = pathlib.Path("/sys/fs/cgroup/memory.max")
    if cgroup.exists() and cgroup.read_text().strip().isdigit():
        limits.append(int(cgroup.read_text()))
    return min(limits)


@case
def messages_over_2_GiB() -> None:
    if sys.maxsize < 4 * GIB or available_memory() < 6 * GIB:
        raise Skip("needs 6 GiB of memory")
    verify("large over-2-gib", 2)
