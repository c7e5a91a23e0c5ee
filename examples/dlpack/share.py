"""Shares arrays between Strata and NumPy, PyTorch or CuPy, both ways and without a copy.

Usage: share.py LIBRARY numpy|torch|cupy, where LIBRARY was built from share.cpp. NumPy is for a library that runs on
the CPU, and the others for one that runs on the GPU.
"""

import ctypes
import importlib
import sys
from typing import Any

python = ctypes.pythonapi
python.PyCapsule_New.restype = ctypes.py_object
python.PyCapsule_New.argtypes = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p]
python.PyCapsule_GetPointer.restype = ctypes.c_void_p
python.PyCapsule_GetPointer.argtypes = [ctypes.py_object, ctypes.c_char_p]
python.PyCapsule_SetName.argtypes = [ctypes.py_object, ctypes.c_char_p]

strata = ctypes.CDLL(sys.argv[1])
strata.ramp.restype = strata.scale.restype = ctypes.c_char_p
strata.ramp.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p]
strata.scale.argtypes = [ctypes.c_void_p, ctypes.c_float, ctypes.c_void_p]
strata.is_versioned.restype = strata.has_gpu.restype = ctypes.c_bool

VERSIONED = strata.is_versioned()
NAME = b"dltensor_versioned" if VERSIONED else b"dltensor"
USED = b"used_" + NAME  # tells the producer that the tensor has a new owner


def check(message: bytes | None) -> None:
    if message:
        raise RuntimeError(message.decode())


class Ramp:
    """An array that Strata makes when a library asks for it."""

    address = 0

    def __dlpack_device__(self) -> tuple[int, int]:
        return (2 if strata.has_gpu() else 1, 0)

    def __dlpack__(self, **_: Any) -> Any:
        tensor = ctypes.c_void_p()
        check(strata.ramp(3, 4, ctypes.byref(tensor)))
        assert tensor.value
        self.address = ctypes.c_size_t.from_address(tensor.value + (32 if VERSIONED else 0)).value
        return python.PyCapsule_New(tensor, NAME, None)


def scale(array: Any, factor: float) -> None:
    options: dict[str, Any] = {"max_version": (1, 0)} if VERSIONED else {}
    if strata.has_gpu():
        options["stream"] = 1  # st::gpu is CUDA's legacy default stream
    capsule = array.__dlpack__(**options)
    taken = ctypes.c_bool()
    problem = strata.scale(python.PyCapsule_GetPointer(capsule, NAME), factor, ctypes.byref(taken))
    if taken:
        python.PyCapsule_SetName(capsule, USED)
    check(problem)


def address_of(array: Any) -> int:
    if hasattr(array, "data_ptr"):
        return int(array.data_ptr())
    return int(array.data.ptr if hasattr(array.data, "ptr") else array.ctypes.data)


def main(library: Any) -> None:
    ramp = Ramp()
    theirs = library.from_dlpack(ramp)
    assert address_of(theirs) == ramp.address
    assert theirs.tolist() == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]
    print(f"{library.__name__} has Strata's array at the same address")

    own = theirs + 1
    scale(own[1:, ::2].T, 10)
    assert own.tolist() == [[1, 2, 3, 4], [50, 6, 70, 8], [90, 10, 110, 12]]
    print(f"Strata scaled a strided part of {library.__name__}'s array in place")

    try:
        scale(own > 0 if VERSIONED else own[0], 2)
    except RuntimeError as error:
        print("Refused:", error)
    else:
        sys.exit("A tensor that does not fit was accepted")


if __name__ == "__main__":
    main(importlib.import_module(sys.argv[2]))
