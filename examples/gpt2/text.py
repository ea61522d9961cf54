"""Text in and text out for the gpt2 program. Options that are not listed here go to that."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer


def folder_of(model: str) -> Path:
    if Path(model).is_dir():
        return Path(model)
    wanted = ["config.json", "tokenizer.json", "model*.safetensors", "model.safetensors.index.json"]
    return Path(snapshot_download(model, allow_patterns=wanted))


def text_in(path: Path) -> str:
    data = path.read_bytes()
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeError as error:
        sys.exit(f"{path} must be text in UTF-8 or UTF-16: {error}")
    return text.replace("\r\n", "\n")


def main() -> int:
    parser = argparse.ArgumentParser("examples/gpt2/run", description=__doc__, allow_abbrev=False)
    parser.add_argument("command", choices=["generate", "train"])
    parser.add_argument("text", help="the prompt, or the file to train on")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="on the hub, or a folder")
    parser.add_argument("--weights", help="in place of the model's own, such as train's output")
    options, passed_on = parser.parse_known_args(sys.argv[2:])
    trains = options.command == "train"
    text = text_in(Path(options.text)) if trains else options.text
    folder = folder_of(options.model)
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    if config.get("model_type") != "gpt2":
        sys.exit(f"{options.model} is a model of type {config.get('model_type')}, not gpt2")
    tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8")).compile()
    index = folder / "model.safetensors.index.json"
    weights = options.weights or (index if index.exists() else folder / "model.safetensors")
    command = [sys.argv[1], options.command, weights, "--heads", config["n_head"]]
    command += ["--stop", config["eos_token_id"], *passed_on]
    tokens = tokenizer.encode(text).ids or [config["bos_token_id"]]
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as numbers:
        numbers.write(" ".join(map(str, tokens)))
        numbers.seek(0)
        if trains:
            # The program takes this one's place, and so gets each signal exactly once.
            os.dup2(numbers.fileno(), 0)
            os.execv(words[0], words)
        with subprocess.Popen(words, stdin=numbers, stdout=subprocess.PIPE, text=True) as program:
            stream = tokenizer.decode_stream()
            for line in program.stdout or ():
                print(text + (stream.step(int(line)) or ""), end="", flush=True)
                text = ""
    if program.returncode == 0:
        print(text)
    return program.returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
    except (OSError, ValueError) as failure:
        sys.exit(str(failure))
