"""Checks tiered programs from outside, with zarr-python. Usage: tiered.py NAME PROGRAM"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

try:
    import numpy as np
    import zarr
except ImportError:
    print("Skipped: this needs zarr-python, which scripts/test installs.")
    sys.exit(77)

FILES = Path(__file__).parents[1] / "data/files"
LEFT_OUT = []


def run(*command):
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)


def succeed(*command):
    result = run(*command)
    assert result.returncode == 0, result
    return result


def zarr_python(tool, here):
    """It reads what we write, and what we update stays as it made it."""
    succeed(tool, "samples", here)
    values = (np.arange(35) % 5 * np.arange(35)).reshape(5, 7)
    for name in ["bool", "int16", "uint64", "float32", "complex128"]:
        for array in [zarr.open_array(here / name), zarr.open_array(here / f"{name}-raw")]:
            assert array.dtype == name and np.array_equal(array[:], values.astype(name)), name
    assert zarr.open_array(here / "bool").metadata.dimension_names == ("y", "x")
    assert zarr.open_array(here / "rank0")[()] == 2.5

    codecs = zarr.codecs
    blosc = {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1}
    styles = [
        {"compressors": [codecs.GzipCodec(), codecs.Crc32cCodec(), codecs.ZstdCodec()]},
        {"compressors": [codecs.Crc32cCodec()], "serializer": codecs.BytesCodec(endian="big")},
        {"filters": [codecs.TransposeCodec(order=(1, 0))], "chunk_key_encoding": {"name": "v2", "separator": "."}},
        {"compressors": [codecs.BloscCodec(cname="zstd", shuffle="bitshuffle")]},
        {"zarr_format": 2, "compressors": {"id": "zlib", "level": 3}, "order": "F"},
        {"zarr_format": 2, "compressors": blosc},
    ]
    for number, style in enumerate(styles):
        path = here / f"style{number}"
        array = zarr.create_array(path, shape=(5, 7), chunks=(2, 3), dtype="float32", fill_value=4, **style)
        array[:3] = values[:3]
        wanted = array[:] + 1
        result = run(tool, "increment", path)
        if "-Dblosc=enabled" in result.stderr:
            LEFT_OUT.append(f"for want of Blosc, {style}")
            continue
        assert result.returncode == 0 and np.array_equal(zarr.open_array(path)[:], wanted), (style, result)
        array.resize((6, 7))
        assert (array[5] == 4).all()


def memory(tool, here):
    """Ten times the data takes no more memory, but for a schedule of at most about 2 MiB."""
    small, large = (int(succeed(tool, "scale", here, size).stdout.split()[1]) for size in (100, 1000))
    assert large < small + 4096 and large < 64 * 1024, (small, large)


def anomaly(program, here):
    large = np.random.default_rng(1).normal(280, 9, (70, 120, 250)).astype("float32")
    np.save(here / "large.npy", large)
    packed = np.load(FILES / "expected/unpacked.npy")
    inputs = [
        (here / "large.npy", [], large),
        (FILES / "zarr3/xarray_group.zarr", ["tas"], packed),
        (FILES / "netcdf/packed.nc", ["tas"], packed),
    ]
    outputs = [here / "mean.zarr", here / "anomaly.zarr"]
    for path, variable, values in inputs:
        result = run(program, path, *outputs, 2, *variable)
        if "-Dnetcdf=enabled" in result.stderr:
            LEFT_OUT.append(f"for want of netCDF, {path}")
            continue
        assert result.returncode == 0 and result.stderr.count("100%") == 2, result
        assert int(result.stdout.split()[-1]) <= 2 << 20
        mean = np.nanmean(values, 0, dtype="float64")
        assert np.allclose(zarr.open_array(outputs[0])[:], mean, rtol=1e-6, equal_nan=True)
        assert np.allclose(zarr.open_array(outputs[1])[:], values - mean, atol=1e-4, equal_nan=True)
        assert "exists" in run(program, path, *outputs, 2, *variable).stderr
        for output in outputs:
            shutil.rmtree(output)
    assert "whole number" in run(program, here / "large.npy", *outputs, "2GB").stderr


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        globals()[sys.argv[1]](sys.argv[2], Path(scratch))
    if LEFT_OUT:
        print("Skipped:", *LEFT_OUT, sep="\n")
        sys.exit(77)
