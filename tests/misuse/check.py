"""Checks that each misuse in cases.tsv fails to compile with its one sentence.

Usage: check.py BUILD COMPILER [FLAG...]
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = """#include <complex>
#include <iostream>
#include <strata/{}.hpp>
namespace st = strata;
st::array<float, 2> make();
struct model {{
  st::view<float, 2, st::device> member;
  void use(st::array<float, 2>& here, st::array<float, 2, st::device>& card) {{
    {}
  }}
}};
"""


def errors_from(statement, build, command):
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory) / ("misuse.cu" if build == "nvcc" else "misuse.cpp")
        source.write_text(PROGRAM.format({"nvcc": "strata", "tiered": "tiered"}.get(build, "algorithm"), statement))
        result = subprocess.run([*command, source], capture_output=True, text=True, cwd=directory, check=False)
    return [line for line in result.stderr.splitlines() if "error:" in line]


def main(build, command):
    with Path(__file__).with_name("cases.tsv").open() as table:
        cases = [row for row in csv.reader(table, delimiter="\t", quoting=csv.QUOTE_NONE) if row[0] == build]
    assert cases
    assert errors_from("", build, command) == []
    outcomes = [(statement, sentence, errors_from(statement, build, command)) for _, statement, sentence in cases]
    wrong = [(text, errors) for text, sentence, errors in outcomes if len(errors) != 1 or sentence not in errors[0]]
    assert not wrong, wrong


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
