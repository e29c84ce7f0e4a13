"""Jobs on two hosts that share no memory and talk over TCP, made by the script two-hosts.

test/mpi/driver.py says how to choose the MPI, which must have MPICH's or Open MPI's launcher."""
import functools
import pathlib
import sys
from collections.abc import Callable

HERE = pathlib.Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "mpi"))
from catalog import KIB, sequence
from driver import Failure, Settings, Skip, execute, run_cases, verify
from host_settings import HOST_SETTINGS

TWO_HOSTS = str(HERE / "two-hosts")


def verify_on(places: str, program: str, settings: Settings, in_shared_memory: bool) -> None:
    """Rank N runs on the host that is letter N of `places`."""
    trial = execute([TWO_HOSTS, places, "true"])
    if trial.status != 0:
        raise Skip(f"network namespaces cannot be made: {' '.join(trial.stderr.split())}")
    try:
        job = verify(program, len(places), {**HOST_SETTINGS, **settings}, [TWO_HOSTS, places])
    except Skip as reason:
        raise Failure(f"the job did not run on two hosts: {reason}") from reason
    used = any(paths["shm"] for paths in job.reported().values()) and job.memory("peak") > 0
    job.require(used == in_shared_memory,
                f"shared memory should {'' if in_shared_memory else 'not '}have been used")


CASES: dict[str, Callable[[], object]] = {}


def add(name: str, places: str, program: str, settings: Settings | None = None,
        in_shared_memory: bool = True) -> None:
    """Only rank 0 reports, so each job runs a second time with the hosts exchanged."""
    for order in (places, places.translate(str.maketrans("ab", "ba"))):
        CASES[f"two hosts: {name}, ranks on {order}"] = functools.partial(
            verify_on, order, program, settings or {}, in_shared_memory)


add("random calls", "aaabb", f"{sequence(30, 200, 20 * KIB)} across={16 * KIB}")
add("long random calls", "aba", f"{sequence(31, 100, 320 * KIB)} across={256 * KIB}",
    {"SHMCOLL_MULTI_NODE": 256 * KIB})
add("parts and permutations of the job", "abab", "nodes subsets across=1")
add("many communicators", "aab", "nodes many across=1")
add("collectives while finalizing", "aabb", "communicators finalize-callback across=1",
    {"SHMCOLL_MULTI_NODE": "1M"})
add("an idup pending during set-up", "aab", "lifetimes pending-idup host-calls=4 path=shm across=1",
    {"SHMCOLL_WARM_UP": None})
add("one rank on each", "ab", "nodes world path=multi-node across=1", in_shared_memory=False)

if __name__ == "__main__":
    run_cases(CASES)
