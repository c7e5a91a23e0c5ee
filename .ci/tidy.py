#!/usr/bin/env python3
"""Runs clang-tidy on every tracked .cpp file. Usage: tidy.py BUILD_DIR

Most of its time goes on headers, so it reads the unity files of a configured build in place of their members.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FLAGS = """-std=c++20 -fopenmp -DSTRATA_BLOSC -DSTRATA_NETCDF -DSTRATA_ZIP -DSTRATA_LZ4 -Iinclude
    -Iinclude/strata/compat -isystem/usr/include/eigen3 -isystem/usr/local/cuda/include
    -isystem/usr/local/cuda/include/cccl""".split()
# No other stage compiles the benchmarks with clang.
WARNINGS = [f"--extra-arg=-W{name}" for name in ["all", "extra", "pedantic", "shadow"]]
# These checks ignore included files. So a member of a unity file that has such a declaration is also read alone.
MAIN_FILE_CHECKS = "--checks=-*,misc-unused-using-decls,misc-unused-alias-decls"
DECLARATION = re.compile(r"^(using (?!namespace|enum)[\w:]+[,;]|namespace \w+ =)", re.MULTILINE)


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def jobs_for(build: Path) -> list[list[str]]:
    """The arguments of each run of clang-tidy, roughly with the longest first."""
    unity_files = sorted(build.glob("**/*-unity.cpp"))
    members = {
        Path(name).resolve() for unity in unity_files for name in re.findall(r'#include "(.+)"', unity.read_text())
    }
    others = sorted({ROOT / name for name in output_of("git", "ls-files", "*.cpp").splitlines()} - members)
    forgotten = [str(path) for path in others if path.stem.endswith("_test") or path.is_relative_to(ROOT / "src")]
    if forgotten:
        sys.exit(f"No meson.build lists these files, so they are never built: {', '.join(forgotten)}")
    jobs = [[*(WARNINGS if path.is_relative_to(ROOT / "bench") else []), str(path)] for path in unity_files + others]
    return jobs + [[MAIN_FILE_CHECKS, str(path)] for path in sorted(members) if DECLARATION.search(path.read_text())]


def main(build: Path) -> None:
    flags = FLAGS + output_of("pkg-config", "--cflags", "ompi-c").replace("-I", "-isystem").split()

    def passes(arguments: list[str]) -> bool:
        command = ["clang-tidy-19", "--quiet", *arguments, "--", *flags]
        result = subprocess.run(command, cwd=ROOT, check=False, capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout + result.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, jobs_for(build)))
    print(f"{results.count(True)} of {len(results)} runs of clang-tidy found nothing.")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
