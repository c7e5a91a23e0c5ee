"""Kills, exits, forks and rival processes, checked with NumPy, zarr-python and xarray.

Usage: crashes.py NAME CRASH_TOOL
"""

import itertools
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

try:
    import numpy as np
    import xarray
    import zarr
except ImportError:
    print("Skipped: this needs zarr-python and xarray, which scripts/test installs.")
    sys.exit(77)

SHAPE = (16, 1024)
LAYOUTS = {
    "version3.zarr": {},
    "flat.zarr": {"zarr_format": 2},
    "nested.zarr": {"zarr_format": 2, "chunk_key_encoding": {"name": "v2", "separator": "/"}},
    "plain.npy": None,
}
FILE_SYSTEMS = [{}, {"NO_EXCHANGE": "1"}, {"NO_LINKS": "1"}]


def command(*words):
    return [sys.argv[2], *map(str, words)]


def run(*words, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.run(command(*words), capture_output=True, text=True, check=False, env=environment, timeout=120)


def succeed(*words, **variables):
    result = run(*words, **variables)
    assert result.returncode == 0, result
    return result


def make(path, value):
    """An array of that value, in the layout that the path's name stands for."""
    if path.suffix == ".npy":
        np.save(path, np.full(SHAPE, value, "float32"))
        return path
    layout = LAYOUTS[path.name] | {"compressors": None, "overwrite": True}
    zarr.create_array(path, shape=SHAPE, chunks=(1, 512), dtype="float32", fill_value=-1, **layout)[:] = value
    return path


def rows_in(path):
    """The one value of each row, as NumPy or zarr-python reads it."""
    values = np.load(path) if path.suffix == ".npy" else zarr.open_array(path, mode="r")[:]
    assert (values == values[:, :1]).all(), path
    return values[:, 0].tolist()


def rows_for_strata(path):
    """The same as Strata reads it, or None for a .npy file that it refuses, as NumPy then must."""
    result = run("show", path)
    if result.returncode != 0:
        assert path.suffix == ".npy" and "cut off" in result.stderr and ".accept_interrupted" in result.stderr, result
        try:
            np.load(path)
        except ValueError:
            return None
        raise AssertionError("NumPy opened a file whose update was cut off")
    pairs = [line.split() for line in result.stdout.splitlines()]
    assert all(least == greatest for least, greatest in pairs), pairs
    return [float(least) for least, _ in pairs]


def last_number(output, otherwise):
    return int(output.split()[-1]) if output.split() else otherwise


def hidden_files(here):
    return list(here.rglob(".strata*"))


def check_after_kill(path, allowed, variables):
    # Without an exchange in one step, other readers are right only after Strata has opened the array.
    for_others = None if variables.get("NO_EXCHANGE") or path.suffix == ".npy" else rows_in(path)
    rows = rows_for_strata(path)
    if rows is not None:
        assert rows in allowed and rows == rows_in(path) and for_others in (None, rows), (path, rows, allowed)
    return rows


def killed_at_random(here):
    """An array is as at the last flush that returned, or the next."""
    pauses = random.Random(1)

    def kill_soon(*words):
        with subprocess.Popen(command(*words), stdout=subprocess.PIPE, text=True) as writer:
            first = writer.stdout.readline()
            time.sleep(pauses.uniform(0, 0.02))
            writer.kill()
            return last_number(first + writer.stdout.read(), None)

    for name in LAYOUTS:
        path = make(here / name, 0)
        rows = rows_in(path)
        for _ in range(25):
            first = pauses.choice([0, pauses.randrange(16)])
            end = pauses.choice([16, first + 1, min(first + 2, 16)])
            done = kill_soon("update", path, first, end, 10**6)
            allowed = [[x + n * (first <= k < end) for k, x in enumerate(rows)] for n in (done, done + 1)]
            rows = check_after_kill(path, allowed, {}) or rows_in(make(path, 0))
        succeed("update", path, 0, 16, 1)
        assert not hidden_files(here), "the next writer removes what a kill left, and spills have no name"
    for name, how in itertools.product(["version3.zarr", "plain.npy"], ["create", "save"]):
        for _ in range(15):
            done = kill_soon("replace", here / name, how, 1, 10**6)
            assert check_after_kill(here / name, [[done] * 16, [done + 1] * 16], {})


def kill_at_every_step(here, original, words, allowed_after, variables):
    """Runs the tool on a copy of `original` once for each rename or sync, with a kill just before."""
    for step in itertools.count(1):
        shutil.rmtree(here / "trial", ignore_errors=True)
        (here / "trial").mkdir()
        path = here / "trial" / original.name
        (shutil.copy if original.is_file() else shutil.copytree)(original, path)
        result = run(words[0], path, *words[1:], KILL_AT=step, **variables)
        assert result.returncode in (0, -9), result
        done = last_number(result.stdout, 0)
        rows = check_after_kill(path, [allowed_after(done), allowed_after(done + 1)], variables)
        assert rows or words[0] == "update"
        if result.returncode == 0:
            assert step > 2 and rows == allowed_after(done) and not hidden_files(here)
            return


def killed_at_every_step(here):
    """The same, on file systems of each kind. Two passes over two rows make and then reuse a twin."""
    for name, variables in itertools.product(LAYOUTS, FILE_SYSTEMS):
        if variables and name in ("nested.zarr", "plain.npy"):
            continue
        original = make(here / name, 0)
        kill_at_every_step(here, original, ["update", 3, 5, 2], lambda n: [0] * 3 + [n] * 2 + [0] * 11, variables)
    for name, how, variables in [
        ("version3.zarr", "save", {}),
        ("version3.zarr", "save", {"NO_EXCHANGE": "1"}),
        ("plain.npy", "create", {}),
        ("plain.npy", "block", {}),
    ]:
        kill_at_every_step(here, here / name, ["replace", how, 1, 1], lambda n: [n] * 16, variables)


def endings(here):
    """The data is on disk, or the exit status is not 0."""
    holders = [*itertools.product(["version3.zarr", "plain.npy"], ["open", "create"]), ("plain.npy", "block")]
    holders += [("plain.npy", "static")]
    for (name, what), how in itertools.product(holders, ["return", "exit", "error", "full", "full-exit", "busy"]):
        path = make(here / name, 1)
        result = run("end", path, what, how)
        is_saved = how in ("return", "exit") or (how == "error" and what in ("open", "block"))
        assert rows_in(path) == [5 if is_saved else 1] * 16, (name, what, how, result)
        assert result.returncode == (7 if how == "error" else 0 if is_saved else 1), (name, what, how, result)
        assert (f"{path} since its last flush are lost" in result.stderr) == (result.returncode == 1), result
        assert not hidden_files(here), (name, what, how)
    for name, how in [("plain.npy", "save"), ("plain.npy", "block"), ("plain.npy", "create"), ("flat.zarr", "save")]:
        synced = succeed("replace", here / name, how, 1, 1, SHOW_SYNCS=1).stdout.split()
        assert synced[-2] == str(here), "the directory is synced last, after the rename"
    for name in ["version3.zarr", "plain.npy"]:
        path = make(here / name, 1)
        # To a leak checker in the child, what the parent's other threads held looks lost.
        succeed("fork", path, ASAN_OPTIONS="detect_leaks=0")
        assert rows_in(path) == [1] * 16 and rows_in(here / f"{name}.new") == [1] * 16


def rivals(here):
    """A second writer is refused, unless all are shared; then none loses the others' chunks."""
    for name in LAYOUTS:
        path = make(here / name, 0)
        for how in ["open", "shared", "create"]:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            with subprocess.Popen(command("hold", path, how), **pipes) as holder:
                assert holder.stdout.readline()
                attempts = [["update", path, 0, 1, 1], ["replace", path, "save", 1, 1]]
                attempts += [["replace", path, "create", 1, 1]]
                attempts += [["update", path, 0, 1, 1, "shared"]] if how != "shared" else []
                for words in attempts:
                    assert "is open for writing elsewhere" in run(*words).stderr, (name, how, words)
                assert rows_for_strata(path) == [0] * 16
                holder.kill()
        shares = [(0, 5), (5, 6), (6, 16)]
        writers = [subprocess.Popen(command("update", path, *s, 20, "shared"), stdout=subprocess.PIPE) for s in shares]
        for writer in writers:
            writer.communicate()
        assert [writer.returncode for writer in writers] == [0, 0, 0] and rows_in(path) == [20] * 16


def xarray_groups(here):
    """After a save over one of xarray's variables, its default open gives the new values."""
    warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
    old = (("y", "x"), np.full(SHAPE, 280.0), {"units": "K", "odd": float("nan"), "text": "NaN"})
    data = xarray.Dataset({"packed": old, "filled": old, "other": old}, coords={"y": np.arange(16)})
    encoding = {
        "packed": {"dtype": "int16", "scale_factor": 0.01, "add_offset": 280, "_FillValue": 3, "chunks": (3, 100)},
        "filled": {"_FillValue": 3.0, "chunks": (5, 7000)},
    }
    for version, inner in itertools.product([2, 3], ["", "run"]):
        root = here / f"{version}{inner}.zarr"
        data.to_zarr(root, group=inner, zarr_format=version, encoding=encoding)

        def opened(root=root, inner=inner):
            return xarray.open_zarr(root, group=inner, chunks=None)

        for name, how, value in itertools.product(encoding, ["save", "create"], [3, 0]):
            succeed("replace", root / inner / name, how, value, value)
            with warnings.catch_warnings():
                warnings.simplefilter("error", RuntimeWarning)  # as when it finds no consolidated metadata
                now = opened()
            assert (now[name] == value).all() and (now["other"] == 280).all(), (root, name, how)
            for kept in (now[name], now["other"]):
                assert kept.dims == ("y", "x") and kept.units == "K" and kept.text == "NaN" and np.isnan(kept.odd)
        assert "dimension_names" in run("replace", root / inner / "unnamed", "save", 1, 1).stderr
        assert not hidden_files(here) and set(opened()) == set(data)

        if inner:
            continue
        data.to_zarr(here / "original", zarr_format=version, encoding=encoding, mode="w")
        for step in itertools.count(1):
            shutil.rmtree(root)
            shutil.copytree(here / "original", root)
            result = run("replace", root / "packed", "save", 3, 3, KILL_AT=step)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                assert np.unique(opened()["packed"]).tolist() in ([280], [3]), (version, step)
            if result.returncode == 0:
                break


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        globals()[sys.argv[1]](Path(scratch).resolve())
