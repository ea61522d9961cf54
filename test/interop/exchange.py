"""Sends PyTorch's and NumPy's matrices through the library that exchange.cpp builds, and back."""

import ctypes
import sys
import weakref
from typing import Any

import numpy as np
import torch

library = ctypes.CDLL(sys.argv[1])
api = ctypes.pythonapi
api.PyCapsule_GetPointer.restype = ctypes.c_void_p
api.PyCapsule_New.restype = ctypes.py_object

#: The numbers of gnomon::ElementType.
TYPES = {
    "float32": 0,
    "float64": 1,
    "float16": 2,
    "uint8": 3,
    "int32": 4,
    "int8": 5,
    "int64": 6,
    "bool": 7,
    "int16": 8,
    "uint16": 9,
    "uint32": 10,
    "uint64": 11,
    "bfloat16": 12,
}
#: A capsule's names before and after a consumer takes it. It keeps only their addresses.
NAMES = {
    False: (b"dltensor", b"used_dltensor"),
    True: (b"dltensor_versioned", b"used_dltensor_versioned"),
}


def transposed(matrix: Any, kind: str, versioned: bool) -> torch.Tensor:
    name, used = NAMES[versioned]
    capsule = ctypes.py_object(matrix.__dlpack__(max_version=(1, 0) if versioned else None))
    function = library[name.decode()]
    function.restype = ctypes.c_void_p
    result = function(ctypes.c_void_p(api.PyCapsule_GetPointer(capsule, name)), TYPES[kind])
    api.PyCapsule_SetName(capsule, used)
    return torch.from_dlpack(api.PyCapsule_New(ctypes.c_void_p(result), name, None))


for versioned in (False, True):
    for kind in TYPES:
        x = torch.arange(-6, 18).reshape(4, 6).to(getattr(torch, kind))[1:, 1::2]
        y = transposed(x, kind, versioned)
        assert y.dtype == x.dtype and y.data_ptr() == x.data_ptr() and y.tolist() == x.T.tolist(), (
            kind
        )

    array = np.arange(6.0).reshape(2, 3).copy()
    alive = weakref.ref(array)
    y = transposed(array, "float64", versioned)
    del array
    assert alive() is not None and y.tolist() == [[0, 3], [1, 4], [2, 5]]
    del y
    assert alive() is None
print("DLPack: every element type goes to the library and back without a copy, and is freed")
