"""Nonblocking and persistent collectives. A host with no progress hook skips most of them."""
from catalog import KIB, MIB, SMALL_CELLS, add, sequence
from driver import PRELOAD, Settings, Skip, launch, verify

WITH_WARM_UP = {"SHMCOLL_WARM_UP": 5}

add("requests: 64 outstanding on 2 ranks", verify, f"{sequence(30, 1500, MIB)} window=64", 2)
for ranks in (1, 3, 5):
    add(f"requests: random sequence on {ranks} ranks", verify,
        f"{sequence(30 + ranks, 300, 256 * KIB)} window=64", ranks)
add("requests: small cells", verify, f"{sequence(36, 400, 8 * KIB)} window=3", 2, SMALL_CELLS)
add("requests: the first calls never block", verify, "requests first-calls path=shm", 2)
add("requests: the first calls never block on 3 ranks, after a warm-up", verify,
    "requests first-calls path=shm", 3, WITH_WARM_UP)
add("requests: set-up is refused", verify, "requests first-calls path=limit", 2,
    {"SHMCOLL_LIMIT": 0})
add("requests: a host without a hook", verify, "requests without-a-hook", 2)
add("requests: progress", verify, "requests progress", 2)
add("requests: progress on 3 ranks with THREAD_MULTIPLE", verify, "requests progress-multiple", 3)
add("requests: types, operations and communicator freed before the wait", verify,
    "requests freed-before-the-wait", 2)
add("requests: bcast size mismatch", verify, "requests bcast-mismatch", 3)
add("requests: four threads with a communicator each", verify, "requests threads", 2)


def refusal_is_an_error() -> None:
    job = launch("requests first-calls path=limit never-blocking=1", 2,
                 {"SHMCOLL_LIMIT": 0, "SHMCOLL_FALLBACK": "error",
                  "SHMCOLL_BARRIER_ALGORITHM": "lines"}, may_abort=True)
    if job.status == 0:
        job.require_finished()
    job.require(job.status != 0 and "(limit)" in job.stderr, "the job should fail and say why")


add("requests: a refusal is an error if the settings say so", refusal_is_an_error)


def verify_persistent(path: str, ranks: int, settings: Settings) -> None:
    if PRELOAD:
        raise Skip("the preload leaves persistent collectives to the host")
    verify(f"requests persistent path={path}", ranks, settings)


add("requests: persistent, started in opposite orders", verify_persistent, "shm", 3,
    WITH_WARM_UP)
add("requests: persistent, with a limit of 0", verify_persistent, "limit", 2, {"SHMCOLL_LIMIT": 0})
