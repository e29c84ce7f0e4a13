"""usage: mpi4py_ranks.py MODULE-FILE FIRST RECORD

Runs in each rank: the tests of one module of mpi4py's suite, from number FIRST on. Rank 0 writes
the names of all tests to RECORD, then the outcome of each once every rank is through it. A rank
that fails ends the job, since the others would wait for it.
"""
import importlib
import json
import os
import pathlib
import sys
import traceback
import unittest
from collections.abc import Iterator

MPI = importlib.import_module("mpi4py.MPI")
private = MPI.COMM_WORLD.Dup()
module, first, record = pathlib.Path(sys.argv[1]), int(sys.argv[2]), pathlib.Path(sys.argv[3])


def write(value: object) -> None:
    if private.rank == 0:
        with record.open("a") as file:
            print(json.dumps(value), file=file)


def wait_for_all() -> None:
    """Not a barrier, which would use the library and count in its report."""
    for step in range(1, private.size):
        private.Sendrecv(b"", (private.rank + step) % private.size, recvbuf=bytearray(),
                         source=(private.rank - step) % private.size)


def flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from flatten(test)
        else:
            yield test


class Recorder(unittest.TestResult):
    def stop(self) -> None:
        """With failfast, unittest calls this while it handles the first failure."""
        print(traceback.format_exc(), file=sys.stderr, flush=True)
        os._exit(1)

    def stopTest(self, test: unittest.TestCase) -> None:
        wait_for_all()
        write([test.id(), "skipped" if any(test is one for one, _ in self.skipped) else "passed"])


sys.path.insert(0, str(module.parent))
tests = list(flatten(unittest.defaultTestLoader.loadTestsFromName(module.stem)))[first:]
write([test.id() for test in tests])
wait_for_all()
recorder = Recorder()
recorder.failfast = True
unittest.TestSuite(tests).run(recorder)
private.Free()
