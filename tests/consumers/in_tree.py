"""Builds what the docs show, as a user would: their examples, compiler lines and Meson subproject.

Usage: in_tree.py docs|tutorial|subproject cpp|cuda [ARGUMENT...]. `docs` includes `tutorial`, and for both the
arguments link libstrata. For the subproject, any one argument makes it build libstrata and use it. MESON names the
Meson to use.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEMO = ROOT / "examples/subproject"
TUTORIAL = ROOT / "docs/tutorial.md"
PAGES = [ROOT / "README.md", *sorted(set(ROOT.glob("docs/**/*.md")) - {TUTORIAL})]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def run(directory, *command):
    return subprocess.run(command, cwd=directory, check=True, stdout=subprocess.PIPE, text=True).stdout


def extra_flags(source, build):
    flags = ["-Istrata/include/strata/compat", "-DUSE_CUDA"] if "nvector.h" in source else []
    if "mdspan" in source and build == "cpp" and shutil.which("nvcc"):
        include = Path(shutil.which("nvcc")).resolve().parents[1] / "include"
        flags += [f"-I{include}", f"-I{include}/cccl"]
    if "<strata/mpi.hpp>" in source:
        flags += run(ROOT, "pkg-config", "--cflags", "--libs", "mpi-cxx").split()
    return flags


def fragments_as_function(page):
    """The C++ blocks of a page, in turn in a function that has the name of the page as its namespace."""
    outside = "".join(block for block in blocks(page, "cpp") if block.startswith("struct"))
    inside = "".join(block for block in blocks(page, "cpp") if not block.startswith("struct"))
    return f"namespace {page_name(page)} {{\n{outside}void run() {{\n{inside}}}\n}}\n"


def page_name(page):
    return "page_" + page.stem.replace("-", "_")


def programs():
    """Yields each source with its pages. Pages of fragments that name the same headers share a program, which
    compiles sooner than several would, and which runs the page that its argument names."""
    pages_by_headers = {}
    for page in PAGES:
        source = "".join(blocks(page, "cpp"))
        if "int main" in source:
            yield source, [page]
        elif source:
            named = frozenset(re.findall(r"<(strata/\w+\.hpp)>", page.read_text())) - {"strata/strata.hpp"}
            pages_by_headers.setdefault(named, []).append(page)
    for named, pages in pages_by_headers.items():
        headers = ["algorithm", "cmath", "iostream", "string", "strata/strata.hpp", *sorted(named)]
        head = "".join(f"#include <{header}>\n" for header in headers) + "namespace st = strata;\n"
        calls = "".join(f'if (argv[1] == std::string("{page.stem}")) {page_name(page)}::run();\n' for page in pages)
        yield f"{head}{''.join(map(fragments_as_function, pages))}int main(int, char** argv) {{\n{calls}}}\n", pages


def docs(directory, build, *library):
    """Each page's C++ blocks compile with the README's line, run, and print what their comments say."""
    (directory / "strata").symlink_to(ROOT)
    os.environ["STRATA_CACHE_DIR"] = str(directory / "cache")
    compiler = "nvcc" if build == "cuda" else "g++"
    line = re.search(rf"^{re.escape(compiler)} .*?(?= +#|$)", PAGES[0].read_text(), re.MULTILINE).group()
    if not shutil.which("nvidia-smi"):
        line = line.replace("-arch=native", "-arch=sm_90")
    assert (DEMO / "demo.cpp").read_text() in blocks(PAGES[0], "cpp")
    left_out = []
    for source, pages in programs():
        (directory / "demo.cpp").write_text(source)
        needs_library = re.search(r"<strata/(tiered|zarr|netcdf|dataset|grid|jit|mpi)\.hpp>", source)
        needs_mpi = "<strata/mpi.hpp>" in source
        tools = ["nvcc"] * ("mdspan" in source) + ["mpirun"] * needs_mpi
        if (needs_library and not library) or not all(map(shutil.which, tools)):
            left_out += [page.name for page in pages]
            continue
        # The README's line runs as it is; the other pages compile sooner unoptimised.
        own = line if pages == PAGES[:1] else line.replace("-O3", "-O0")
        run(directory, *own.split(), *extra_flags(source, build), *(library if needs_library else []))
        if "foreach_aligned_gpu" in source and build == "cuda" and not shutil.which("nvidia-smi"):
            continue
        starter = [sys.executable, ROOT / "tests/programs/ranks.py", "run", "3"] if needs_mpi else []
        for page in pages:
            text = "".join(blocks(page, "cpp"))
            arguments = [] if "int main" in text else [page.stem]
            printed = run(directory, *starter, "./demo", *arguments).splitlines()
            assert printed == re.findall(r"std::cout.*// (.*)", text), (page, printed)
    (directory / "tutorial").mkdir()
    tutorial(directory / "tutorial", build, *library)
    if left_out:
        print("Skipped for want of libstrata, MPI or an mdspan:", *left_out)
        sys.exit(77)


def tutorial(directory, build, *library):
    """Saves each listing under the name in its first line, then checks that the commands in the page's `console`
    blocks print what the page shows. Of a block that has lines for both compilers, a build runs only its own line.
    The CUDA build runs only the blocks that use nvcc."""
    (directory / "strata").symlink_to(ROOT)
    shutil.copy(ROOT / "tests/data/terrain/elevation.npy", directory)
    for listing in blocks(TUTORIAL, "cpp"):
        (directory / re.match(r"// (\S+):", listing)[1]).write_text(listing)
    replacements = {
        "-O3": "-O0",
        "-Lstrata/build/src -lstrata -lzstd -lz -lblosc -lnetcdf -lzip -llz4": shlex.join(library),
    }
    if not shutil.which("nvidia-smi"):
        replacements["-arch=native"] = "-arch=sm_90"
        os.environ["STRATA_BACKEND"] = "cpu"  # or the programs would say on stderr that there is no GPU
    other_compiler = "g++" if build == "cuda" else "nvcc"
    for block in blocks(TUTORIAL, "console"):
        if build == "cuda" and "$ nvcc" not in block:
            continue
        if "-lstrata" in block and not library:
            print("Skipped the last step for want of libstrata.")
            sys.exit(77)
        for command, expected in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block.replace("\\\n", ""), re.MULTILINE):
            if command.startswith(other_compiler):
                continue
            for old, new in replacements.items():
                command = command.replace(old, new)
            result = subprocess.run(command, shell=True, cwd=directory, capture_output=True, text=True, check=False)
            assert result.stdout + result.stderr == expected, result
            # Only the page's mistakes, which print nothing but an error, may fail.
            assert (result.returncode != 0) == bool(result.stderr), result


def readme(directory, architecture):
    """The README's program builds with its line for nvcc, for that architecture."""
    (directory / "strata").symlink_to(ROOT)
    shutil.copy(DEMO / "demo.cpp", directory)
    line = re.search(r"^nvcc .*", PAGES[0].read_text(), re.MULTILINE).group()
    run(directory, *line.replace("-arch=native", f"-arch={architecture}").split())
    assert run(directory, "./demo") == "[0.4 0.4 0.4]\n"


def subproject(directory, build, with_library=None):
    page = ROOT / "docs/building.md"
    assert (DEMO / "meson.build").read_text() in blocks(page, "meson")
    origin, project = directory / "origin", directory / "demo"
    shutil.copytree(ROOT, origin, ignore=shutil.ignore_patterns(".*", "build*"))
    run(origin, "git", "init", "-q", "-b", "main")
    run(origin, "git", "add", ".")
    run(origin, "git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "test")
    shutil.copytree(DEMO, project)
    (project / "subprojects").mkdir()
    (project / "subprojects/strata.wrap").write_text(blocks(page, "ini")[0].replace("GIT_URL", origin.as_uri()))
    if with_library:
        source = (project / "demo.cpp").read_text().replace("strata.hpp", "tiered.hpp")
        tiered = "auto y = st::cache().temporary<float, 2, st::device>(x.shape());"
        source = source.replace(", y({4096, 4096});", f"; {tiered}")
        (project / "demo.cpp").write_text(re.sub(r"<< (y.slice.*\)) <<", r"<< st::to<st::host>(\1) <<", source))
    meson = os.environ.get("MESON", "meson")
    features = {"cuda": build == "cuda", "library": with_library}
    options = [f"-Dstrata:{name}={'enabled' if on else 'disabled'}" for name, on in features.items()]
    options += ["-Doptimization=0"] if with_library else []
    run(project, meson, "setup", "build", *options)
    run(project, meson, "compile", "-C", "build")
    assert run(project, "build/demo") == "[0.4 0.4 0.4]\n"
    assert b"GOMP_parallel" in (project / "build/demo").read_bytes() or "clang" in os.environ.get("CXX", "")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        globals()[sys.argv[1]](Path(scratch), *sys.argv[2:])
