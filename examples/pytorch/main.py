"""Checks the operator on each device, and times it beside PyTorch's."""

import argparse
from collections.abc import Callable

import torch
from rms_norm import count_allocations, lent, loans, rms_norm
from torch.utils.benchmark import Timer

Operator = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
EPS = 1e-6


def eager(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return x * torch.rsqrt(x.square().mean(1, keepdim=True) + EPS) * weight


def built_in(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.rms_norm(x, weight.shape, weight, EPS)


def with_gradients(
    operator: Operator, x: torch.Tensor, weight: torch.Tensor, dy: torch.Tensor
) -> tuple[torch.Tensor, ...]:
    y = operator(x, weight)
    return y, *torch.autograd.grad(y, (x, weight), dy)


def inputs(
    rows: int, columns: int, device: str, dtype: torch.dtype = torch.float32
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """x, weight and dy."""
    return (
        torch.randn(rows, columns, dtype=dtype, device=device, requires_grad=True),
        torch.randn(columns, dtype=dtype, device=device, requires_grad=True),
        torch.randn(rows, columns, dtype=dtype, device=device),
    )


def check_gradients(device: str) -> None:
    x, weight, _ = inputs(5, 14, device, torch.float64)
    torch.autograd.gradcheck(rms_norm, (x, weight))
    torch.autograd.gradcheck(lambda a, b: rms_norm(a[:, 1::2].T, b[:5]), (x, weight))
    print(f"{device}: gradcheck passes, with contiguous and with strided tensors")


def check_values(x: torch.Tensor, weight: torch.Tensor, dy: torch.Tensor) -> None:
    got = with_gradients(rms_norm, x, weight, dy)
    wanted = with_gradients(eager, x.double(), weight.double(), dy.double())
    torch.testing.assert_close(got, wanted, rtol=1e-4, atol=1e-4, check_dtype=False)


def check_stream() -> None:
    """On any stream but PyTorch's current one, the operator would read x before it is filled."""
    # The first launch of a kernel may wait for the device, which would hide that.
    check_values(*inputs(300, 1000, "cuda"))
    with torch.cuda.stream(torch.cuda.Stream()):  # type: ignore[no-untyped-call, unused-ignore]
        x, weight, dy = inputs(300, 1000, "cuda")
        late = torch.zeros_like(x)
        busy = torch.zeros(8192, 8192, device="cuda")
        torch.cuda.synchronize()
        for _ in range(4):
            torch.mm(busy, busy)
        check_values(late.add_(x), weight, dy)
    print("cuda: it runs on the current stream")


def check_refusal(device: str) -> None:
    try:
        rms_norm(*inputs(2, 3, device, torch.float16)[:2])
    except RuntimeError as error:
        if "the elements are float16" not in str(error):
            raise
    else:
        raise AssertionError("float16 was accepted")


def check_scratch(device: str) -> None:
    ordinal = torch.cuda.current_device() if device == "cuda" else -1
    total = count_allocations(ordinal)
    if not 0 < loans[ordinal] == total or lent:
        raise AssertionError(f"PyTorch lent {loans[ordinal]} of {total}, and {len(lent)} are out")
    print(f"{device}: all {total} of the library's allocations came from PyTorch, and went back")


def microseconds(function: Callable[..., object], *arguments: object) -> float:
    scope = {"function": function, "arguments": arguments}
    timer = Timer("function(*arguments)", globals=scope, num_threads=torch.get_num_threads())
    return 1e6 * float(timer.blocked_autorange(min_run_time=0.5).median)


def report_times(device: str) -> None:
    where = (
        torch.cuda.get_device_name() if device == "cuda" else f"{torch.get_num_threads()} threads"
    )
    print(f"\n{device} ({where}), float32, median microseconds")
    print(f"{'shape':14}{'pass':18}{'gnomon':>10}{'eager':>10}{'F.rms_norm':>12}")
    for shape in [(64, 256), (1024, 1024), (16384 if device == "cuda" else 4096, 4096)]:
        x, weight, dy = inputs(*shape, device)
        operators = (rms_norm, eager, built_in)
        forward = [microseconds(operator, x, weight) for operator in operators]
        both = [microseconds(with_gradients, operator, x, weight, dy) for operator in operators]
        for name, times in (("forward", forward), ("forward, backward", both)):
            print(f"{shape!s:14}{name:18}{times[0]:10.0f}{times[1]:10.0f}{times[2]:12.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-times", action="store_true", help="only run the checks")
    options = parser.parse_args()
    torch.manual_seed(0)
    devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
    for device in devices:
        check_gradients(device)
        check_values(*inputs(300, 1000, device))
        print(f"{device}: float32 results and gradients match the eager formula in float64")
        if device == "cuda":
            check_stream()
        check_refusal(device)
        check_scratch(device)
    if not options.no_times:
        for device in devices:
            report_times(device)


if __name__ == "__main__":
    main()
