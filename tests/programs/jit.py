"""Checks run-time compilation from outside. Usage: jit.py cache TOOL cpu|gpu, or jit.py calc PROGRAM"""

import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def run(here, *command, **variables):
    environment = os.environ | {"STRATA_CACHE_DIR": str(here / "cache")} | {k: str(v) for k, v in variables.items()}
    return subprocess.run(command, cwd=here, env=environment, capture_output=True, text=True, check=False)


class Tool:
    def __init__(self, here, program, side):
        self.here, self.program, self.side = here, Path(program).resolve(), side
        self.cache = here / "cache"
        self.headers = here / 'it\'s a "dir" $(touch ran) `touch ran`; #1'
        self.headers.mkdir()
        (self.headers / "value.h").write_text('#include "inner.h"\n#ifndef VALUE\n#define VALUE INNER\n#endif\n')
        self.set_value(1)

    def set_value(self, value):
        (self.headers / "inner.h").write_text(f"#define INNER {value}\n")

    def output(self, *flags, **variables):
        return run(self.here, self.program, self.side, self.headers, *flags, **variables).stdout

    def compiles(self, value, *flags, **variables):
        count, got = self.output(*flags, **variables).split()
        assert int(got) == value
        return count != "0"

    def entries(self):
        return list(self.cache.iterdir())


def changes_recompile(t):
    assert t.compiles(1) and not t.compiles(1)
    before = (t.headers / "inner.h").stat()
    t.set_value(2)
    os.utime(t.headers / "inner.h", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert t.compiles(2) and not t.compiles(2)
    text = '-DVALUE=sizeof("$(touch ran) \'")'
    assert t.compiles(15, text) and not t.compiles(15, text)
    architecture = "-arch=compute_75" if t.side == "gpu" else "-march=native"
    assert t.compiles(2, architecture) and not t.compiles(2)
    assert not (t.here / "ran").exists()


def nearer_headers_recompile(t):
    for name in ["near", "far"]:
        (t.here / name).mkdir()
    (t.here / "far/late.h").write_text("#define VALUE 6\n")
    (t.here / "late.h").write_text("#error The working directory is not searched\n")
    t.set_value('0\n#include "late.h"')
    flags = [f"-I{t.here / name}" if t.side == "gpu" else f"-isystem{name}" for name in ["near", "far"]]
    assert t.compiles(6, *flags) and not t.compiles(6, *flags)
    (t.here / "near/late.h").write_text("#define VALUE 7\n")
    assert t.compiles(7, *flags)
    t.set_value(2)


def other_compilers(t):
    if t.side == "gpu":
        assert "NVRTC was not found" in t.output(STRATA_NVRTC=t.here / "none.so")
        assert b"nvrtc" not in subprocess.run(["ldd", t.program], capture_output=True, check=True).stdout
        return
    assert 'the C++ compiler "no-such++" was not found' in t.output(CXX="no-such++")
    wrapper = t.here / "my c++"
    for value in [3, 4]:
        wrapper.write_text(f'#!/bin/sh\nexec {shlex.join(os.environ.get("CXX", "c++").split())} -DVALUE={value} "$@"\n')
        wrapper.chmod(0o700)
        assert t.compiles(value, CXX=wrapper) and not t.compiles(value, CXX=wrapper)


def damage_rebuilds(t):
    assert all(path.stat().st_mode & 0o77 == 0 for path in [t.cache, *t.entries()])
    for damage in [lambda data: data[: len(data) // 2], lambda data: data[:900] + b"????" + data[904:]]:
        for path in t.entries():
            path.write_bytes(damage(path.read_bytes()))
        assert t.compiles(2) and not t.compiles(2)
    for path in t.entries():
        path.chmod(0o666)
    assert t.compiles(2)


def size_is_capped(t):
    (t.cache / "notes.txt").write_text("the user's own")
    room = 2 * max(path.stat().st_size for path in t.entries()) + 1000
    assert t.compiles(5, "-DVALUE=5", STRATA_CACHE_BYTES=room) and not t.compiles(5, "-DVALUE=5")
    (t.cache / "notes.txt").unlink()
    assert sum(path.stat().st_size for path in t.entries()) <= room


def crowds_and_closed_doors(t):
    fresh = t.here / "fresh/cache"
    with ThreadPoolExecutor(16) as pool:
        assert any(list(pool.map(lambda _: t.compiles(2, STRATA_CACHE_DIR=fresh), range(16))))
    assert not t.compiles(2, STRATA_CACHE_DIR=fresh) and not list(fresh.glob("*.*"))
    # Permissions do not stop root, but a file in the way does.
    (t.here / "closed").mkdir(mode=0o500)
    closed = t.here / "closed" if os.geteuid() != 0 else t.headers / "value.h"
    assert t.compiles(2, STRATA_CACHE_DIR=closed) and t.compiles(2, STRATA_CACHE_DIR=closed)
    assert t.compiles(2, STRATA_CACHE_DIR="", XDG_CACHE_HOME="", HOME=t.here)
    assert not t.compiles(2, STRATA_CACHE_DIR="", XDG_CACHE_HOME=t.here / ".cache")


def cache(here, program, side):
    tool = Tool(here, program, side)
    for step in [changes_recompile, nearer_headers_recompile, other_compilers]:
        step(tool)
    for step in [damage_rebuilds, size_is_capped, crowds_and_closed_doors]:
        step(tool)


def calc(here, program):
    try:
        import numpy as np
    except ImportError:
        print("Skipped: this needs NumPy, which scripts/test installs.")
        sys.exit(77)
    program = Path(program).resolve()
    random = np.random.default_rng(1)
    a, b, n = random.random((3, 4, 5), np.float32), np.asfortranarray(random.random((4, 5), np.float32)), np.arange(5)
    for name, values in {"a": a, "b": b, "n": n, "other": a[0, :, :3]}.items():
        np.save(here / name, values)
    for text, names, wanted in [
        ("a * exp(-b)", "ab", a * np.exp(-b)),
        ("n > 2 ? b : n / 2", "nb", np.where(n > 2, b, n / 2)),
    ]:
        result = run(here, program, "out.npy", text, *(f"{name}={name}.npy" for name in names))
        assert result.returncode == 0, result
        got = np.load(here / "out.npy")
        assert got.dtype == wanted.dtype and got.shape == wanted.shape and np.allclose(got, wanted, rtol=1e-6)
    assert "nonsense" in run(here, program, "out.npy", "a + nonsense", "a=a.npy").stderr
    assert "does not broadcast" in run(here, program, "out.npy", "a + b", "a=a.npy", "b=other.npy").stderr
    assert "one_value" in run(here, program, "out.npy", "a * 1,5", "a=a.npy").stderr
    assert "NAME=FILE" in run(here, program, "out.npy", "a", "a.npy").stderr
    assert np.array_equal(np.load(here / "out.npy"), got)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        globals()[sys.argv[1]](Path(scratch), *sys.argv[2:])
