"""Checks examples/cavity against published values, and its restarts against one run.

Usage: cavity.py PROGRAM [MPI_PROGRAM]. CELLS and STEPS in the environment ask for a longer form.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

try:
    import numpy as np
    import xarray as xr
    import zarr  # noqa: F401
except ImportError:
    print("Skipped: this needs zarr-python and xarray, which scripts/test installs.")
    sys.exit(77)

sys.path.insert(0, str(Path(__file__).parents[1] / "programs"))
import ranks

# Table I of Ghia, Ghia and Shin (1982), Journal of Computational Physics 48, 387-411: u on the vertical line through
# the centre, at Reynolds number 100.
HEIGHTS = [
    0.0547,
    0.0625,
    0.0703,
    0.1016,
    0.1719,
    0.2813,
    0.4531,
    0.5,
    0.6172,
    0.7344,
    0.8516,
    0.9531,
    0.9609,
    0.9688,
    0.9766,
]
SPEEDS = [
    -0.03717,
    -0.04192,
    -0.04775,
    -0.06434,
    -0.1015,
    -0.15662,
    -0.2109,
    -0.20581,
    -0.13641,
    0.00332,
    0.23151,
    0.68717,
    0.73722,
    0.78871,
    0.84123,
]
CELLS, STEPS = int(os.environ.get("CELLS", "32")), int(os.environ.get("STEPS", "1500"))


def main(here, program, mpi_program=None):
    result = here / "cavity.zarr"
    ranks.SETTINGS["ASAN_OPTIONS"] = "detect_leaks=0"  # Open MPI leaks

    def run(count, steps, *checkpoint):
        words = [here, CELLS, steps, *checkpoint]
        if count and mpi_program:
            assert ranks.start(count, mpi_program, *words).returncode == 0
        else:
            subprocess.run([program, *map(str, words)], check=True)
        return xr.load_dataset(result)

    found = run(0, STEPS)
    assert found.u.dims == ("y_cell", "x_face") and found.v.shape == (CELLS + 1, CELLS) and found.step == STEPS
    centre_line = np.interp(HEIGHTS, (np.arange(CELLS) + 0.5) / CELLS, found.u[:, CELLS // 2])
    print("The largest difference from the table is", abs(centre_line - SPEEDS).max())
    np.testing.assert_allclose(centre_line, SPEEDS, rtol=0, atol=0.02)
    head, picture = f"P6\n{CELLS} {CELLS}\n255\n".encode(), (here / "cavity.ppm").read_bytes()
    assert picture.startswith(head) and len(picture) == len(head) + 3 * CELLS**2 and len(set(picture)) > 50

    whole = run(0, 90)
    run(4, 30)
    run(0, 30, result)
    xr.testing.assert_identical(run(3, 30, result), whole)
    wrong = subprocess.run([program, here, "7", "1", result], capture_output=True, text=True, check=False)
    assert wrong.returncode == 1 and 'but field "p" has (7, 7)' in wrong.stderr, wrong


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
