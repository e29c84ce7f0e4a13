"""Communicators that span nodes, which MPICH and its relatives can simulate on one."""
from catalog import KIB, add, forcing, sequence
from driver import PRELOAD, Settings, launch, require_preload, verify


def nodes(count: int, blocks: bool = False) -> dict[str, object]:
    return {"MPIR_CVAR_NUM_CLIQUES": count, "MPIR_CVAR_CLIQUES_BY_BLOCK": int(blocks)}


def verify_across(program: str, ranks: int | list[Settings], settings: Settings,
                  messages: int = 0) -> None:
    """Built in, the host cuts the calls up by node, and the report counts the pieces."""
    if PRELOAD:
        verify(program, ranks, settings, messages=messages)
        return
    job = launch(program, ranks, settings)
    job.require_finished()
    job.require(any(paths["shm"] for paths in job.reported().values()),
                "no call used shared memory")


def verify_preloaded(program: str, ranks: int | list[Settings], settings: Settings,
                     messages: int = 0) -> None:
    require_preload()
    verify(program, ranks, settings, messages=messages)


def verify_sequence(seed: int, calls: int, ranks: int, layout: Settings, limit: int) -> None:
    verify_across(f"{sequence(seed, calls, limit + limit // 4)} across={limit}", ranks,
                  {**layout, "SHMCOLL_MULTI_NODE": None if limit == 16 * KIB else limit})


add("two nodes of 2 and 1 ranks, dealt round-robin", verify_sequence, 20, 300, 3, nodes(2),
    16 * KIB)
add("two nodes of 3 and 2 ranks, in blocks", verify_sequence, 21, 300, 5, nodes(2, True), 16 * KIB)
add("three nodes of 2, 2 and 1 ranks, in blocks", verify_sequence, 22, 150, 5, nodes(3, True), 1000)
add("three nodes of 3, 2 and 2 ranks, dealt round-robin", verify_sequence, 23, 100, 7, nodes(3),
    256 * KIB)
add("nodes: parts and permutations of the job", verify_across, "nodes subsets across=1", 4,
    nodes(2))
add("nodes: collectives while finalizing", verify_across,
    "communicators finalize-callback across=1",
    3, nodes(2) | {"SHMCOLL_MULTI_NODE": "1M"})
add("nodes: turned off", verify_preloaded, "nodes world path=multi-node across=1", 3,
    nodes(2) | {"SHMCOLL_MULTI_NODE": 0})
add("nodes: one rank on each", verify_preloaded, "nodes world path=multi-node across=1", 2,
    nodes(2))
add("nodes: algorithms set to host", verify_preloaded, "nodes world path=setting across=1", 3,
    nodes(2) | forcing("host"))
add("nodes: limit of 0", verify_preloaded, "nodes world path=limit across=1", 3,
    nodes(2) | {"SHMCOLL_LIMIT": 0})
add("nodes: the setting differs between ranks", verify_preloaded, "nodes world path=shm across=1",
    [{}, {"SHMCOLL_MULTI_NODE": 0}, {"SHMCOLL_MULTI_NODE": 4}], nodes(2), 1)
add("nodes: many communicators", verify_preloaded, "nodes many across=1", 3, nodes(2))
add("nodes: the host has no communicator left", verify_preloaded, "nodes exhausted across=1", 3,
    nodes(2))
add("nodes: one rank has no memory for a reduce", verify_preloaded, "nodes starved across=1", 3,
    nodes(2))
