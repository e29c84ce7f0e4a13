"""Ten million random collectives on 2 to 9 ranks. The environment is that of driver.py."""
import functools
import os

from driver import launch, run_cases

# Ranks that share a core are slow, so most calls go to the smallest job.
CALLS = {2: 8_600_000, **{ranks: 200_000 for ranks in range(3, 10)}}


def soak(ranks: int) -> None:
    seed = int(os.environ.get("TEST_SEED", "1")) * 10 + ranks
    job = launch(f"sequence soak seed={seed} calls={CALLS[ranks]}", ranks)
    job.require_finished()
    paths = job.reported().values()
    job.require(all(set(counts) == {"shm"} for counts in paths) and
                sum(counts["shm"] for counts in paths) == CALLS[ranks],
                "every call should have used shared memory")
    job.require(job.memory("used") == job.memory("peak"), "shared memory came and went")
    print(f"# {job.stdout.splitlines()[0]}")


if __name__ == "__main__":
    run_cases({f"{calls} calls on {ranks} ranks": functools.partial(soak, ranks)
               for ranks, calls in CALLS.items()})
