"""Thread communicators, streams and fault tolerance, where the MPI has them."""
import os
import unittest.mock

from catalog import add
from driver import verify


def verify_deserted(dies: bool) -> None:
    verify("extensions revoked-by-all", 1)  # skips under an MPI without the option below
    launcher = os.environ["MPIEXEC"] + " --with-ft ulfm"
    with unittest.mock.patch.dict(os.environ, MPIEXEC=launcher):
        verify(f"extensions deserted dies={dies:d}", 3)


add("extensions: a thread communicator", verify, "extensions thread-communicator", 2)
add("extensions: a communicator with a stream", verify, "extensions stream", 2,
    {"MPIR_CVAR_CH4_RESERVE_VCIS": 1})
add("extensions: every rank revokes", verify, "extensions revoked-by-all", 2)
add("extensions: a rank revokes while others wait", verify_deserted, False)
add("extensions: a rank dies while others wait", verify_deserted, True)
