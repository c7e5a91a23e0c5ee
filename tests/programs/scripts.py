"""Checks scripts/test and scripts/bench, on a small project that has Strata's options and needs no compiler."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROJECT = """project('small')
if get_option('tests')
  sh = find_program('sh')
  test('passes', sh, args: ['-c', 'true'])
  test('skips', sh, args: ['-c', 'exit 77'])
  test('no-cases', sh, args: ['-c', 'echo "[doctest] test cases: 0 | 0 passed | 0 failed | 9 skipped"'])
  test('fails', sh, args: ['-c', 'false'], suite: 'failing')
  if get_option('examples')
    test('example', sh, args: ['-c', 'true'])
  endif
endif
if get_option('bench')
  subdir('bench')
endif
"""
BENCH = """configure_file(input: 'program', output: 'strata-bench', configuration: {'O': get_option('optimization')})
run_target('benchmarks', command: 'true')
"""


def main(here):
    shutil.copytree(ROOT / "scripts", here / "scripts")
    shutil.copy(ROOT / "meson_options.txt", here)
    if (ROOT / ".venv").exists():
        (here / ".venv").symlink_to(ROOT / ".venv")
    (here / "meson.build").write_text(PROJECT)
    (here / "bench").mkdir()
    (here / "bench/meson.build").write_text(BENCH)
    (here / "bench/program").write_text("#!/bin/sh\necho built at -O@O@\n")
    (here / "bench/program").chmod(0o700)
    environment = os.environ | {"BUILD_DIR": "shared", "MESON_OPTIONS": "", "STRATA_NO_INSTALL": "1"}

    def run(script, *arguments):
        command = [here / "scripts" / script, *arguments]
        return subprocess.run(command, cwd=here, env=environment, capture_output=True, text=True, check=False)

    def bench_is_optimised():
        result = run("bench")
        if "Please install" in result.stderr:
            print("Skipped:", result.stderr)
            sys.exit(77)
        assert result.returncode == 0 and result.stdout.endswith("built at -O3\n"), result

    bench_is_optimised()
    result = run("test", "--no-suite", "failing")
    assert result.returncode == 0 and result.stdout.endswith("\n2 passed, 0 failed, 2 skipped\n"), result
    # The log of the run above must not count for a run that writes none.
    for selection in [["--suite", "no-such-suite"], ["skips", "no-cases"]]:
        result = run("test", *selection)
        assert result.returncode != 0 and "No test ran" in result.stderr, result
    assert run("test", "passes", "fails").returncode != 0
    bench_is_optimised()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
