"""Derived types, and calls that go directly between the ranks' buffers."""
import pathlib

from catalog import ALGORITHMS, KIB, MIB, SMALL_CELLS, WORLD_IN_SHM, add, case, forcing, sequence
from driver import PRELOAD, Settings, require_preload, verify

MAPPED_ONLY = forcing("direct") | {"SHMCOLL_KERNEL_COPY": 0}

add("typemaps: random", verify, "typemaps random seed=1 types=600", 2)
add("typemaps: random, in small cells", verify, "typemaps random seed=2 types=300", 3, SMALL_CELLS)
add("typemaps: 1 GiB in one element, with limited address space", verify,
    "typemaps one-large-element", 2)
add("typemaps: many members", verify, "typemaps many-members", 2)


def verify_mixed(program: str, ranks: int, settings: Settings) -> None:
    job = verify(f"{program} alloc-mem=1", ranks, settings)
    direct = [name for name, algorithms in ALGORITHMS.items()
              if "direct" in algorithms and "direct" in job.algorithms(name)]
    job.require(len(direct) >= 8, f"only {direct} went directly")


add("direct: shared and ordinary buffers on 2 ranks", verify_mixed, sequence(40, 1500, MIB), 2,
    forcing("direct"))
add("direct: shared and ordinary buffers on 5 ranks", verify_mixed, sequence(41, 900, 300 * KIB),
    5, forcing("direct"))
add("direct: without the kernel", verify_mixed, sequence(42, 2500, 512 * KIB), 2, MAPPED_ONLY)
add("direct: nonblocking", verify_mixed, f"{sequence(43, 1000, 300 * KIB)} window=8", 3,
    forcing("direct"))
add("direct: by default", verify, f"{sequence(44, 1500, MIB)} alloc-mem=1", 2)


def verify_all_direct(program: str, settings: Settings) -> None:
    job = verify(program, 2, {**MAPPED_ONLY, **settings})
    job.require(job.algorithms("allreduce") - {"lines"} == {"direct"}, "not every sum went directly")
    job.require("shared buffers: peak=" in job.report, "the report leaves the buffers out")


add("direct: MPI_Alloc_mem", verify_all_direct, "buffers alloc-mem", {})


@case
def direct_with_the_heap() -> None:
    require_preload()
    heap = pathlib.Path(PRELOAD).with_name("libshmcoll-heap.so")
    verify_all_direct("buffers heap", {"SHMCOLL_HEAP": 1, "LD_PRELOAD": f"{PRELOAD}:{heap}"})
    job = verify("buffers heap", 2, {**MAPPED_ONLY, "LD_PRELOAD": f"{PRELOAD}:{heap}"})
    job.require("direct" not in job.algorithms("allreduce"), "the heap should be off by default")
    job = verify(WORLD_IN_SHM, 2, {"SHMCOLL_HEAP": 1}, messages=1)
    job.require("libshmcoll-heap.so" in job.messages()[0], "the message should name the library")
