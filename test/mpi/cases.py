"""Runs the cases of every cases_*.py. driver.py says how to choose the MPI, library and cases."""
import importlib
import pathlib

from catalog import CASES
from driver import run_cases

if __name__ == "__main__":
    for topic in sorted(pathlib.Path(__file__).parent.glob("cases_*.py")):
        importlib.import_module(topic.stem)
    run_cases(CASES)
