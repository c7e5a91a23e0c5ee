#!/usr/bin/env python3
"""Times the compilation of one 2-D loop, beside an empty kernel for nvcc and xtensor for g++, and then that of one
evolve beside that loop."""

import resource
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[1] / "include"
ROUNDS = 5
STRATA = """#include <strata/strata.hpp>
using grid = strata::view<float, 2, strata::device>;
void triad(grid c, grid a, grid b) {
  strata::foreach(c, a, b, STRATA_FN((float& z, float x, float y) { z = x + 0.4f * y; }));
}"""
EVOLVE = """#include <strata/evolve.hpp>
void heat(strata::view<float, 2, strata::device> grid) {
  strata::evolve(1000, strata::edge::wrap, grid, strata::stage<1>(STRATA_FN((auto& u) {
    u = 0.2f * (u(0, 0) + u(-1, 0) + u(1, 0) + u(0, -1) + u(0, 1));
  })));
}"""
XTENSOR = """#include <xtensor/xnoalias.hpp>
#include <xtensor/xtensor.hpp>
using grid = xt::xtensor<float, 2>;
void triad(grid& c, const grid& a, const grid& b) { xt::noalias(c) = a + 0.4f * b; }"""


def cpu_seconds(command: list[str], source: str) -> float:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "loop.cu" if command[0] == "nvcc" else "loop.cpp")
        path.write_text(source)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([*command, "-std=c++20", "-O3", f"-I{INCLUDE}", "-c", path], cwd=directory, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare(command: list[str], name: str, baseline: str) -> None:
    rounds = [[cpu_seconds(command, source) for source in (STRATA, baseline, EVOLVE)] for _ in range(ROUNDS)]
    ours, theirs, steps = (statistics.median(times) for times in zip(*rounds))
    print(f"{command[0]}: Strata {ours:.2f} s, {name} {theirs:.2f} s, ratio {ours / theirs:.2f}")
    print(f"{command[0]}: evolve {steps:.2f} s, ratio to the loop {steps / ours:.2f}")


if __name__ == "__main__":
    if shutil.which("nvcc"):
        nvcc = ["nvcc", "-arch=sm_90", "--extended-lambda", "--expt-relaxed-constexpr", "-Xcompiler=-fopenmp"]
        compare(nvcc, "empty kernel", "__global__ void empty() {}")
    compare(["g++", "-fopenmp"], "xtensor", XTENSOR)
