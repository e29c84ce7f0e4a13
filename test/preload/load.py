"""usage: load.py MODULE [ARGUMENT...]

Loads a module privately, as Python loads an extension and its MPI, and runs shmcoll_test_module()
there as if it were main(). If TEST_SOLVE_FIRST names the serial library, that is used before."""
import ctypes
import os
import sys

if serial := os.environ.get("TEST_SOLVE_FIRST"):
    assert ctypes.CDLL(serial, mode=ctypes.RTLD_LOCAL).shmcoll_test_solve(7) == 7
words = [os.fsencode(word) for word in sys.argv[1:]]
module = ctypes.CDLL(sys.argv[1], mode=ctypes.RTLD_LOCAL)
sys.exit(module.shmcoll_test_module(len(words), (ctypes.c_char_p * (len(words) + 1))(*words)))
