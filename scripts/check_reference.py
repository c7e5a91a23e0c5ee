#!/usr/bin/env python3
"""Checks that docs/reference.md has an entry for every public name, and none for a name that does not exist.

The names come from libclang 19 (`pip install clang==19.1.7`). It parses the public headers with STRATA_CUDA, and so
needs the headers of CUDA, MPI and DLPack.

An entry is a list item that starts with pieces of code and then a colon. Each piece documents its first name, and so
does each piece of code in a heading:
- `sum(x)` or `npy::load(path)` is a name in a namespace. Only `strata::` is left out.
- `.size()` or `::rank` is a member of the classes that the nearest heading names.
- `pool_stats{.used, .reserved}` or `codec::raw` is a small type together with its members.
- `STRATA_HD`, in capitals, is a macro or an environment variable. No compiler can tell which of those are public, so
  the sources must mention it, and each string "STRATA_..." in the sources must have an entry.
Constructors and operators are not checked.
"""

import re
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from clang import cindex
from clang.cindex import AccessSpecifier, Cursor
from clang.cindex import CursorKind as Kind

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = ROOT / "include" / "strata"
PAGE = ROOT / "docs" / "reference.md"
NAMESPACES = {"strata", "nvector", "cudatools"}
CLASSES = {Kind.CLASS_DECL, Kind.STRUCT_DECL, Kind.CLASS_TEMPLATE, Kind.CLASS_TEMPLATE_PARTIAL_SPECIALIZATION}
ALIASES = {Kind.TYPEDEF_DECL, Kind.TYPE_ALIAS_DECL, Kind.TYPE_ALIAS_TEMPLATE_DECL}
NAMED = {
    *CLASSES,
    *ALIASES,
    Kind.CONCEPT_DECL,
    Kind.CXX_METHOD,
    Kind.ENUM_CONSTANT_DECL,
    Kind.ENUM_DECL,
    Kind.FIELD_DECL,
    Kind.FUNCTION_DECL,
    Kind.FUNCTION_TEMPLATE,
    Kind.UNEXPOSED_DECL,  # a variable template
    Kind.USING_DECLARATION,
    Kind.VAR_DECL,
}

# Maps each class, and "" for what is outside classes, to the names in it.
Names = defaultdict[str, set[str]]


def parse_headers() -> Cursor:
    headers = [*sorted(INCLUDE.glob("*.hpp")), *sorted(INCLUDE.glob("compat/*.h"))]
    cuda = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve().parents[1] / "include"
    flags = ["-std=c++20", "-DSTRATA_CUDA", "-DUSE_CUDA", f"-isystem{cuda}", f"-isystem{cuda}/cccl"]
    flags += subprocess.check_output(["pkg-config", "--cflags", "mpi-cxx"], text=True).split()
    cindex.Config.set_library_file("libclang-19.so.19")
    cindex.conf.lib.clang_Cursor_isInlineNamespace.argtypes = [Cursor]  # the bindings do not wrap this function
    unit = cindex.TranslationUnit.from_source(
        "all.cpp",
        flags,
        [("all.cpp", "".join(f'#include "{header}"\n' for header in headers))],
        cindex.TranslationUnit.PARSE_SKIP_FUNCTION_BODIES,
    )
    if errors := [str(problem) for problem in unit.diagnostics if problem.severity >= cindex.Diagnostic.Error]:
        sys.exit("\n".join(errors))
    return unit.cursor


def name_of(declaration: Cursor) -> str | None:
    """Gives None for constructors, deduction guides and operators, and the suffix for a literal."""
    name = declaration.spelling.removeprefix('operator""')
    return name if declaration.kind in NAMED and name.isidentifier() and name != "operator" else None


def class_behind(cursor: Cursor) -> Cursor | None:
    """The definition of the class of Strata's that a base specifier or an alias names."""
    for child in cursor.walk_preorder():
        if child.kind in {Kind.TEMPLATE_REF, Kind.TYPE_REF} and (target := child.referenced.get_definition()):
            if target.kind not in CLASSES | ALIASES or not is_ours(target):
                return None
            return target if target.kind in CLASSES else class_behind(target)
    return None


def is_ours(cursor: Cursor) -> bool:
    return cursor.location.file is not None and cursor.location.file.name.startswith(str(INCLUDE))


def members(definition: Cursor) -> Iterator[str]:
    """The public members of a class, with those of its bases. What marks a class as an executor is internal."""
    for child in definition.get_children():
        if child.access_specifier in {AccessSpecifier.PRIVATE, AccessSpecifier.PROTECTED}:
            continue
        if child.kind == Kind.CXX_BASE_SPECIFIER:
            if (base := class_behind(child)) and base != definition and "executor" not in base.spelling:
                yield from members(base)
        elif (name := name_of(child)) and name != definition.spelling:
            yield name


def collect(namespace: Cursor, prefix: str, names: Names) -> None:
    for child in namespace.get_children():
        if child.kind == Kind.NAMESPACE:
            if not child.spelling.endswith("detail"):
                is_inline = cindex.conf.lib.clang_Cursor_isInlineNamespace(child)
                collect(child, prefix if is_inline else f"{prefix}{child.spelling}::", names)
        elif (name := name_of(child)) and child.semantic_parent.kind == Kind.NAMESPACE:
            names[""].add(prefix + name)
            definition = class_behind(child) if child.kind in ALIASES else child
            if definition and definition.kind in CLASSES | {Kind.ENUM_DECL}:
                names[prefix + name].update(members(definition))


def public_names(sources: str) -> Names:
    names: Names = defaultdict(set)
    for child in parse_headers().get_children():
        if child.kind == Kind.NAMESPACE and child.spelling in NAMESPACES:
            collect(child, "" if child.spelling == "strata" else f"{child.spelling}::", names)
    names[""].update(re.findall(r'"(STRATA_[A-Z_]+)"', sources))
    return names


def pieces_of_code(page: str) -> Iterator[tuple[list[str], str]]:
    """Yields each piece of code in a heading or at the start of an entry, after the classes that its heading names."""
    classes: list[str] = []
    for heading, entry in re.findall(r"^(#.*)|^- ((?:`[^`]+`,?\s*)+):", page, re.MULTILINE):
        pieces = re.findall(r"`([^`]+)`", heading or entry)
        if heading:
            classes = pieces
        for piece in pieces:
            yield classes, piece


def faults(page: str, public: Names, sources: str) -> Iterator[str]:
    documented: Names = defaultdict(set)
    for classes, piece in pieces_of_code(page):
        claims = []  # each is a name, and the classes of which one must have it
        if member := re.match(r"(?:\.|::)(\w+)", piece):
            claims.append((member[1], classes))
        elif first := re.match(r"\w+(?:::\w+)*", piece):
            owner, _, last = first[0].rpartition("::")
            claims += [(owner, [""]), (last, [owner])] if owner in public[""] else [(first[0], [""])]
            claims += [(field, [first[0]]) for field in re.findall(r"[{ ]\.(\w+)", piece)]
        for name, owners in claims:
            for owner in owners:
                documented[owner].add(name)
            is_macro = name.isupper() and re.search(rf"\b{name}\b", sources)
            if not is_macro and not any(name in public[owner] for owner in owners):
                yield f"`{piece}` documents {name}, which is not a public name of {' or '.join(owners) or 'Strata'}"
    for owner, names in public.items():
        for name in sorted(names - documented[owner]):
            yield f"{owner}::{name} has no entry".removeprefix("::")


if __name__ == "__main__":
    text = "".join(path.read_text() for folder in [INCLUDE, ROOT / "src"] for path in folder.glob("**/*.[ch]*"))
    found = faults(PAGE.read_text(), public_names(text), text)
    sys.exit("\n".join(f"{PAGE.relative_to(ROOT)}: {fault}" for fault in found) or None)
