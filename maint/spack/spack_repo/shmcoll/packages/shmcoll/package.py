"""The recipe for Spack 1.0 and later. doc/deploy.md says how to use it."""
import pathlib

from spack_repo.builtin.build_systems.autotools import AutotoolsPackage

from spack.package import (EnvironmentModifications, depends_on, join_path, license, requires,
                           variant, version)


class Shmcoll(AutotoolsPackage):
    """Faster MPI collectives inside a node, through shared memory."""

    # The clone that this recipe lies in.
    git = pathlib.Path(__file__).resolve().parents[6].as_uri()

    license("BSD-3-Clause")
    version("main", branch="main")

    variant("mpi", default=True, description="Build the library to preload over this MPI")
    variant("preload", default=False, when="+mpi", description="Preload it when this is loaded")

    requires("platform=linux")
    depends_on("c", type="build")
    for tool in "autoconf", "automake", "libtool", "pkgconfig", "libatomic-ops":
        depends_on(tool, type="build")
    depends_on("hwloc@2:")
    depends_on("mpi", when="+mpi")

    def configure_args(self) -> list[str]:
        return [f"MPICC={self.spec['mpi'].mpicc if self.spec.satisfies('+mpi') else 'no'}"]

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        if self.spec.satisfies("+preload"):
            env.append_path("LD_PRELOAD", join_path(self.prefix.lib, "libshmcoll-mpi.so"))
