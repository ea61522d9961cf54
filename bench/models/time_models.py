"""Times distilgpt2 and its kinds of layer beside eager PyTorch, and compares the results."""

import argparse
import math
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file
from transformers import GPT2LMHeadModel
from transformers.utils import logging

PROMPT = 128
DECODED = 8
# Channels, filters, kernel, stride and the side of the input.
RESNET_18 = [
    (3, 64, 7, 2, 224),
    (64, 64, 3, 1, 56),
    (64, 128, 3, 2, 56),
    (64, 128, 1, 2, 56),
    (128, 128, 3, 1, 28),
    (128, 256, 3, 2, 28),
    (128, 256, 1, 2, 28),
    (256, 256, 3, 1, 14),
    (256, 512, 3, 2, 14),
    (256, 512, 1, 2, 14),
    (512, 512, 3, 1, 7),
]


@dataclass
class Job:
    kind: str
    inputs: dict[str, Any]
    run: Callable[[], Any]
    # Gives the expected result, where that is not the result of `run`.
    reference: Callable[[], Any] | None = None
    # A call's time is divided by this.
    repeats: int = 1


def model_in(folder: Path) -> Any:
    return GPT2LMHeadModel.from_pretrained(folder).eval()


def generation(folder: Path, kind: str) -> Job:
    tokens = torch.randint(50257, (1, PROMPT + DECODED))

    def runner(model: Any) -> Callable[[], Any]:
        cache = model(tokens[:, :PROMPT], logits_to_keep=1).past_key_values

        def run() -> Any:
            if kind == "prefill":
                return model(tokens[:, :PROMPT], logits_to_keep=1).logits
            for at in range(PROMPT, PROMPT + DECODED):
                logits = model(tokens[:, at : at + 1], past_key_values=cache).logits
            cache.crop(-DECODED)
            return logits

        return run

    job = Job(kind, {"tokens": tokens, "prompt": torch.tensor(PROMPT)}, runner(model_in(folder)))
    job.repeats = 1 if kind == "prefill" else DECODED
    if kind == "decode_bfloat16":
        # PyTorch is timed in float, which is faster for it on processors with no bfloat16.
        rounded = model_in(folder)
        for name, weight in rounded.named_parameters():
            if weight.dim() == 2 and "wpe" not in name:
                weight.data = weight.data.bfloat16().float()
        job.reference = runner(rounded)
    return job


def products_alone(folder: Path) -> Job:
    weights = dict(sorted(model_in(folder).state_dict().items()))
    matrices = [w.clone() for name, w in weights.items() if w.dim() == 2 and ".h." in name]
    matrices.append(weights["transformer.wte.weight"].clone().T)
    x = torch.randn(1, 3072)
    return Job("products", {"x": x}, lambda: [x[:, : len(w)] @ w for w in matrices][-1])


def fine_tuning(folder: Path, sequences: int, fused: bool) -> Job:
    model = model_in(folder)
    optimiser = torch.optim.AdamW(model.parameters(), lr=5e-5, fused=fused or None)
    tokens = torch.randint(50257, (sequences, PROMPT + 1))

    @torch.enable_grad()
    def run() -> Any:
        optimiser.zero_grad()
        logits = model(tokens[:, :-1], use_cache=False).logits
        loss = F.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
        loss.backward()
        optimiser.step()
        return loss.detach()

    return Job("fine_tune", {"tokens": tokens}, run)


def product(left: tuple[int, ...], columns: int, transposed: bool, weights: str = "") -> Job:
    x = torch.randn(left)
    w = torch.randint(-100, 100, (columns, left[-1]) if transposed else (left[-1], columns)).float()
    inputs = {"x": x, "w": w, "transposed": torch.tensor(transposed)}
    return Job("dot" + weights, inputs, lambda: x @ (w.T if transposed else w))


def small_products(side: int) -> Job:
    x, w = torch.randn(2, 10000, side, side)
    return Job("dot_batch", {"x": x.clone(), "w": w.clone()}, lambda: x @ w)


def convolution(batch: int, layer: tuple[int, ...], groups: int = 1) -> Job:
    channels, filters, kernel, stride, side = layer
    x = torch.randn(batch, channels, side, side)
    w = torch.randn(filters, channels // groups, kernel, kernel)
    settings = [stride, kernel // 2, groups]
    inputs = {"x": x, "w": w, "stride_pad_groups": torch.tensor(settings)}
    return Job("conv", inputs, lambda: F.conv2d(x, w, None, stride, kernel // 2, 1, groups))


def causal_attention() -> Job:
    q, k, v = (torch.randn(1, 12, 1024, 64) for _ in range(3))
    run = partial(F.scaled_dot_product_attention, q, k, v, is_causal=True)
    return Job("attention", {"q": q, "k": k, "v": v}, run)


def jobs(folder: Path) -> Iterator[tuple[str, Callable[[], Job]]]:
    yield "decode a token", partial(generation, folder, "decode")
    yield "decode, its products alone", partial(products_alone, folder)
    yield "decode, bfloat16 weights", partial(generation, folder, "decode_bfloat16")
    yield f"prefill of {PROMPT}", partial(generation, folder, "prefill")
    for sequences in (1, 4):
        for fused in (False, True):
            name = f"fine-tune {sequences} x {PROMPT}" + (", fused AdamW" if fused else "")
            yield name, partial(fine_tuning, folder, sequences, fused)
    for weights in ("", "_bfloat16", "_int8"):
        name = f"dot, a vector by 50257 x 768 {weights[1:] or 'float'}"
        yield name, partial(product, (1, 1, 768), 50257, True, weights)
    yield "dot, 4 rows by 768 x 50257", partial(product, (1, 4, 768), 50257, False)
    yield "dot, (32, 1, 768) by (768, 3072)", partial(product, (32, 1, 768), 3072, False)
    yield "dot, 1024 cubed", partial(product, (1, 1024, 1024), 1024, False)
    for side in (4, 16):
        yield f"dot, 10000 of {side} x {side}", partial(small_products, side)
    for batch in (1, 8):
        for layer in RESNET_18:
            yield f"ResNet-18 at batch {batch}, {layer}", partial(convolution, batch, layer)
    for channels, stride, side in ((64, 1, 56), (144, 2, 56), (576, 1, 14)):
        name = f"depthwise 3 x 3, 8 x {channels} x {side} x {side}, stride {stride}"
        yield name, partial(convolution, 8, (channels, channels, 3, stride, side), channels)
    yield "causal attention, 12 x 1024 x 64", causal_attention


def seconds_of(run: Callable[[], Any]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def race(job: Job, program: str, folder: Path, rounds: int) -> tuple[float, float]:
    """The median milliseconds of gnomon and of PyTorch, which take turns."""
    with tempfile.TemporaryDirectory() as scratch:
        inputs, result = f"{scratch}/inputs", f"{scratch}/result"
        save_file(job.inputs, inputs)
        command = [program, job.kind, str(folder / "model.safetensors"), inputs, result]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        ) as ours:
            assert ours.stdin and ours.stdout and ours.stdout.readline() == "ready\n"
            wanted = (job.reference or job.run)().flatten()
            tolerance = 1e-5 * wanted.abs().max().item()
            torch.testing.assert_close(load_file(result)["result"], wanted, rtol=0, atol=tolerance)
            calls = min(math.ceil(0.03 / seconds_of(job.run)), 100)
            own: list[float] = []
            theirs: list[float] = []
            for _ in range(rounds):
                # The other's idle threads must have stopped spinning. PyTorch's go on for 0.2 s.
                time.sleep(0.25 if torch.get_num_threads() > 1 else 0)
                print(calls, file=ours.stdin)
                own += map(float, ours.stdout.readline().split())
                time.sleep(0.03)
                theirs += [seconds_of(job.run) for _ in range(calls)]
    scale = 1e3 / job.repeats
    return statistics.median(own) * scale, statistics.median(theirs) * scale


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--jobs", default="", help="a pattern for their names")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    wanted = ["config.json", "model.safetensors"]
    folder = Path(snapshot_download("distilbert/distilgpt2", allow_patterns=wanted))
    print(f"PyTorch {torch.__version__} on {torch.get_num_threads()} threads, milliseconds")
    print("| Job | gnomon | PyTorch | PyTorch / gnomon |\n|---|---:|---:|---:|")
    families: dict[str, list[float]] = {}
    for name, make in jobs(folder):
        if not re.search(options.jobs, name):
            continue
        torch.manual_seed(1)
        own, theirs = race(make(), options.program, folder, options.rounds)
        print(f"| {name} | {own:.2f} | {theirs:.2f} | {theirs / own:.2f} |", flush=True)
        if name.startswith("ResNet"):
            families.setdefault(name.split(",")[0], []).append(theirs / own)
    for name, ratios in families.items():
        print(f"| {name}, geometric mean | | | {statistics.geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main()
