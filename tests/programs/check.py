"""Runs whole programs and checks their output. Usage: check.py NAME ARGUMENT..."""

import array
import importlib.util
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

DATA = Path(__file__).parents[1] / "data"


def run(*command, backend=None, profile="0"):
    environment = dict(os.environ, STRATA_PROFILE=profile)
    if backend is not None:
        environment["STRATA_BACKEND"] = backend
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=False)


def process(program, build):
    silent = run(program, backend="cpu")
    assert (silent.returncode, silent.stdout, silent.stderr) == (0, "cpu [7 7 7 7]\n", ""), silent
    stray = run(program, "out of range")
    assert stray.returncode == 3 and "index (4,) is outside shape (4,)" in stray.stdout, stray
    unclaimed, forked = run(program, "unclaimed"), run(program, "fork")
    assert unclaimed.returncode == 1 and "the disk is full" in unclaimed.stderr, unclaimed
    assert forked.returncode == 0 and "no wait received" not in forked.stderr, forked
    profiled = run(program, profile="1")
    assert profiled.stderr.count("strata: profile") == 1 and re.search(r"sevens +foreach +1 ", profiled.stderr), (
        profiled
    )
    if build != "cuda":
        return
    free, demanded = run(program, backend=""), run(program, backend="gpu")
    assert free.returncode == 0, free
    if free.stdout.startswith("gpu"):
        assert re.search(r'foreach: cudaErrorLaunchFailure.* \(in label "sevens"\)', stray.stdout), stray
        assert (demanded.returncode, demanded.stdout, demanded.stderr) == (0, "gpu [7 7 7 7]\n", ""), demanded
    else:
        assert free.stderr.count("no usable GPU") == 1, free
        assert demanded.returncode == 3 and "no usable GPU" in demanded.stdout, demanded
    assert "must be gpu, cpu or unset" in run(program, backend="cuda").stdout


def terrain(program):
    elevation = DATA / "terrain/elevation.npy"
    with tempfile.TemporaryDirectory() as directory:
        slope, picture = Path(directory, "slope.npy"), Path(directory, "shade.pgm")
        result = run(program, elevation, slope, picture)
        assert result.returncode == 0, result
        got, wanted = slope.read_bytes(), (DATA / "terrain/slope.npy").read_bytes()
        assert got[:128] == wanted[:128] and len(got) == len(wanted)
        pairs = zip(array.array("f", got[128:]), array.array("f", wanted[128:]))
        assert all(abs(a - b) <= 2e-7 * b for a, b in pairs)
        header, pixels = picture.read_bytes()[:15], picture.read_bytes()[15:]
        assert header == b"P5\n401 342\n255\n" and len(pixels) == 401 * 342 and len(set(pixels)) > 100
        assert "rank 3" in run(program, DATA / "files/npy/float32.npy", slope, picture).stderr
        assert "must differ" in run(program, slope, slope, picture).stderr


def flood(program):
    """The program itself checks that water is conserved, and that evolve agrees with foreach."""
    elevation = DATA / "terrain/elevation.npy"
    with tempfile.TemporaryDirectory() as directory:
        picture = Path(directory, "depth.ppm")
        result = run(program, elevation, picture, "12")
        assert result.returncode == 0 and result.stdout.count(" took ") == 2, result
        header, pixels = picture.read_bytes()[:15], picture.read_bytes()[15:]
        assert header == b"P6\n402 343\n255\n" and len(pixels) == 3 * 402 * 343 and len(set(pixels)) > 100
        assert "whole number" in run(program, elevation, picture, "ten").stderr
        assert "overwrite" in run(program, picture, picture).stderr


def dlpack(library):
    """With a GPU and the CUDA build, the other side must be PyTorch or CuPy."""
    ask = f"import ctypes; print(ctypes.CDLL({library!r}).has_gpu() & 1)"
    peers = ["torch", "cupy"] if run(sys.executable, "-c", ask).stdout == "1\n" else ["numpy"]
    found = [peer for peer in peers if importlib.util.find_spec(peer)]
    for peer in found:
        result = run(sys.executable, Path(__file__).parents[2] / "examples/dlpack/share.py", library, peer)
        assert result.returncode == 0 and "Refused: from_dlpack: the tensor" in result.stdout, result
    if not found:
        print("Skipped for want of", *peers)
        sys.exit(77)


def fuzz(subject, program):
    with tempfile.TemporaryDirectory() as corpus:
        folders = {"npy_header": ["npy"], "zarr": ["zarr2", "zarr3"]}[subject]
        seeds = [DATA / "files" / folder for folder in folders]
        runs, length = (300000, 400) if subject == "npy_header" else (60000, 2000)
        limits = ["-seed=1", f"-runs={runs}", f"-max_len={length}", f"-artifact_prefix={corpus}/"]
        result = run(program, *limits, corpus, *seeds)
        assert result.returncode == 0, result.stderr


def mismatch(kernels, *compiler):
    """A Strata type cannot pass between a file with CUDA and one without."""
    with tempfile.TemporaryDirectory() as directory:
        main = Path(__file__).with_name("mixed_main.cpp")
        result = run(*compiler, "-DPASS_A_VIEW", main, kernels, "-o", Path(directory, "mixed"))
        assert "undefined reference to `add_one(strata::cpu_only::view" in result.stderr, result.stderr


def kernels(build, target):
    """Compiles only the kernels of a program, with the command that would compile all of it."""
    commands = json.loads(Path(build, "compile_commands.json").read_text())
    (entry,) = [entry for entry in commands if Path(entry["output"]).parent.name == f"{target}.p"]
    words = shlex.split(entry["command"])
    with tempfile.TemporaryDirectory() as directory:
        ptx = Path(directory, "kernels.ptx")
        words[words.index("-c")] = "-ptx"
        words[words.index("-o") + 1] = ptx
        if "-MF" in words:
            words[words.index("-MF") + 1] = ptx.with_suffix(".d")
        subprocess.run(words, cwd=entry["directory"], check=True)
        assert b".entry _ZN6strata" in ptx.read_bytes(), "nvcc compiled none of Strata's kernels"


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
