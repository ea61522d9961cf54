"""Writes the reference cases of <gnomon/layers.hpp>, from PyTorch, into this folder."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

cases: dict[str, list[str]] = {}


def drawn(*shape: int) -> Any:
    """Multiples of 1/8, which every floating type holds."""
    return torch.randint(-16, 17, shape).double() / 8


def tensor_lines(kind: str, name: str, tensor: Any) -> list[str]:
    element = "float32" if kind == "tensor" else "float64"
    words = [kind, name, element if tensor.is_floating_point() else "int64", tensor.dim()]
    values = " ".join(f"{value:.12g}" for value in tensor.flatten().tolist())
    return [" ".join(map(str, [*words, *tensor.shape])), values]


def add_case(
    operator: str,
    source: str,
    forward: Callable[..., Any],
    inputs: dict[str, Any],
    options: dict[str, Any],
    constants: dict[str, Any] | None = None,
) -> None:
    """`forward` gives y, or a dict of results with y among them. Each input gets its gradient."""
    lines = cases.setdefault(operator, [])
    lines += [f"case {operator}_{lines.count('end') + 1}", f"source {source}"]
    for key, value in options.items():
        numbers = value if isinstance(value, tuple) else (value,)
        lines.append(" ".join(["option", key, *(f"{number:.12g}" for number in numbers)]))
    for name, tensor in (inputs | (constants or {})).items():
        lines += tensor_lines("tensor", name, tensor)
    leaves = [tensor.clone().requires_grad_() for tensor in inputs.values()]
    results = forward(*leaves)
    if not isinstance(results, dict):
        results = {"y": results}
    dy = drawn(*results["y"].shape)
    gradients = torch.autograd.grad(results["y"], leaves, dy)
    results |= {"d" + name: gradient for name, gradient in zip(inputs, gradients, strict=True)}
    lines += [*tensor_lines("tensor", "dy", dy), "tolerance 2e-5 2e-5"]
    for name, tensor in results.items():
        lines += tensor_lines("expect", name, tensor)
    lines.append("end")


def add_norms(shape: tuple[int, ...], axes: int, epsilon: float) -> None:
    last = shape[-axes:]
    options = {"epsilon": epsilon}
    inputs = {"x": drawn(*shape) + 3, "gain": drawn(*last)}
    add_case(
        "rms_norm", "torch rms_norm", lambda x, g: F.rms_norm(x, last, g, epsilon), inputs, options
    )
    add_case(
        "layer_norm",
        "torch layer_norm",
        lambda x, g, b: F.layer_norm(x, last, g, b, epsilon),
        inputs | {"bias": drawn(*last)},
        options,
    )


def add_batch_norm(shape: tuple[int, ...], training: bool) -> None:
    running = {"mean": drawn(shape[1]), "variance": drawn(shape[1]).abs() + 0.5}

    def forward(x: Any, gain: Any, bias: Any) -> dict[str, Any]:
        mean, variance = (tensor.clone() for tensor in running.values())
        y = F.batch_norm(x, mean, variance, gain, bias, training, 0.25, 1e-3)
        return {"y": y, "new_mean": mean, "new_variance": variance}

    inputs = {"x": drawn(*shape), "gain": drawn(shape[1]), "bias": drawn(shape[1])}
    options = {"training": training, "momentum": 0.25, "epsilon": 1e-3}
    add_case("batch_norm", "torch batch_norm", forward, inputs, options, running)


def add_rope(shape: tuple[int, ...], offset: int, base: float, interleaved: bool) -> None:
    def forward(x: Any) -> Any:
        length, width = shape[-2:]
        rates = base ** (-torch.arange(0, width, 2).double() / width)
        angles = torch.outer(offset + torch.arange(length).double(), rates)
        parts = (x[..., 0::2], x[..., 1::2]) if interleaved else x.chunk(2, -1)
        turned = torch.complex(*parts) * torch.polar(torch.ones_like(angles), angles)
        return torch.stack([turned.real, turned.imag], -1 if interleaved else -2).flatten(-2)

    options = {"offset": offset, "base": base, "interleaved": interleaved}
    add_case("rope", "torch complex products", forward, {"x": drawn(*shape)}, options)


def add_topk(shape: tuple[int, ...], count: int, axis: int, largest: bool) -> None:
    def forward(x: Any) -> dict[str, Any]:
        return dict(zip(("y", "positions"), x.topk(count, axis, largest), strict=True))

    distinct = torch.randperm(torch.Size(shape).numel()).double().reshape(shape) - 20
    options = {"count": count, "axis": axis, "largest": largest}
    add_case("topk", "torch topk", forward, {"x": distinct}, options)


def add_conv(x: tuple[int, ...], w: tuple[int, ...], **options: Any) -> None:
    convolve = (F.conv1d, F.conv2d, F.conv3d)[len(x) - 3]
    settings = {"padding" if key == "pad" else key: value for key, value in options.items()}
    inputs = {"x": drawn(*x), "w": drawn(*w)}
    add_case("conv", "torch conv", lambda a, b: convolve(a, b, **settings), inputs, options)


def add_attention(
    heads: int, shared: int, length: int, keys: int, mask: Any, **options: Any
) -> None:
    terms = torch.zeros(2, heads, length, keys).double()
    if mask is not None:
        terms = terms + (mask if mask.is_floating_point() else mask.double().log())
    if options.get("causal"):
        terms = terms + torch.ones(length, keys).tril(options.get("offset", 0)).log()
    inputs = {
        "q": drawn(2, heads, length, 4),
        "k": drawn(2, shared, keys, 4),
        "v": drawn(2, shared, keys, 3),
    }
    add_case(
        "attention",
        "torch scaled_dot_product_attention",
        lambda q, k, v: F.scaled_dot_product_attention(
            q, k, v, terms, scale=options.get("scale"), enable_gqa=True
        ),
        inputs,
        options,
        None if mask is None else {"mask": mask},
    )


def main() -> None:
    torch.manual_seed(1)
    add_norms((2, 3, 19), 1, 1e-5)
    add_norms((1, 2, 40), 1, 0.5)
    add_norms((3, 2, 5), 2, 1e-5)
    for training in (False, True):
        add_batch_norm((2, 3, 4, 5), training)
        add_batch_norm((5, 2, 1, 1), training)
    add_case("silu", "torch silu", F.silu, {"x": drawn(2, 12) * 8}, {})
    add_rope((2, 3, 8), 0, 10000, False)
    add_rope((2, 3, 6), 100000, 500000, False)
    add_rope((1, 35, 4), 7, 100, True)
    add_topk((2, 100), 3, -1, True)
    add_topk((3, 7), 7, 1, False)
    add_topk((70, 2), 2, 0, False)
    add_conv((2, 3, 9), (5, 3, 3))
    add_conv((1, 4, 17), (2, 2, 4), stride=3, pad=5, dilation=2, groups=2)
    add_conv((2, 2, 5, 6), (6, 2, 3, 3), pad=1)
    add_conv((1, 4, 7, 6), (10, 2, 3, 2), stride=(2, 1), pad=(1, 0), dilation=(1, 2), groups=2)
    add_conv((2, 3, 6, 7), (3, 1, 3, 3), stride=2, pad=1, groups=3)
    add_conv((2, 5, 3, 3), (6, 5, 1, 1))
    add_conv((1, 5, 5, 4), (5, 5, 1, 1), stride=2)
    add_conv((1, 2, 4, 3, 5), (5, 2, 2, 3, 2), stride=(2, 1, 2), pad=(1, 1, 0))
    add_conv((1, 2, 5, 4, 4), (2, 1, 2, 2, 3), pad=1, dilation=(2, 1, 1), groups=2)
    padding = torch.tensor([[1, 1, 1, 0, 0], [0, 0, 1, 1, 1]]).bool().reshape(2, 1, 1, 5)
    add_attention(2, 2, 3, 5, None)
    add_attention(2, 2, 5, 5, None, causal=True, scale=0.75)
    add_attention(4, 2, 2, 6, None, causal=True, offset=3)
    add_attention(3, 1, 1, 5, padding)
    # The second sequence's first queries see no key at all.
    add_attention(2, 1, 5, 5, padding, causal=True)
    add_attention(2, 1, 3, 4, drawn(1, 2, 3, 4))
    for operator, lines in cases.items():
        (Path(__file__).parent / f"{operator}.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
