"""How much shared memory is held, and what happens when there is no more."""
from catalog import KIB, add, case, verify_limit
from driver import PRELOAD, Skip, execute, launch, verify


@case
def ledger_returns_to_its_start_after_5000_cycles() -> None:
    start = verify("memory cycles cycles=0", 2).memory("used")
    job = verify("memory cycles cycles=5000", 2)
    job.require(job.memory("used") == start, f"the ledger began at {start}")


@case
def small_messages_cost_at_most_32_KiB() -> None:
    job = verify("memory small-messages", 2)
    job.require(0 < job.memory("peak") <= 32 * KIB, "the communicator costs too much")


add("memory does not grow with calls or size", verify, "memory growth", 2)
add("limit of 0", verify_limit, "communicators world path=limit", 3, {"SHMCOLL_LIMIT": 0}, 0)
# The allgather inside a built-in MPI_Comm_split would give the world a team, and spend the limit.
add("disjoint communicators share a limit", verify_limit, "memory shared-limit", 4,
    {"MPIR_CVAR_COLL_SHM_LIMIT_PER_NODE": 64, "MPIR_CVAR_ALLGATHER_DEVICE_COLLECTIVE": 0}, 64 * KIB)


@case
def full_dev_shm() -> None:
    # The program knows the private mount by its size.
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c",
               'mount -t tmpfs -o size=63m tmpfs /dev/shm && exec "$@"', "sh"]
    if execute([*private, "true"]).status != 0:
        raise Skip("a private /dev/shm cannot be mounted")
    # The host's own segments are kept out of it, where it can be told so.
    elsewhere = {"UCX_TLS": "sysv,self", "OMPI_MCA_btl": "self,tcp"}
    if launch("memory full", 2, {**elsewhere, "LD_PRELOAD": None}, private).status and PRELOAD:
        raise Skip("the host MPI dies of a full /dev/shm by itself")
    verify("memory full", 2, elsewhere, private)
