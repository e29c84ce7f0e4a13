"""Communicators from their first call to their free, under the default warm-up."""
from catalog import KIB, add, case
from driver import Job, Settings, require_preload, verify


def lifetime(scenario: str, ranks: int, settings: Settings | None = None) -> Job:
    return verify(f"lifetimes {scenario}", ranks, {"SHMCOLL_WARM_UP": None, **(settings or {})})


def unseen(scenario: str) -> None:
    require_preload()
    lifetime(scenario, 2)


add("first call: after each constructor", lifetime, "constructors", 2)
add("first call: after each constructor on 3 ranks", lifetime, "constructors", 3)
add("first call: a sum has the bits of later ones", lifetime, "same-bits", 3)
add("first call: with an idup pending", lifetime, "pending-idup host-calls=0 path=shm", 2)
add("fifth call: with an idup pending", lifetime, "pending-idup host-calls=4 path=shm", 2,
    {"SHMCOLL_WARM_UP": 5})
add("made and freed unseen", unseen, "unseen")
add("made unseen, with an idup pending", unseen, "pending-idup host-calls=4 path=shm unseen=1")
add("freeing waits for nobody", lifetime, "free-is-local", 2)
add("memory is flat over 100000 communicators", lifetime, "rounds count=100000", 2)
add("idle communicators give up their cells", lifetime, "taking-turns", 2, {"SHMCOLL_LIMIT": "8M"})


@case
def a_communicator_of_one_rank_takes_no_cells() -> None:
    job = lifetime("alone", 2)
    job.require(job.memory("peak") <= 64 * KIB, "it took too much")
