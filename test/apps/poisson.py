"""usage: poisson.py SOLVER SOLVES

Solves Poisson's equation on a square with one of PETSc's Krylov solvers, for several loads."""
import sys

from petsc4py import PETSc  # type: ignore

SIDE = 32

matrix = PETSc.Mat().createAIJ(SIDE * SIDE, nnz=(5, 2))
for row in range(*matrix.getOwnershipRange()):
    y, x = divmod(row, SIDE)
    matrix[row, row] = 4
    for other_x, other_y in (x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1):
        if 0 <= other_x < SIDE and 0 <= other_y < SIDE:
            matrix[row, other_y * SIDE + other_x] = -1
matrix.assemble()

solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setType(sys.argv[1])
solver.getPC().setType("jacobi")
solver.setTolerances(rtol=1e-8)

solution, load = matrix.createVecs()
for solve in range(int(sys.argv[2])):
    load.set(1 + solve)
    solver.solve(load, solution)
    if solver.getConvergedReason() <= 0:
        sys.exit("the solver did not converge")
    PETSc.Sys.Print(f"answer {solver.getIterationNumber()} {solution.norm()!r}")
