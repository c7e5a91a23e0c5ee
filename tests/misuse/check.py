"""Checks that each misuse in the .tsv files of this folder fails to compile with its one sentence.

Usage: check.py BUILD COMPILER [FLAG...]. It tries the rows whose first column is BUILD.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

# The further headers of Strata that the statements of each build may use.
HEADERS = {"cpp": ["algorithm", "statistics"], "cpp-with-cuda": ["algorithm"], "tiered": ["tiered", "grid"], "nvcc": []}

PRELUDE = """#define USE_CUDA
#include <complex>
#include <iostream>
#include <strata/compat/nvector.h>
#include <strata/evolve.hpp>
"""
PROGRAM = """namespace st = strata;
st::array<float, 2> make();
struct model {{
  st::view<float, 2, st::device> member;
  void use(st::array<float, 2>& here, st::array<float, 2, st::device>& card) {{
    {}
  }}
}};
"""


def cases_of(build):
    cases = []
    for path in sorted(Path(__file__).parent.glob("*.tsv")):
        for row in csv.reader(path.read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE):
            if not row or row[0] == "build":
                continue
            assert len(row) == 3 and row[0] in HEADERS, f"{path.name} has a row that no build would try: {row}"
            if row[0] == build:
                cases.append((path.name, *row[1:]))
    return cases


def write_prelude(directory, build, command):
    """Returns the flags that include it. GCC and clang use the precompiled header that they find beside it."""
    prelude = directory / "prelude.hpp"
    prelude.write_text(PRELUDE + "".join(f"#include <strata/{name}.hpp>\n" for name in HEADERS[build]))
    if build != "nvcc":
        compiler = [word for word in command if word != "-fsyntax-only"]
        subprocess.run([*compiler, "-x", "c++-header", prelude, "-o", f"{prelude}.gch"], check=True)
    return ["-include", prelude]


def main(directory, build, command):
    cases = cases_of(build)
    assert cases
    source = directory / ("misuse.cu" if build == "nvcc" else "misuse.cpp")
    command = [*command, *write_prelude(directory, build, command), source]

    def compile_with(statement):
        source.write_text(PROGRAM.format(statement))
        return subprocess.run(command, capture_output=True, text=True, cwd=directory, check=False)

    control = compile_with("")
    assert control.returncode == 0, control.stderr
    faults = []
    for table, statement, sentence in cases:
        errors = [line for line in compile_with(statement).stderr.splitlines() if "error:" in line]
        if sentence == "(const)":  # each compiler refuses a write to a const element in its own words
            is_right = errors and ("const" in errors[0] or "read-only" in errors[0])
        else:
            is_right = len(errors) == 1 and sentence in errors[0]
        if not is_right:
            faults += [f"{table}: {statement}", f'  should give one error, with "{sentence}". It gave {len(errors)}:']
            faults += [f"  {line}" for line in errors]
    print(f"Tried {len(cases)} statements.")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1], sys.argv[2:])
