#!/usr/bin/env python3
"""Times strata-bench-climatology and xarray with dask, and prints their seconds and their peak memory.

climatology_bench.py PROGRAM [YEARS]    PROGRAM is build-bench/bench/strata-bench-climatology; 30 years by default

Both read yearly netCDF files, and write monthly means and anomalies with shuffle and deflate. The script then times
Strata alone on 120 and on 1200 monthly files. It needs xarray, dask, flox, netCDF4, GNU time and 8 GB in $TMPDIR.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr

ROWS, COLUMNS = 180, 360
PEER = """
import sys, xarray as xr
days = int(sys.argv[1])
with xr.open_mfdataset(sys.argv[3:], chunks={"time": days}) as given:
    normal = given.tas.groupby("time.month").mean().compute()
    anomaly = given.tas.groupby("time.month") - normal.chunk()
    packing = {"zlib": True, "complevel": 1, "shuffle": True, "chunksizes": (1, *normal.shape[1:])}
    xr.Dataset({"normal": normal, "anomaly": anomaly}).to_netcdf(sys.argv[2], encoding={"anomaly": packing})
"""


def write_days(path: Path, first: int, count: int, rows: int) -> Path:
    """Temperatures with seasons and noise, in one chunk a day, as climate models write them."""
    day = np.arange(first, first + count)
    mean = 288 + 30 * np.cos(np.linspace(-1.5, 1.5, rows))[:, None] + 10 * np.sin(day / 58.1)[:, None, None]
    tas = mean.astype("f4") + np.random.default_rng(first).standard_normal((count, rows, COLUMNS), dtype="f4")
    time = ("time", day, {"units": "days since 1990-01-01", "calendar": "noleap"})
    data = xr.Dataset({"tas": (("time", "lat", "lon"), tas)}, {"time": time, "lat": range(rows), "lon": range(COLUMNS)})
    packing = {"zlib": True, "complevel": 1, "shuffle": True, "chunksizes": (1, rows, COLUMNS)}
    data.to_netcdf(path, encoding={"tas": packing})
    return path


def measure(name: str, command: list[str | Path], output: Path, inputs: list[Path]) -> None:
    """GNU time starts the program, so that the peak does not include this process's memory."""
    timed = ["time", "-f", "%e %M", "prlimit", "--nofile=256", *command, output, *inputs]
    report = subprocess.run(timed, check=True, stderr=subprocess.PIPE, text=True).stderr
    seconds, kibibytes = map(float, report.split()[-2:])
    print(
        f"{name:32}{seconds:8.2f} s{kibibytes / 1024:8.0f} MiB, writing {output.stat().st_size / 1e6:.0f} MB",
        flush=True,
    )


def main(program: str, years: str = "30") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        here = Path(scratch)
        ours, theirs = here / "strata.nc", here / "xarray.nc"
        inputs = [write_days(here / f"{year:04}.nc", 365 * year, 365, ROWS) for year in range(int(years))]
        measure("Strata", [program], ours, inputs)
        for days in (365, 30):
            measure(f"xarray, chunks of {days} days", [sys.executable, "-c", PEER, str(days)], theirs, inputs)
        with xr.open_dataset(ours) as found, xr.open_dataset(theirs) as wanted:
            np.testing.assert_allclose(found.normal, wanted.normal, rtol=1e-5)
            np.testing.assert_allclose(found.anomaly[::97], wanted.anomaly[::97], atol=1e-2)

        inputs = [write_days(here / f"{month:04}.nc", 30 * month, 30, 10) for month in range(1200)]
        for count in (120, 1200):
            measure(f"Strata, {count} monthly files", [program], ours, inputs[:count])


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
