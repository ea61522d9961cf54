#!/usr/bin/env python3
"""Runs gpu_bench, and adds a column to its tables: eager PyTorch's time over gnomon's.

    beside_pytorch.py GPU_BENCH [REGEX]
    beside_pytorch.py cat SAVED_TABLES

PyTorch gets the same shapes and is timed in the same way. Its results are not compared.
"""

import importlib.util
import statistics
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

Run = Callable[[], Any]
ROUNDS = 9
RUNS_IN_A_ROUND = 10
IMAGES, REGIONS, BINS, ROI_STRIDE = 2, 128, 7, 16
PAD_MODES = {"constant": "constant", "edge": "replicate", "reflect": "reflect", "wrap": "circular"}


def microseconds(run: Run) -> float:
    rounds = []
    for _ in range(ROUNDS):
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        run()
        start.record()
        for _ in range(RUNS_IN_A_ROUND):
            run()
        stop.record()
        stop.synchronize()
        rounds.append(start.elapsed_time(stop) * 1000 / RUNS_IN_A_ROUND)
    return float(statistics.median(rounds))


def padding(name: str, x: torch.Tensor) -> Run:
    def forward() -> torch.Tensor:
        return functional.pad(x, (2, 2, 2, 2), PAD_MODES[name.split()[0]])

    if not name.endswith("gradient"):
        return forward
    x.requires_grad_()
    y = forward()
    dy = torch.randn_like(y)
    return lambda: torch.autograd.grad(y, x, dy, retain_graph=True)[0].contiguous()


def adam(gradient: torch.Tensor) -> Run:
    weights = torch.randn_like(gradient)
    weights.grad = gradient
    step: Run = torch.optim.Adam([weights], fused=True).step
    return step


def roi_pooling(name: str, x: torch.Tensor) -> Run | None:
    """The regions are like gpu_bench's, though not the same. Gives None without torchvision."""
    if importlib.util.find_spec("torchvision") is None:
        return None
    roi_pool = importlib.import_module("torchvision.ops").roi_pool
    images = x.view(IMAGES, -1, *x.shape[1:]).requires_grad_(name.endswith("gradient"))
    size = torch.tensor([x.shape[2], x.shape[1]]) * ROI_STRIDE
    corners = (torch.rand(REGIONS, 2, 2) * size).sort(1).values.flatten(1)
    rois = torch.cat([torch.arange(REGIONS)[:, None] * IMAGES // REGIONS, corners], 1).to(x)

    def forward() -> Any:
        return roi_pool(images, rois, BINS, 1 / ROI_STRIDE)

    if not images.requires_grad:
        return forward
    y = forward()
    dy = torch.randn_like(y)
    return lambda: torch.autograd.grad(y, images, dy, retain_graph=True)


def job_named(name: str, shape: list[int], dtype: torch.dtype, offset: int) -> Run | None:
    outer, length, inner = shape

    def block() -> torch.Tensor:
        return torch.randn(outer * length * inner + offset, dtype=dtype, device="cuda")[offset:]

    x, y, z = (block().view(shape) for _ in range(3))
    rows, out = x.view(outer, -1), y.view(outer, -1)
    if " pad" in name:
        return padding(name, x)
    if name.startswith("ROI"):
        return roi_pooling(name, x)
    if name == "Adam step":
        return adam(x)
    if name.startswith("softmax gradient"):
        return lambda: torch.ops.aten._softmax_backward_data(z, x, 1, dtype)
    if name.startswith("softmax"):
        return lambda: torch.softmax(x, 1)
    bias = z.flatten()[:length]
    hidden = torch.arange(length, device="cuda") >= torch.randint(1, length, (outer, 1)).cuda()
    picks = torch.randint(outer, (outer,), device="cuda")
    jobs: dict[str, Run] = {
        "axpy": lambda: out.add_(rows, alpha=0.5),
        "bias + GELU": lambda: functional.gelu(rows + bias),
        "bias + relu": lambda: (rows + bias).relu_(),
        "sum of all": rows.sum,
        "row sums": lambda: rows.sum(1),
        "column sums": lambda: rows.sum(0),
        "NCHW to C": lambda: x.sum((0, 2)),
        "row argmax": lambda: rows.argmax(1),
        "scaled and masked softmax 512": lambda: (
            (rows * 0.125).masked_fill_(hidden, -torch.inf).softmax(1)
        ),
        "layer norm 768": lambda: functional.layer_norm(rows, (length,)),
        "transpose": lambda: rows.t().contiguous(),
        "sequence mask": lambda: torch.where(hidden[:, :, None], 0, x),
        "max pool 2x2": lambda: functional.max_pool2d(x[None], 2),
        "im2col 3x3": lambda: functional.unfold(x[None], 3, padding=1),
        "take rows": lambda: rows.index_select(0, picks),
        "uniform": out.uniform_,
        "normal": out.normal_,
    }
    return jobs.get(name)


def main() -> int:
    bench = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True, check=False)
    title = ""
    for line in bench.stdout.splitlines():
        added = ""
        if line.startswith("###"):
            title = line
        elif line.startswith("| Job"):
            added = f" PyTorch {torch.__version__}'s over ours |"
        elif line.startswith("|---"):
            added = "---|"
        elif line.startswith("|"):
            name, shape, ours = (cell.strip() for cell in line.split("|")[1:4])
            dtype = torch.float16 if "float16" in title else torch.float32
            extents = [int(extent) for extent in shape.split(",")]
            run = job_named(name, extents, dtype, int("misaligned" in title))
            added = f" {microseconds(run) / float(ours):.2f} |" if run else " |"
        print(line + added, flush=True)
    return bench.returncode


if __name__ == "__main__":
    sys.exit(main())
