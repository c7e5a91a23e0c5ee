"""Checks statistics, data sets and file formats against NumPy, cftime, zarr-python and xarray.

Usage: check.py NAME PROGRAM
"""

import itertools
import os
import random
import resource
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

try:
    import cftime
    import netCDF4
    import numcodecs
    import numpy as np
    import xarray as xr
    import zarr
except ImportError:
    print("Skipped: this needs zarr-python, xarray and netCDF4, which scripts/test installs.")
    sys.exit(77)

SUFFIXES = [".nc", ".zarr"]
RANDOM = np.random.default_rng(1)
warnings.simplefilter("ignore")


def run(*words, limits=(), **variables):
    def set_limits():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        for kind, most in limits:
            resource.setrlimit(kind, (most, most))

    environment = os.environ | {name: str(value) for name, value in variables.items()}
    command = [sys.argv[2], *map(str, words)]
    result = subprocess.run(command, capture_output=True, text=True, env=environment, preexec_fn=set_limits)
    if "which this build of Strata lacks" in result.stderr:
        print("Skipped:", result.stderr)
        sys.exit(77)
    return result


def succeed(*words, **options):
    result = run(*words, **options)
    assert result.returncode == 0, result
    return result


def refuse(*words, saying, **options):
    result = run(*words, **options)
    assert result.returncode == 1 and all(str(part) in result.stderr for part in saying), (result, saying)


def opened(path):
    """As xarray gives it with its defaults, which must not warn."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with xr.open_dataset(path) as found:
            return found.load()


def save(data, path, **options):
    data.to_zarr(path, mode="w", **options) if path.suffix == ".zarr" else data.to_netcdf(path, **options)
    return path


def numpy_statistics(here):
    x, w = RANDOM.normal(300, 5, (3, 200, 7)), RANDOM.random((200, 1))
    labels = RANDOM.choice([-1, 0, 1, 2, 4, 5], 200)  # group 3 is empty
    x[1:][RANDOM.random((2, 200, 7)) < 0.2] = x[0, :100, 0] = x[1, :, 1] = x[2, labels == 2] = np.nan
    for name, values in {"x": x, "w": w, "labels": labels}.items():
        np.save(here / name, values)
    succeed("statistics", here)

    def by(function, empty=np.nan):
        results = [function(x[:, labels == k], axis=1) if k != 3 else np.full((3, 7), empty) for k in range(5)]
        return np.stack(results, axis=1)

    def weighted(k):
        values, weights = xr.DataArray(x[:, labels == k]), xr.DataArray(w[labels == k, 0], dims="dim_1")
        return values.weighted(weights).mean("dim_1")

    wanted = {
        "var": np.var(x, 1, ddof=1),
        "nanstd": np.nanstd(x, 1, ddof=1),
        "quantile": np.quantile(x, 0.9, 1),
        "nanquantile": np.nanquantile(x, 0.9, 1),
        "nanmedian": np.nanmedian(x, 1),
        "nanargmax": np.nanargmax(x[0], 1),
        "by-nansum": by(np.nansum, 0),
        "weighted": np.stack([weighted(k) for k in range(5)], axis=1),
    } | {"by-" + name: by(getattr(np, name)) for name in ["mean", "nanmean", "min", "nanmax", "nanvar"]}
    for name, values in wanted.items():
        np.testing.assert_allclose(np.load(here / f"{name}.npy"), values, rtol=1e-12, err_msg=name)


def cftime_dates(here):
    dice = random.Random(2)
    seconds = {
        "days": 86400,
        "d": 86400,
        "Hours": 3600,
        "hr": 3600,
        "minutes": 60,
        "sec": 1,
        "ms": 1e-3,
        "microseconds": 1e-6,
    }
    calendars = "standard gregorian proleptic_gregorian julian noleap 365_day all_leap 366_day 360_day NOLEAP".split()

    def write_times(out):
        out.createDimension("n", 40)
        for k in range(20):
            unit, calendar = dice.choice(list(seconds)), calendars[k % len(calendars)]
            year = dice.choice([1, 1582, 1582, 1850, dice.randint(1, 3000), -dice.randint(1, 3000)])
            origin = f"{year}-{dice.randint(1, 12)}-{dice.choice([1, 4, 15, 28]):02}"
            if dice.random() < 0.7:
                origin += f"{dice.choice(' T')}{dice.randint(0, 23)}:{dice.randint(0, 59):02}"
                origin += dice.choice(["", ":07", ":00.0", ":59.25"]) + dice.choice(
                    ["", "Z", " -06:00", "+0530", " +01"]
                )
            values = RANDOM.uniform(-1, 1, 40) * dice.choice([2, 400, 900_000]) * 86400 / seconds[unit]
            values = values.astype(dice.choice(["i8", "f8", "f8", "f4"]))
            variable = out.createVariable(f"time{k:03}", values.dtype, "n")
            variable.setncatts({"units": f"{unit} since {origin}", "calendar": calendar})
            variable[:] = values
            for d in cftime.num2date(values, variable.units, calendar):
                yield f"time{k:03} {d!s} {d.dayofyr}", variable.units, calendar, values.dtype

    for _ in range(20):
        with netCDF4.Dataset(here / "times.nc", "w") as out:
            wanted = list(write_times(out))
        found = succeed("dates", here / "times.nc").stdout.splitlines()
        for line, (right, *how) in zip(found, wanted, strict=True):
            assert line == right, (line, right, how)

    for attributes, cause in [
        ({"units": "months since 2000-01-01"}, "days or shorter"),
        ({"units": "K"}, "days since"),
        ({"units": "days since 1582-10-10"}, "origin"),
        ({"units": "days since 2001-02-29", "calendar": "noleap"}, "origin"),
        ({"units": "days since 2000-01-01 00:00 CET"}, "origin"),
        ({"units": "days since 2000-01-01", "calendar": "mayan"}, "mayan"),
        ({"units": "days since 2000-01-01", "missing_value": 1}, "time"),
        ({"units": "days since 2000-01-01", "scale_factor": 1e30}, "years"),
    ]:
        path = save(xr.Dataset({"time": ("n", [0, 1], attributes)}), here / "bad.nc")
        refuse("dates", path, saying=[path, cause])


def year_of(year, calendar="standard", shape=(6, 8)):
    """A year of days at noon, with bounds, regions and some missing values."""
    starts = xr.date_range(f"{year}-01-01", f"{year + 1}-01-01", calendar=calendar, use_cftime=True).values
    time = starts[:-1] + (starts[1] - starts[0]) / 2
    seasons = 10 * np.sin(np.arange(len(time)) / 58)[:, None, None]
    tas = (280 + seasons + RANDOM.normal(0, 3, (len(time), *shape))).astype("f4")
    tas[RANDOM.random(tas.shape) < 0.02] = tas[:, 0, 0] = np.nan
    return xr.Dataset(
        {
            "tas": (("time", "lat", "lon"), tas, {"units": "K"}),
            "time_bnds": (("time", "nv"), np.stack([starts[:-1], starts[1:]], axis=1)),
            "region": (("lat", "lon"), (np.indices(shape).sum(axis=0) // 3 - 1).astype("i4")),
        },
        {
            "time": ("time", time, {"bounds": "time_bnds"}),
            "lat": ("lat", np.linspace(-80, 80, shape[0], dtype="f4"), {"units": "degrees_north"}),
            "lon": np.linspace(0, 350, shape[1]),
        },
        {"title": f"Year {year}"},
    )


def yearly_files(here, suffix, calendar="standard", shape=(6, 8)):
    """Four files in no order, each with its own packing, chunks and time units."""
    paths = []
    for k, year in enumerate([2001, 1999, 2002, 2000]):
        tas = {"dtype": "i2", "scale_factor": 0.01 / (k + 1), "add_offset": 270.0 + 5 * k, "_FillValue": -32767 + k}
        tas = {"_FillValue": 1e20} if k == 2 else tas
        chunks = [(100, 4, 5), (1, *shape), (122, 3, shape[1]), (365, 2, 2)][k]
        tas |= {"chunks": chunks} if suffix == ".zarr" else {"chunksizes": chunks, "zlib": True, "shuffle": k != 0}
        time = {"units": f"{['days', 'hours'][k % 2]} since {year - 30 * k}-01-01", "dtype": "f8"}
        options = {"zarr_format": 2 + k % 2} if suffix == ".zarr" else {}
        data = year_of(year, calendar, shape)
        paths.append(save(data, here / f"{year}{suffix}", encoding={"tas": tas, "time": time}, **options))
    return paths


def joined(paths):
    years = [xr.load_dataset(path) for path in sorted(paths)]
    return xr.concat(years, "time", data_vars="minimal", coords="minimal", compat="equals")


def climatology(here):
    for source, suffix, calendar in [
        (".nc", ".nc", "standard"),
        (".nc", ".zarr", "noleap"),
        (".zarr", ".nc", "julian"),
    ]:
        paths = yearly_files(here, source, calendar, (18, 36))
        assert "100%" in succeed(here / f"out{suffix}", *paths).stderr
        found, given = opened(here / f"out{suffix}"), joined(paths)
        tas = given.tas.astype("f4").astype("f8")
        normal = tas.groupby("time.month").mean()
        p90 = tas.quantile(0.9, "time").drop_vars("quantile")
        area = np.cos(np.deg2rad(given.lat.astype("f8")))
        regions = range(int(given.region.max()) + 1)
        regional = xr.concat(
            [tas.where(given.region == k).weighted(area).mean(["lat", "lon"]) for k in regions], "region"
        )
        xr.testing.assert_allclose(found.normal, normal, rtol=1e-6)
        xr.testing.assert_allclose(found.anomaly, (tas.groupby("time.month") - normal).drop_vars("month"), atol=1e-4)
        xr.testing.assert_allclose(found.p90, p90, rtol=1e-6)
        xr.testing.assert_equal(found.days_above, (tas > p90.astype("f4")).sum("time"))
        xr.testing.assert_allclose(found.regional_mean, regional.T, rtol=1e-6)
        xr.testing.assert_identical(found.time_bnds, given.time_bnds)
        assert found.anomaly.units == "K" and found.lat.units == "degrees_north" and found.title
    assert "usage" in run().stderr


def joins(here):
    for suffix in SUFFIXES:
        paths = yearly_files(here, suffix)
        for kind in SUFFIXES:
            succeed("copy", here / f"all{kind}", "", *paths)
            found, wanted = opened(here / f"all{kind}"), joined(paths)
            xr.testing.assert_identical(found.drop_vars("tas"), wanted.drop_vars("tas"))
            xr.testing.assert_allclose(found.tas, wanted.tas, rtol=1e-7)
    succeed("copy", here / "one.zarr", "", paths[0])
    assert opened(here / "one.zarr").tas.encoding["dtype"] == "i2", "a copy stays packed"

    year = year_of(2010).isel(lat=slice(None, None, -1))
    parts = [
        save(year.isel(lat=rows), here / f"{k}.nc", format="NETCDF3_64BIT")
        for k, rows in enumerate([[3, 4], [5], [0, 1, 2]])
    ]
    succeed("copy", here / "rows.nc", "lat", *parts)
    xr.testing.assert_identical(opened(here / "rows.nc"), xr.load_dataset(save(year, here / "year.nc")))

    first, later = save(year_of(1999), here / "first.nc"), year_of(2000)
    for other, cause in [
        (year_of(1999).isel(time=slice(364, None)), "overlap"),
        (year_of(2000, "noleap"), "calendar"),
        (later.assign(tas=later.tas.assign_attrs(units="degC")), "degC"),
        (later.assign_coords(lon=later.lon + 1), '"lon"'),
        (later.isel(lat=slice(1, None)), "shape"),
        (later.transpose("time", "lon", "lat", "nv"), "dimensions"),
        (later.drop_vars("tas"), 'lacks the variable "tas"'),
        (later.assign(region=later.region + 1), '"region"'),
    ]:
        path = save(other, here / "other.nc")
        refuse("copy", here / "never.nc", "", first, path, saying=[first, path, cause])
    for suffix, options in [(".nc", {}), (".nc", {"format": "NETCDF3_64BIT"}), (".zarr", {})]:
        orders = [["oslo", "rome"], ["oslo", "rome"], ["rome", "oslo"]]
        parts = [xr.Dataset(coords={"time": [k], "station": names}) for k, names in enumerate(orders)]
        parts = [save(part, here / f"part{k}{suffix}", **options) for k, part in enumerate(parts)]
        assert "does not join" not in run("dates", *parts[:2]).stderr
        refuse("dates", *parts[1:], saying=['"station" has other values'])
    assert not (here / "never.nc").exists() and not list(here.glob(".strata*"))


def many_files(here):
    """More files than the process may have open."""
    template = here / "template.nc"
    with netCDF4.Dataset(template, "w") as out:
        for name, length in [("time", None), ("x", 1000)]:
            out.createDimension(name, length)
        out.createVariable("time", "f8", "time").units = "days since 1900-01-01"
        out.createVariable("tas", "f4", ("time", "x"), zlib=True)
    paths = [Path(shutil.copy(template, here / f"{month}.nc")) for month in range(1200)]
    for month, path in enumerate(paths):
        with netCDF4.Dataset(path, "a") as out:
            out["time"][0], out["tas"][0] = 30 * month, month + np.arange(1000)
    succeed("copy", here / "all.nc", "", *sorted(paths), limits=[(resource.RLIMIT_NOFILE, 256)])
    assert (opened(here / "all.nc").tas == np.add.outer(np.arange(1200), np.arange(1000))).all()


def written(here):
    x = np.array([1.5, 2.5, 3.5], "f4")
    u = (("time", "x"), np.outer(np.arange(5), x))
    wanted = xr.Dataset(
        {
            "is_far": ("x", x > 2),
            "height": 2.0,
            "nothing": (("none", "x"), np.zeros((0, 3), "i4")),
            "packed": ("x", [0.5, np.nan, 1.5]),
            "reals": (("y", "x"), [[7] * 3] + [[np.nan] * 3] * 3),
            "integers": (("y", "x"), [[7] * 3] + [[0] * 3] * 3),
            "u": u,
            "raw": u,
            "label": ("time", [5, 4, 3, 2, 1]),
        },
        {"x": ("x", x, {"units": "m"}), "time": xr.date_range("2000-01-01", periods=5, freq="h")},
        {"title": "Température", "levels": [850, 500], "sources": ["a", "NaN"], "legacy": "20 °C"},
    )
    for suffix in SUFFIXES:
        succeed("sample", here / f"a{suffix}")
        found = opened(here / f"a{suffix}")
        xr.testing.assert_identical(found, wanted)
        assert np.isnan(found.u.encoding["_FillValue"]) and found.is_far.dtype == bool
        for kind in SUFFIXES:
            succeed("copy", here / f"b{kind}", "", here / f"a{suffix}")
            xr.testing.assert_identical(opened(here / f"b{kind}"), wanted)
    assert opened(here / "a.nc").u.encoding["zlib"]

    with netCDF4.Dataset(here / "partial.nc", "w") as out:
        out.createDimension("x", 2)
        for kind in ["i2", "i4", "i8", "u2", "u8"]:
            out.createVariable(kind, kind, "x")[0] = 1
    succeed("copy", here / "partial.zarr", "", here / "partial.nc")
    for variable in opened(here / "partial.zarr").values():
        np.testing.assert_equal(variable.values, [1, np.nan])

    # A disk that fills up leaves the old data set.
    source = save(year_of(2000, shape=(40, 40)), here / "large.nc", encoding={"tas": {"chunksizes": (30, 40, 40)}})
    for suffix, most in [(".nc", 1000), (".nc", 1_000_000), (".zarr", 50_000)]:
        limits = [(resource.RLIMIT_FSIZE, most)]
        refuse("copy", here / f"a{suffix}", "", source, saying=["File too large"], limits=limits)
        xr.testing.assert_identical(opened(here / f"a{suffix}"), wanted)
    assert not list(here.glob(".strata*"))


def steps_in(path):
    found = opened(path)
    assert found.step.values.tolist() == list(range(found.steps)) and (found.u == found.step).all(), found
    return found.steps


def dataset_kills(here):
    """A kill before any rename or sync leaves the data set as at the last commit, or at the next."""
    trials = [
        (".nc", "new", {}),
        (".zarr", "new", {}),
        (".zarr", "append", {}),
        (".zarr", "append", {"NO_EXCHANGE": 1}),
    ]
    for suffix, how, variables in trials:
        for step in itertools.count(1):
            shutil.rmtree(here / "trial", ignore_errors=True)
            (here / "trial").mkdir()
            path = here / "trial" / f"run{suffix}"
            succeed("series", path, "new", 5)
            result = run("series", path, how, 2, KILL_AT=step, **variables)
            assert result.returncode in (0, -9), result
            commits = [5] + ([6, 7] if how == "append" else [1, 2] if suffix == ".zarr" else [2])
            done = len(result.stdout.split())
            if variables:
                succeed("dates", path)  # puts back a directory that was moved aside
            assert steps_in(path) in commits[done : done + 2], (step, result)
            if result.returncode == 0:
                assert step > 2 and steps_in(path) == commits[-1] and not list(here.rglob(".strata*"))
                break
    # What xarray has written can be continued too.
    save(opened(path).drop_encoding(), here / "theirs.zarr")
    succeed("series", here / "theirs.zarr", "append", 30)
    assert steps_in(here / "theirs.zarr") == 37


def as_read(path, variable=""):
    succeed("read", path, variable, path.parent / "read.npy")
    return np.load(path.parent / "read.npy")


def codecs(here):
    from zarr.codecs import numcodecs as named

    whole, real = RANDOM.integers(-50, 50, (20, 30)).astype("i4"), RANDOM.normal(size=(20, 30)).astype("f4")
    lz4 = {"compressors": numcodecs.LZ4(), "zarr_format": 2}
    # Each has its values, its options, and whether it can be updated.
    trials = [
        (whole, lz4 | {"filters": [numcodecs.Delta("<i4"), numcodecs.Shuffle(4)]}, True),
        (whole.astype(">i4"), lz4 | {"filters": [numcodecs.Delta(">i4")], "order": "F"}, True),
        (whole, lz4 | {"filters": [numcodecs.Delta("<i4", "<i1")]}, False),
        (whole, lz4 | {"filters": [numcodecs.Delta("<i4", "<i8")]}, False),
        (real, lz4 | {"filters": [numcodecs.Delta("<f4")]}, False),
        (real, lz4 | {"filters": [numcodecs.BitRound(5), numcodecs.Shuffle(2)]}, True),
        (
            real,
            {"filters": [named.BitRound(keepbits=7)], "compressors": [named.Shuffle(elementsize=4), named.LZ4()]},
            True,
        ),
        (whole, {"filters": [named.Delta(dtype="<i4")], "shards": (16, 14)}, True),
    ]
    for values, options, can_update in trials:
        ours, theirs = (
            zarr.create_array(here / name, data=values, chunks=(8, 7), overwrite=True, **options) for name in "ab"
        )
        assert (as_read(here / "a") == theirs[:]).all(), options
        if can_update:
            succeed("update", here / "a")
            theirs[3:9, :5] += 1
            assert (ours[:] == theirs[:]).all(), options
        else:
            refuse("update", here / "a", saying=["delta"])


def archives(here):
    values = RANDOM.integers(0, 1000, (300, 500)).astype("i4")
    for write in [np.savez, np.savez_compressed]:
        write(here / "a.npz", first=values, second=np.asfortranarray(values.astype(">f4")))
        assert (as_read(here / "a.npz", "first") == values).all() and (
            as_read(here / "a.npz", "second") == values
        ).all()
        refuse("read", here / "a.npz", "third", here / "never", saying=["third", "first, second"])
        good = (here / "a.npz").read_bytes()
        size_at = good.index(b"PK\1\2") + 24  # in the first entry of the central directory
        for bad, cause in [
            (good[:size_at] + struct.pack("<I", 2**32 - 2) + good[size_at + 4 :], "claims"),
            (good[:5000] + bytes([good[5000] ^ 1]) + good[5001:], "damaged"),
            (good[:-100], "truncated"),
        ]:
            (here / "bad.npz").write_bytes(bad)
            refuse("read", here / "bad.npz", "first", here / "never", saying=["bad.npz", cause])

    data = xr.Dataset({"v": (("y", "x"), values)}, {"x": np.arange(500.0)}, {"title": "zipped"})
    for version, encoding in [(2, {"chunks": (70, 90)}), (3, {"chunks": (10, 50), "shards": (100, 200)})]:
        with zarr.storage.ZipStore(here / "store.zip", mode="w") as store:
            data.to_zarr(store, zarr_format=version, encoding={"v": encoding})
        save(data, here / "folder.zarr", zarr_format=version, encoding={"v": encoding})
        shutil.make_archive(here / "folder", "zip", here, "folder.zarr")
        for path in [here / "store.zip", here / "folder.zip"]:
            assert (as_read(path, "v") == values).all()
            succeed("copy", here / "copy.nc", "", path)
            xr.testing.assert_identical(opened(here / "copy.nc"), data)
            refuse("read", path, "../v", here / "never", saying=["v, x"])
    with zipfile.ZipFile(here / "other.zip", "w") as other:
        other.writestr("notes.txt", "nothing")
    refuse("read", here / "other.zip", "", here / "never", saying=["not one of a Zarr store"])


def shards(here):
    """Also saves into a group that does not exist."""
    values = RANDOM.random((21, 13), dtype="f4")
    np.save(here / "in.npy", values)
    for name in ["a", "b"]:
        succeed("shard", here / "in.npy", here / "run.zarr" / name)
    saved = zarr.open_array(here / "run.zarr/a")
    assert saved.shards == (8, 6) and saved.chunks == (2, 3)
    assert sum(path.is_file() for path in (here / "run.zarr/a/c").rglob("*")) == 9
    succeed("update", here / "run.zarr/b")
    found = opened(here / "run.zarr")
    assert (found.a == values).all()
    values[3:9, :5] += 1
    assert (found.b == values).all()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        globals()[sys.argv[1]](Path(scratch))
