#!/usr/bin/env python3
"""Checks that headers include only from their own layer and the layers under it, and that folders stay small."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1] / "include" / "strata"
# From the bottom up. Folders on one line do not include each other.
LAYERS = [
    ["core"],
    ["support"],
    ["plan"],
    ["runtime"],
    ["cpu", "gpu"],
    ["operands"],
    ["loop"],
    ["array"],
    ["expr"],
    ["reduce"],
    ["algorithms", "evolve", "io"],
    ["statistics"],
    ["tiered"],
    ["dataset", "ranks"],
    ["grid"],
    ["interop", "jit", "mpi"],
    ["the public headers"],
    ["compat"],
]
LEVELS = {folder: level for level, folders in enumerate(LAYERS) for folder in folders}
PUBLIC = LEVELS["the public headers"]
# Headers of the neighbours that a layer is there to serve.
NEIGHBOURS = {"cuda/std/mdspan"}
MOST_FILES = 18  # in one folder


def faults_in(header: Path) -> list[str]:
    layer = header.relative_to(ROOT).parts[0]
    text = header.read_text()
    faults = []
    for name in re.findall(r'#include "(.+)"', text):
        other = (header.parent / name).resolve().relative_to(ROOT).parts[0]
        if other != layer and LEVELS.get(other, PUBLIC) >= LEVELS[layer]:
            faults.append(f"includes {name}")
    if layer != "runtime":
        outside = set(re.findall(r"#include <((?:cuda|strata).*)>", text))
        faults += [f"includes {name}" for name in outside - NEIGHBOURS]
        faults += [f"calls {name}" for name in re.findall(r"\b(cuda(?!LaunchKernel)[A-Z]\w+)\(", text)]
    return [f"{header.relative_to(ROOT)} {fault}" for fault in faults]


def crowded_folders() -> list[str]:
    command = ["git", "ls-files", ":!tests/data"]
    files = subprocess.run(command, cwd=ROOT.parents[1], check=True, stdout=subprocess.PIPE, text=True).stdout
    counts = Counter(Path(name).parent for name in files.splitlines())
    return [f"{folder} holds {count} files, so split it" for folder, count in counts.items() if count > MOST_FILES]


if __name__ == "__main__":
    found = [fault for header in sorted(ROOT.glob("*/**/*.h*")) for fault in faults_in(header)]
    sys.exit("\n".join(found + crowded_folders()) or None)
