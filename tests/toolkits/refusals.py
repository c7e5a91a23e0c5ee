"""A compiler or a flag that cannot build Strata gives one error, which says what is needed.

Usage: refusals.py INCLUDE_FLAG CXX NVCC
"""

import subprocess
import sys

include, cxx, nvcc = sys.argv[1:]


def check(header, sentence, *command):
    line = [*command, include, "-include", f"strata/{header}", "-E", "-o", "/dev/null", "/dev/null"]
    result = subprocess.run(line, capture_output=True, text=True, check=False)
    errors = [line for line in result.stderr.splitlines() if "error:" in line]
    assert result.returncode != 0 and len(errors) == 1 and sentence in errors[0], (command, result.stderr)


for header in ["strata.hpp", "algorithm.hpp", "npy.hpp", "tiered.hpp", "jit.hpp", "compat/nvector.h"]:
    check(header, "-std=c++20", cxx, "-x", "c++", "-std=c++14")
check("strata.hpp", "-std=c++20", nvcc, "-x", "cu", "-std=c++17", "-arch=sm_90")

# The macros stand in for toolkits and architectures that this nvcc is not, or no longer has.
as_cxx = [cxx, "-x", "c++", "-std=c++20"]
check("strata.hpp", "CUDA 12.4 or later", *as_cxx, "-D__CUDACC_VER_MAJOR__=12", "-D__CUDACC_VER_MINOR__=2")
check("strata.hpp", "-arch=sm_70", *as_cxx, "-D__CUDA_ARCH__=520")
if "release 12." in subprocess.run([nvcc, "--version"], capture_output=True, text=True, check=True).stdout:
    check("strata.hpp", "-arch=sm_70", nvcc, "-x", "cu", "-std=c++20")
