#!/usr/bin/env python3
"""Times the peers of strata-bench's statistics, on data of the same shape, and prints their milliseconds.

statistics_peers.py gpu   CuPy and PyTorch
statistics_peers.py cpu   xarray with flox and bottleneck, with and without numbagg, which must all be installed

Each peer's result is checked against NumPy's on a sample. A peer that fails is reported, and the exit status is then 1.
"""

import statistics
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

DAYS, ROWS, COLUMNS, REGIONS = 10950, 180, 360, 250
MONTH = np.searchsorted([31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334], np.arange(DAYS) % 365, side="right")
J, I = np.indices((ROWS, COLUMNS))  # noqa: E741
REGION = ((J + I // 5) // 15 * 19 + (I + J // 3) // 18) % REGIONS
AREA = np.cos(np.radians(J - 89.5)).astype(np.float32)
Peers = dict[str, dict[str, Callable[[], Any]]]


def sample_answers(first_row: Any, first_day: Any) -> dict[str, tuple[Any, Any]]:
    """For each case, an index into its result and NumPy's answer there."""
    valid = ~np.isnan(first_day)
    total, weight = (np.bincount(REGION[valid], terms[valid], REGIONS) for terms in (first_day * AREA, AREA))
    return {
        "mean_by_month": (np.s_[1, 0], np.nanmean(first_row[MONTH == 1], axis=0, dtype=float)),
        "mean_by_region": (0, total / weight),
        "quantile_time": (0, np.nanquantile(first_row, 0.9, axis=0)),
    }


def gpu_peers() -> tuple[Peers, Any]:
    import cupy
    import torch

    x = torch.rand((DAYS, ROWS, COLUMNS), device="cuda") + 1
    x[(x * 65536).int() % 101 == 0] = torch.nan
    region, area = torch.from_numpy(REGION.ravel()).cuda(), torch.from_numpy(AREA.ravel()).cuda()
    days = [torch.from_numpy(np.flatnonzero(MONTH == month)).cuda() for month in range(12)]
    by_month = torch.nn.functional.one_hot(torch.from_numpy(MONTH).cuda()).float().T
    by_region = torch.nn.functional.one_hot(region).float() * area[:, None]
    flat, cx = x.view(DAYS, -1), cupy.asarray(x)

    def scattered() -> Any:
        def add(terms: Any) -> Any:
            return torch.zeros((DAYS, REGIONS), device="cuda").index_add_(1, region, terms)

        return add(flat.nan_to_num() * area) / add(~flat.isnan() * area)

    def sorted_quantile() -> Any:
        """CuPy has no nanquantile."""
        lanes = cupy.sort(cx, axis=0)
        position = 0.9 * (cupy.count_nonzero(~cupy.isnan(cx), axis=0)[None] - 1)
        low, high = (cupy.take_along_axis(lanes, at(position).astype(int), 0) for at in (cupy.floor, cupy.ceil))
        return (low + (high - low) * (position % 1))[0]

    def month_products() -> Any:
        return (by_month @ flat.nan_to_num() / (by_month @ (~flat.isnan()).float())).view(12, ROWS, COLUMNS)

    def region_products() -> Any:
        return flat.nan_to_num() @ by_region / ((~flat.isnan()).float() @ by_region)

    c_region = cupy.asarray(by_region)
    c_flat = cx.reshape(DAYS, -1)
    peers: Peers = {
        "mean_by_month": {
            "PyTorch": lambda: torch.stack([x[own].nanmean(0) for own in days]),
            "PyTorch, matrix products": month_products,
            "CuPy": lambda: cupy.stack([cupy.nanmean(cx[cupy.asarray(own)], axis=0) for own in days]),
        },
        "mean_by_region": {
            "PyTorch": scattered,
            "PyTorch, matrix products": region_products,
            "CuPy, matrix products": lambda: cupy.nan_to_num(c_flat) @ c_region / (~cupy.isnan(c_flat) @ c_region),
        },
        "quantile_time": {
            # nanquantile refuses more than 2^24 elements.
            "PyTorch": lambda: torch.cat([rows.nanquantile(0.9, dim=0) for rows in x.split(4, dim=1)]),
            "CuPy": sorted_quantile,
        },
    }
    return peers, sample_answers(x[:, 0].cpu().numpy(), x[0].cpu().numpy())


def cpu_peers() -> tuple[Peers, Any]:
    import xarray as xr

    values = np.random.default_rng(1).random((DAYS, ROWS, COLUMNS), dtype=np.float32) + 1
    for day in values:
        day[(day * 65536).astype(np.int32) % 101 == 0] = np.nan
    tas = xr.DataArray(values, dims=("time", "lat", "lon"), coords={"month": ("time", MONTH)})
    region, area = xr.DataArray(REGION, dims=("lat", "lon"), name="region"), xr.DataArray(AREA, dims=("lat", "lon"))
    ways: dict[str, Callable[[], Any]] = {
        "mean_by_month": lambda: tas.groupby("month").mean(),
        "mean_by_region": lambda: (tas * area).groupby(region).sum() / (tas.notnull() * area).groupby(region).sum(),
        "quantile_time": lambda: tas.quantile(0.9, "time"),
    }

    def with_numbagg(way: Callable[[], Any], is_used: bool) -> Callable[[], Any]:
        def run() -> Any:
            with xr.set_options(use_flox=True, use_bottleneck=True, use_numbagg=is_used):
                return way().values

        return run

    peers = {
        case: {"xarray": with_numbagg(way, False), "xarray with numbagg": with_numbagg(way, True)}
        for case, way in ways.items()
    }
    return peers, sample_answers(values[:, 0], values[0])


def on_host(result: Any) -> Any:
    """Also waits for the GPU."""
    return (
        result if isinstance(result, np.ndarray) else result.get() if hasattr(result, "get") else result.cpu().numpy()
    )


def main(side: str) -> int:
    peers, answers = gpu_peers() if side == "gpu" else cpu_peers()
    failures = 0
    for case, ways in peers.items():
        where, wanted = answers[case]
        for name, run in ways.items():
            try:
                np.testing.assert_allclose(on_host(run()[where]), wanted, rtol=1e-4)
                seconds: list[float] = []
                while len(seconds) < 7 and sum(seconds) < 2:
                    start = time.perf_counter()
                    on_host(run()[where])
                    seconds.append(time.perf_counter() - start)
                print(f"{case:16}{name:28}{statistics.median(seconds) * 1e3:10.1f} ms", flush=True)
            except Exception:
                traceback.print_exc()
                failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if sys.argv[1:] in (["gpu"], ["cpu"]) else __doc__)
