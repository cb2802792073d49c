# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Experiments that are Open MPI jobs."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence

import lab
from lab import RunFailed
from measure import OWN, RECEIVER_CORE, SENDER_CORE, Figures, Turn

# A Lennard-Jones liquid of 32,000 atoms, the size of LAMMPS's own benchmark.
LAMMPS_INPUT = """
lattice fcc 0.8
region cube block 0 20 0 20 0 20
create_box 1 cube
create_atoms 1 box
mass 1 1
velocity all create 1.5 4793 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1 1
fix move all nve
run 200
print "energy $(etotal:%.15g)"
"""


def job(turn: Turn, options: Sequence[str], program: Sequence[str]) -> str:
    """Run it from host 0, and return what it prints."""
    if not shutil.which("mpirun"):
        raise RunFailed("Open MPI is not installed")
    settings = {
        "pml": "cm",
        "mtl": "ofi",
        "btl": "self",
        "mtl_ofi_provider_include": turn.provider,
    }
    if turn.contender == OWN:
        settings = {"pml": "ob1", "btl": "self,vader,tcp"}
    command = ["mpirun", "--allow-run-as-root", *options]
    for name, value in settings.items():
        command += ["--mca", name, value]
    env = turn.environment() | {"FI_TCP_IFACE": "eth0"}
    for name in {*env, *(name for name in os.environ if name.startswith("FI_"))}:
        command += ["-x", name]
    cores = f"{RECEIVER_CORE},{SENDER_CORE}"
    with lab.start(0, cores, [*command, *program], env) as process:
        return process.output()


def spread_over(hosts: Sequence[int]) -> list[str]:
    """mpirun's options for a rank on each of these hosts, all sharing the cores."""
    options = ["--bind-to", "none", "-n", str(len(hosts))]
    options += ["--host", ",".join(lab.address(host) for host in hosts)]
    options += ["--mca", "mpi_yield_when_idle", "1"]
    options += ["--mca", "plm_rsh_agent", str(lab.LAB_DIR / "rsh")]
    return [*options, "--mca", "plm_rsh_no_tree_spawn", "1"]


def mpi_speed(turn: Turn, options: Sequence[str], test: str) -> Figures:
    """Its figures, by the first word of their lines."""
    output = job(turn, options, [turn.setup.program("fabtests/mpi/mpi_speed"), test])
    figures = re.findall(r"(?m)^(\w+) +([0-9.]+)", output)
    if not figures:
        raise RunFailed("the job printed no figure")
    return {name: float(value) for name, value in figures}


def one_host(turn: Turn) -> Figures:
    return mpi_speed(turn, ["--bind-to", "core", "-n", "2"], "pair")


def collectives(turn: Turn) -> Figures:
    return mpi_speed(turn, spread_over(range(4)), "collectives")


def lammps(turn: Turn) -> Figures:
    if not shutil.which("lmp"):
        raise RunFailed("LAMMPS is not installed")
    with tempfile.NamedTemporaryFile("w") as script:
        print(LAMMPS_INPUT, file=script, flush=True)
        program = ["lmp", "-log", "none", "-nocite", "-in", script.name]
        output = job(turn, spread_over([0, 0, 1, 1]), program)
    found = re.search(r"(?ms)^Loop time of (\S+).*^energy (\S+)", output)
    if not found:
        raise RunFailed("LAMMPS printed no result")
    return {"seconds": float(found[1]), "energy": float(found[2])}
