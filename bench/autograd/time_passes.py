"""Times forward plus backward beside eager PyTorch and torch.compile, on one thread."""

import ctypes
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch._inductor import metrics

ROUNDS = 40
CALLS = 10


class Operands(ctypes.Structure):
    _fields_ = [("rows", ctypes.c_int64), ("columns", ctypes.c_int64)] + [
        (name, ctypes.c_void_p)
        for name in ("x", "gain", "bias", "dy", "labels", "dx", "dgain", "dbias")
    ]


def median_times(runs: Sequence[Callable[[], Any]]) -> list[float]:
    """Microseconds for a call of each. They take turns, so that all meet the same noise."""
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(ROUNDS):
        for run, own in zip(runs, times, strict=True):
            run()
            start = time.perf_counter()
            for _ in range(CALLS):
                run()
            own.append((time.perf_counter() - start) / CALLS * 1e6)
    return [statistics.median(own) for own in times]


def compiled(forward: Callable[[], Any], step: Callable[[Any], Any]) -> Callable[[], Any]:
    """Ends the run if Inductor has not vectorised both passes."""
    metrics.reset()
    fast = torch.compile(forward, fullgraph=True)
    step(fast)
    if metrics.generated_cpp_vec_kernel_count < 2:
        sys.exit("torch.compile has not vectorised its kernels, so its times would mean nothing")
    return lambda: step(fast)


def main() -> None:
    library = ctypes.CDLL(sys.argv[1])
    rows, columns = (int(extent) for extent in sys.argv[2:4] or (1024, 768))
    torch.set_num_threads(1)
    torch.manual_seed(1)
    x, dy = torch.randn(rows, columns, requires_grad=True), torch.randn(rows, columns)
    gain, bias = (torch.randn(columns, requires_grad=True) for _ in range(2))
    labels = torch.randint(columns, (rows,))
    ours = {id(tensor): torch.empty_like(tensor) for tensor in (x, gain, bias)}
    pointers = [tensor.data_ptr() for tensor in (x, gain, bias, dy, labels, *ours.values())]
    library.set_operands(ctypes.byref(Operands(rows, columns, *pointers)))

    def compare(
        name: str, job: int, forward: Callable[[], Any], inputs: list[Any], seed: Any = None
    ) -> None:
        def step(function: Callable[[], Any]) -> Any:
            return torch.autograd.grad(function(), inputs, seed)

        def own_step() -> None:
            (library.run_with_tape if seed is None else library.run_with_vjp)(job)

        own_step()
        if seed is None:
            library.copy_gradients_of_tape()
        for tensor, wanted in zip(inputs, step(forward), strict=True):
            tolerance = 1e-5 * wanted.abs().max().item()
            torch.testing.assert_close(ours[id(tensor)], wanted, rtol=1e-4, atol=tolerance)
        own, eager, fused = median_times([own_step, lambda: step(forward), compiled(forward, step)])
        way = "tape" if seed is None else "vjp"
        print(
            f"| {name} | {way} | {own:.0f} | {eager:.0f} | {fused:.0f} "
            f"| {eager / own:.2f} | {fused / own:.2f} |"
        )

    def gelu() -> Any:
        return F.gelu(x + bias)

    def norm() -> Any:
        return F.layer_norm(x, (columns,), gain, bias)

    print(f"{rows} x {columns}, PyTorch {torch.__version__}, microseconds")
    print("| Job | Way | gnomon | Eager | `torch.compile` | Eager / ours | Compiled / ours |")
    print("|---|---|---:|---:|---:|---:|---:|")
    compare("bias + GELU", 0, gelu, [x, bias], dy)
    compare("bias + GELU", 0, lambda: (gelu() * dy).sum(), [x, bias])
    compare("layer norm", 1, norm, [x, gain, bias], dy)
    compare("layer norm", 1, lambda: (norm() * dy).sum(), [x, gain, bias])
    compare("cross-entropy", 2, lambda: F.cross_entropy(x, labels, reduction="none"), [x], dy[:, 0])
    compare("cross-entropy", 2, lambda: F.cross_entropy(x, labels), [x])


if __name__ == "__main__":
    main()
