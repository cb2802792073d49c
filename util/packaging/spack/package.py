# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Spack's directives appear only when Spack itself loads the file.
# mypy: ignore-errors
import os

from spack_repo.builtin.build_systems.autotools import AutotoolsPackage

from spack.package import *


class Uet(AutotoolsPackage):
    """A libfabric provider that carries MPI and other libfabric programs over
    Ultra Ethernet Transport, with tools to check, measure and debug it."""

    # Run `spack install` in the directory that holds the release tarball.
    url = f"file://{os.getcwd()}/uet-0.1.0.tar.gz"
    manual_download = True

    license("BSD-2-Clause OR GPL-2.0-only")

    version("0.1.0")

    variant("isal", default=True, description="Compute CRC-32C with ISA-L")
    variant("verbs", default=False, description="Build the verbs backend")

    requires("platform=linux")

    depends_on("c", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("libfabric@1.17:")
    depends_on("hwloc@2:")
    depends_on("openssl@1.1.1:")
    depends_on("jansson")
    # For uet_dump alone.
    depends_on("libpcap")
    depends_on("uthash", type="build")
    depends_on("isa-l", when="+isal")
    depends_on("rdma-core", when="+verbs")

    def configure_args(self) -> list[str]:
        return [
            f"--with-libfabric={self.spec['libfabric'].prefix}",
            "MPICC=no",
            *self.with_or_without("isal"),
            *self.with_or_without("verbs"),
        ]

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        env.prepend_path("FI_PROVIDER_PATH", self.prefix.lib.libfabric)
