"""Jobs under a tuning file."""
import pathlib
import tempfile

from catalog import ALGORITHMS, KIB, add, sequence
from driver import Failure, Settings, verify

RANKS = 3
GOOD = "\ufeffVersion 1\r\n\r\n" + "".join(
    f"{operation.upper()} {RANKS} 0 max release_gather # why\r\n" for operation in ALGORITHMS)


def algorithms_used(text: str, readers: list[int], settings: Settings, says: str = "") -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, "tuning")
        path.write_bytes(text.encode())
        ranks = [{"SHMCOLL_TUNING_FILE": path if rank in readers else path.with_name("absent")}
                 for rank in range(RANKS)]
        job = verify(sequence(40, 300, 64 * KIB), ranks, settings, messages=int(bool(says)))
    job.require(says in job.stderr, f"stderr does not say {says!r}")
    return job.algorithms("allreduce")


def require_used(text: str, readers: list[int], settings: Settings, wanted: str) -> None:
    used = algorithms_used(text, readers, settings)
    if used != {wanted}:
        raise Failure(f"allreduce used {used}, not {wanted} alone")


def require_ignored(text: str, readers: list[int], says: str) -> None:
    if "lines" not in algorithms_used(text, readers, {}, says):
        raise Failure("allreduce did not keep its built-in choice")


for reader in range(RANKS):
    add(f"a tuning file that only rank {reader} can read", require_used, GOOD, [reader], {},
        "release_gather")
add("an algorithm by name beats the tuning file", require_used, GOOD, [0, 1, 2],
    {"SHMCOLL_ALLREDUCE_ALGORITHM": "exchange"}, "exchange")
add("a bad line in the tuning file", require_ignored, GOOD + "oops", [0, 1, 2],
    f"line {len(ALGORITHMS) + 3}: ")
add("a tuning file that no rank can read", require_ignored, GOOD, [], "No such file")
