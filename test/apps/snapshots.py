"""usage: snapshots.py STEPS

Writes a compressed HDF5 dataset per step from all ranks, then prints what rank 0 reads back."""
import hashlib
import sys

import h5py  # type: ignore
import numpy  # type: ignore
from mpi4py import MPI  # type: ignore

COLUMNS = 1024

world = MPI.COMM_WORLD
steps = range(int(sys.argv[1]))

with h5py.File("snapshots.h5", "w", driver="mpio", comm=world) as file:
    for step in steps:
        field = file.create_dataset(f"step{step}", (world.size, COLUMNS), "i8",
                                    chunks=(1, COLUMNS), compression="gzip")
        field.attrs["step"] = step
        with field.collective:
            field[world.rank] = numpy.arange(COLUMNS) * (world.rank + 1) + step

if world.rank == 0:
    with h5py.File("snapshots.h5", "r") as file:
        for step in steps:
            field = file[f"step{step}"]
            print("answer", field.attrs["step"], hashlib.sha256(field[:].tobytes()).hexdigest())
