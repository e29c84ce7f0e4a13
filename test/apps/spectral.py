"""usage: spectral.py STEPS

Smooths a field on a cube with mpi4py-fft. Each transform transposes the cube with MPI_Alltoallw."""
import sys

import numpy  # type: ignore
from mpi4py import MPI  # type: ignore
from mpi4py_fft import PFFT, newDistArray  # type: ignore

SIDE = 32

# A measured plan would differ from run to run, and so would its rounding.
fft = PFFT(MPI.COMM_WORLD, (SIDE, SIDE, SIDE), dtype=complex, collapse=True, grid=(-1,),
           planner_effort="FFTW_ESTIMATE")
field = newDistArray(fft, False)
field[:] = numpy.random.default_rng(MPI.COMM_WORLD.rank).random(field.shape)
fft.forward.input_array[:] = field
for _ in range(int(sys.argv[1])):
    spectrum = fft.forward()
    spectrum[-1] *= 0.999
    fft.backward()
energy = MPI.COMM_WORLD.allreduce(float(numpy.sum(abs(fft.backward.output_array) ** 2)))
if MPI.COMM_WORLD.rank == 0:
    print(f"answer {energy!r}")
