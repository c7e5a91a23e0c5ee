"""Makes the tarball of the last commit, installs from it, and builds programs against that as the docs say."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PAGE = (ROOT / "docs/building.md").read_text()
VERSION = re.search(r" version: '(.*)'", (ROOT / "meson.build").read_text()).group(1)
DEMO_OUTPUT, MIXED_OUTPUT = "[0.4 0.4 0.4]\n", f"{VERSION} 2 4\n"


def run(directory, *command):
    print("+", *command, flush=True)
    done = subprocess.run(command, cwd=directory, check=False, stdout=subprocess.PIPE, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


def install(scratch):
    """Returns the prefix, which has been moved since, so that only relative paths can work in CMake."""
    run(scratch, "git", "clone", "-q", ROOT, "clone")
    lean = ["-Dtests=false", "-Dbench=false", "-Dexamples=false"]
    run(scratch, "meson", "setup", "clone/build", "clone", *lean)
    run(scratch, "meson", "dist", "-C", "clone/build", "--no-tests")
    run(scratch, "tar", "xf", f"clone/build/meson-dist/strata-{VERSION}.tar.xz")
    source = scratch / f"strata-{VERSION}"
    options = ["-Dcuda=enabled", "-Dlibrary=enabled", "-Doptimization=0", "--libdir=lib", *lean]
    run(source, "meson", "setup", "build", f"--prefix={scratch / 'prefix'}", *options)
    run(source, "meson", "install", "-C", "build")
    shutil.rmtree(source)
    shutil.rmtree(scratch / "clone")
    return scratch / "prefix"


def project(scratch, name):
    shutil.copytree(HERE, scratch / name)
    shutil.copy(ROOT / "examples/subproject/demo.cpp", scratch / name)
    return scratch / name


def with_pkg_config(scratch):
    here = project(scratch, "pkg-config")
    lines = re.findall(r"^(?:g\+\+|nvcc) .*pkg-config.*$", PAGE, re.MULTILINE)
    assert len(lines) == 2
    for line in lines:
        run(here, "sh", "-c", line.replace("-O3", "-O0").replace("-arch=native", "-arch=sm_90"))
        assert run(here, "./demo") == DEMO_OUTPUT
    run(here, "sh", "-c", "g++ -std=c++20 main.cpp kernels.cpp $(pkg-config --cflags --libs strata-nvector) -o mixed")
    assert run(here, "./mixed") == MIXED_OUTPUT
    run(here, "sh", "-c", "nvcc -x cu -c kernels.cpp $(pkg-config --cflags strata-nvector-nvcc)")
    run(here, "sh", "-c", "g++ -std=c++20 main.cpp kernels.o $(pkg-config --cflags --libs strata-cuda) -o mixed")
    assert run(here, "./mixed") == MIXED_OUTPUT
    run(here, "meson", "setup", "build", "-Dbuildtype=plain")
    run(here, "meson", "compile", "-C", "build")
    assert run(here, "build/mixed") == MIXED_OUTPUT


def with_cmake(scratch, prefix):
    def build(here, *options):
        shutil.rmtree(here / "build", ignore_errors=True)
        run(here, "cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CUDA_ARCHITECTURES=90", *options)
        run(here, "cmake", "--build", "build", "--parallel", "2")

    here = project(scratch, "cmake")
    for cuda in ["OFF", "ON"]:
        build(here, f"-DUSE_CUDA={cuda}")
        assert run(here, "build/mixed") == MIXED_OUTPUT
        assert b"GOMP_parallel" in (here / "build/mixed").read_bytes()
    (here / "CMakeLists.txt").write_text(re.search(r"```cmake\n(.*?)```", PAGE, re.DOTALL).group(1))
    (here / "demo.cpp").rename(here / "demo.cu")
    build(here)
    assert run(here, "build/demo") == DEMO_OUTPUT


def main(scratch):
    prefix = install(scratch)
    os.environ["PKG_CONFIG_PATH"] = str(prefix / "lib/pkgconfig")
    assert run(scratch, "pkg-config", "--modversion", "strata") == VERSION + "\n"
    with_pkg_config(scratch)
    with_cmake(scratch, prefix.rename(scratch / "moved prefix"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
