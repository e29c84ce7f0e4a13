"""Collectives through mpi4py. Like the C tests, rank 0 prints the path that each should take."""
import array
import importlib
import sys

MPI = importlib.import_module("mpi4py.MPI")
world = MPI.COMM_WORLD
rank, size = world.Get_rank(), world.Get_size()


def check(name: str, right: bool) -> None:
    if not right:
        sys.exit(f"rank {rank}: {name} gave a wrong result")
    if rank == 0:
        print(f"call MPI_{name} {sys.argv[1]}")


world.Barrier()
check("Barrier", True)
values = array.array("d", [rank, 1])
world.Allreduce(MPI.IN_PLACE, values)
check("Allreduce", list(values) == [sum(range(size)), size])
values = array.array("d", [rank, -rank])
world.Bcast(values, root=size - 1)
check("Bcast", list(values) == [size - 1, 1 - size])
every = array.array("i", [-1] * size)
own = array.array("i", [rank])
backwards = [every, [1] * size, list(reversed(range(size))), MPI.INT]
world.Allgatherv(own, backwards)
check("Allgatherv", list(every) == list(reversed(range(size))))
world.Iallreduce(MPI.IN_PLACE, own).Wait()
check("Iallreduce", own[0] == sum(range(size)))

MPI.Finalize()
if rank == 0:
    print("finished")
