"""Starts MPI programs on this machine. Usage: ranks.py run|run_over_tcp COUNT COMMAND..., or ranks.py heat PROGRAM"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

# Open MPI's settings for shared memory and loopback only, with more ranks than cores, also in a container.
SETTINGS = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMP_WAIT_POLICY": "passive",
}


def start(count, *command, **options):
    line = ["mpirun", "--bind-to", "none", "-n", str(count), *map(str, command)]
    return subprocess.run(line, env=os.environ | SETTINGS, stdin=subprocess.DEVNULL, check=False, **options)


def run(count, *command):
    sys.exit(start(count, *command).returncode)


def run_over_tcp(count, *command):
    """On the loopback interface, with no shared memory. All but tiny messages wait for their receivers."""
    SETTINGS.update(OMPI_MCA_btl="self,tcp", OMPI_MCA_btl_tcp_if_include="lo", OMPI_MCA_btl_tcp_eager_limit="128")
    run(count, *command)


def heat(program):
    """Restarts on other numbers of ranks end with the bytes of one run on one rank."""
    with tempfile.TemporaryDirectory() as whole, tempfile.TemporaryDirectory() as pieces:
        for count, *arguments in [(1, whole, 0, 30), (4, pieces, 0, 10), (3, pieces, 10, 20), (6, pieces, 20, 30)]:
            assert start(count, program, *arguments).returncode == 0
        files = [
            {p.relative_to(root): p.read_bytes() for p in Path(root, "30.zarr").rglob("*") if p.is_file()}
            for root in [whole, pieces]
        ]
        assert len(files[0]) > 2 and files[0] == files[1]
        missing = start(2, program, whole, 5, 6, capture_output=True, text=True)
        assert missing.returncode == 1 and "5.zarr: No such file" in missing.stderr, missing


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
