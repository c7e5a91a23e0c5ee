"""Writes headers, with the local ones they include, into a C++ file as text for run-time compilers.

Usage: embed.py OUTPUT DEPFILE HEADER...; each HEADER becomes the array strata_<its stem>.
"""

import re
import sys
from pathlib import Path


def flattened(header: Path, seen: set[Path]) -> str:
    if header in seen:
        return ""
    seen.add(header)
    text = header.read_text(encoding="utf-8").replace("#pragma once\n", "")
    return re.sub(r'^#include "(.+)"$', lambda m: flattened((header.parent / m[1]).resolve(), seen), text, flags=re.M)


def main(output: str, depfile: str, *headers: str) -> None:
    lines = []
    used: set[Path] = set()
    for header in map(Path, headers):
        seen: set[Path] = set()
        data = flattened(header.resolve(), seen).encode()
        lines.append(f"extern const unsigned char strata_{header.stem}[] = {{{','.join(map(str, data))},0}};\n")
        used |= seen
    Path(output).write_text("".join(lines))
    Path(depfile).write_text(f"{output}: " + " ".join(str(path).replace(" ", "\\ ") for path in sorted(used)) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
