"""Writes into a folder what PyTorch gives for a model, for `check` to compare.

reference.py FOLDER            makes the tiny random model there too
reference.py FOLDER MODEL      uses a model of the hub
"""

import sys
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

TEXT = (
    "A sundial tells the time by the shadow of its gnomon. The shadow is shortest at noon, and it "
    "turns through fifteen degrees in each hour if the dial lies parallel to the equator. A dial on "
    "a wall or on the ground needs hour lines that are spaced unevenly, and that suit its latitude."
)
# `check` has the same numbers.
PROMPT, GENERATED, STEPS, BATCH, LENGTH = 9, 8, 3, 2, 6


def tiny_model(folder: Path) -> Any:
    torch.manual_seed(1)
    config = GPT2Config(vocab_size=50, n_positions=20, n_embd=16, n_layer=2, n_head=2)
    model = GPT2LMHeadModel(config)
    for name, weight in model.named_parameters():
        weight.data = torch.randn_like(weight) * 0.3 + ("ln" in name and "weight" in name)
    model.save_pretrained(folder)
    for unused in folder.glob("*.json"):
        unused.unlink()
    return model


@torch.no_grad()
def write_generation(model: Any, prompt: Any, folder: Path, name: str) -> None:
    write(folder / f"logits.{name}.txt", model(prompt).logits[0, -1].tolist())
    for _ in range(GENERATED):
        prompt = torch.cat([prompt, model(prompt).logits[:, -1:].argmax(-1)], 1)
    write(folder / f"greedy.{name}.txt", prompt[0, PROMPT:].tolist())


def losses_of_training(model: Any, tokens: Any, rate: float) -> list[float]:
    optimiser = torch.optim.AdamW(model.parameters(), lr=rate)
    losses = []
    for step in range(STEPS):
        starts = (torch.arange(BATCH) + step * BATCH) * LENGTH % (len(tokens) - LENGTH)
        windows = tokens[starts[:, None] + torch.arange(LENGTH + 1)]
        # With the classes on another axis than the last, PyTorch's own sum is off by 1e-4.
        logits = model(windows[:, :-1]).logits.flatten(0, 1)
        loss = F.cross_entropy(logits, windows[:, 1:].flatten())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


def write(path: Path, numbers: list[float]) -> None:
    path.write_text("".join(f"{number:.9g}\n" for number in numbers))


def main() -> None:
    folder = Path(sys.argv[1])
    if len(sys.argv) > 2:
        model = GPT2LMHeadModel.from_pretrained(sys.argv[2])
        tokens = torch.tensor(AutoTokenizer.from_pretrained(sys.argv[2]).encode(TEXT))
        (folder / "model.safetensors").symlink_to(hf_hub_download(sys.argv[2], "model.safetensors"))
        rate = 5e-5
    else:
        model = tiny_model(folder)
        tokens = torch.randint(50, (30,))
        rate = 1e-2
    model.eval()
    write(folder / "tokens.txt", tokens.tolist())
    write(folder / "heads_and_rate.txt", [model.config.n_head, rate])
    prompt = tokens[None, :PROMPT]
    write_generation(model, prompt, folder, "float")
    published = {name: weight.clone() for name, weight in model.state_dict().items()}
    write(folder / "losses.txt", losses_of_training(model, tokens, rate))
    for name, weight in model.named_parameters():
        is_rounded = weight.dim() == 2 and "wpe" not in name
        weight.data = published[name].bfloat16().float() if is_rounded else published[name]
    write_generation(model, prompt, folder, "bfloat16")


if __name__ == "__main__":
    main()
