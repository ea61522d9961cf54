"""`rms_norm(x, weight)` for PyTorch, computed by the library that rms_norm.cu builds."""

import ctypes
import os
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch.autograd.function import once_differentiable
from torch.utils.dlpack import to_dlpack

_library = ctypes.CDLL(os.environ["RMS_NORM_LIBRARY"])
_library.rms_norm_forward.restype = ctypes.c_char_p
_library.rms_norm_backward.restype = ctypes.c_char_p
_library.count_allocations.restype = ctypes.c_int64
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)

#: The scratch memory that the library holds now, by address.
lent: dict[int, torch.Tensor] = {}
#: How many blocks PyTorch has lent, by the GPU's ordinal, or -1 for the CPU.
loans: Counter[int] = Counter()


def _allocate(size: int, device: int) -> int | None:
    try:
        block = torch.empty(size, dtype=torch.uint8, device=device if device >= 0 else "cpu")
    except RuntimeError:
        return None
    address: int = block.data_ptr()
    lent[address] = block
    loans[device] += 1
    return address


def _release(address: int) -> None:
    del lent[address]


# The library keeps only their addresses.
_callbacks = (
    ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int64, ctypes.c_int)(_allocate),
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(_release),
)
_library.use_allocator(*_callbacks)


def count_allocations(device: int) -> int:
    """All that the library has allocated on a device, by its own books."""
    return int(_library.count_allocations(device))


def _call(function: Callable[..., bytes | None], *tensors: torch.Tensor, eps: float) -> None:
    # The library only borrows, so each capsule frees its description when it goes.
    capsules = [to_dlpack(tensor.detach()) for tensor in tensors]
    pointers = [ctypes.c_void_p(_capsule_pointer(capsule, b"dltensor")) for capsule in capsules]
    first = tensors[0]
    stream = torch.cuda.current_stream(first.device).cuda_stream if first.is_cuda else None
    if error := function(*pointers, ctypes.c_double(eps), ctypes.c_void_p(stream)):
        raise RuntimeError(error.decode())


class _RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
        y = torch.empty_like(x)
        _call(_library.rms_norm_forward, y, x, weight, eps=eps)
        ctx.save_for_backward(x, weight)
        ctx.eps = eps
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        x, weight = ctx.saved_tensors
        dx, dweight = torch.empty_like(x), torch.empty_like(weight)
        _call(_library.rms_norm_backward, dx, dweight, dy, x, weight, eps=ctx.eps)
        return dx, dweight, None


def rms_norm(x: torch.Tensor, weight: torch.Tensor, eps: float = 1e-6) -> torch.Tensor:
    """Scales each row of the matrix `x` to a mean square of 1, and then each column by `weight`."""
    if x.dim() != 2 or weight.shape != x.shape[1:]:
        raise ValueError(f"weight {weight.shape} needs an entry for each column of x {x.shape}")
    y: torch.Tensor = _RmsNorm.apply(x, weight, eps)  # type: ignore[no-untyped-call, unused-ignore]
    return y
