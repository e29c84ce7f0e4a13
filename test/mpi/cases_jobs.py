"""Jobs that begin and end in other ways than MPI_Init and MPI_Finalize, and jobs with a GPU."""
from collections.abc import Sequence

from catalog import add
from driver import PRELOAD, Settings, Skip, launch, program_path, require_preload, verify


def require_host_can(program: str, ranks: int) -> None:
    """Sessions and spawning are missing or broken in several MPIs, so the host goes first alone."""
    if launch(program, ranks, {"LD_PRELOAD": None, "SHMCOLL_LIMIT": 0}).status != 0:
        raise Skip("the host MPI fails this by itself")


def verify_sessions(order: str) -> None:
    program = f"sessions in-order order={order}"
    require_host_can(program, 2)
    job = launch(program, 2, {"SHMCOLL_WARM_UP": None})
    job.require_finished()
    job.require(not job.messages(), "the library should print nothing")
    reports = job.report.split("shmcoll: memory ")[:-1]
    job.require(len(reports) == 1 + order.count("."), "a report is due each time that MPI ends")
    job.report = reports[-1]
    job.require_announced_paths()


add("sessions alone", verify_sessions, "Aa")
add("sessions that overlap", verify_sessions, "ABab")
add("sessions one after another", verify_sessions, "Aa.Bb")
add("sessions inside the world's life", verify_sessions, "WAaw")
add("sessions around the world's life", verify_sessions, "AWwa")
add("sessions that outlive the world", verify_sessions, "WAwa")
add("sessions that the world outlives", verify_sessions, "AWaw")


def verify_spawn(launcher_wrapper: Sequence[str]) -> None:
    require_preload()
    require_host_can("communicators spawn", 1)
    verify("communicators spawn", 1, {}, launcher_wrapper)


add("spawned processes with the library", verify_spawn, ["env", f"LD_PRELOAD={PRELOAD}"])
add("spawned processes without the library", verify_spawn, [])


def verify_with_gpu(arguments: str, ranks: int, settings: Settings) -> None:
    """Only rank 1's MPI says that it accepts a GPU's buffers, and no runtime is loaded."""
    require_preload()
    aware = {"LD_PRELOAD": f"{PRELOAD}:{program_path('.libs/gpu_aware.so')}"}
    verify(f"communicators gpu {arguments}", [aware if rank == 1 else {} for rank in range(ranks)],
           settings)


def verify_with_idle_runtime() -> None:
    require_preload()
    verify("communicators gpu path=shm", 2,
           {"TEST_GPU_RUNTIME": program_path(".libs/libze_loader.so")})


add("GPU buffers accepted on one rank", verify_with_gpu, "path=gpu", 2, {})
add("GPU buffers accepted, with host buffers promised", verify_with_gpu, "path=shm", 2,
    {"SHMCOLL_HOST_BUFFERS": 1})
add("GPU buffers accepted on one of two nodes", verify_with_gpu, "path=gpu across=1", 3,
    {"MPIR_CVAR_NUM_CLIQUES": 2})
add("GPU runtime that the MPI does not use", verify_with_idle_runtime)
