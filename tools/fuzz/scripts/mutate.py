#!/usr/bin/env python3
"""Damages the .ll and .mlir files under some folders, and compiles the result.

Any exit other than success or a diagnostic is a fault, as is a hang. The first input for each kind of fault is kept.
"""

import argparse
import random
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

LARGEST_INPUT = 20_000
NUMBERS = ["0", "1", "-1", "3", "65", "4096", "2147483648", "4294967295", "9223372036854775807", "18446744073709551616"]
TYPES = ["i1", "i3", "i8", "i16", "i32", "i64", "i128", "f16", "f32", "f64", "index", "half", "float", "double", "ptr"]


def mutate(text: str, chance: random.Random) -> str:
    """Changes a few words or lines. Changing every use of a word often leaves the input valid."""
    for _ in range(chance.choice([1, 1, 2, 3])):
        tokens = re.findall(r"[%@^]?[\w.]+|\s+|.", text, re.DOTALL)
        words = [index for index, token in enumerate(tokens) if token[-1].isalnum()]
        lines = text.splitlines(keepends=True)
        if not words or chance.random() < 0.15:
            line = lines.pop(chance.randrange(len(lines))) if lines else ""
            lines.insert(chance.randint(0, len(lines)), line * chance.randint(0, 2))
            text = "".join(lines)
            continue
        index = chance.choice(words)
        old = tokens[index]
        alike = [tokens[other] for other in words if tokens[other][0].isalpha() == old[0].isalpha()]
        tokens[index] = new = chance.choice(NUMBERS if old.isdigit() else TYPES if old in TYPES else alike)
        everywhere = (old.isdigit() or old in TYPES) and chance.random() < 0.5
        text = "".join(new if everywhere and token == old else token for token in tokens)
    return text


def fault(command: list[str], text: str) -> str:
    """The place and the message of a crash, or nothing."""
    try:
        done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=20, env={}, check=False)
    except subprocess.TimeoutExpired:
        return "hang"
    lines = done.stderr.decode(errors="replace").split("panicked at ")[-1].splitlines()
    return "" if done.returncode in (0, 1) else f"exit {done.returncode}: " + " ".join(lines[:2])[:200]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--bin", type=Path, default=Path("target/debug"), help="a debug build also checks overflow")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("fuzz-failures"))
    options = parser.parse_args()
    files = sorted(file for folder in options.folders for file in folder.rglob("*") if file.suffix in (".ll", ".mlir"))
    files = [file for file in files if file.stat().st_size <= LARGEST_INPUT]
    chance, end, runs = random.Random(options.seed), time.monotonic() + options.seconds, 0
    kinds: Counter[str] = Counter()
    while time.monotonic() < end:
        file, runs = chance.choice(files), runs + 1
        text = re.sub(r"(?m)^\s*(;|//).*\n", "", file.read_text(errors="replace"))
        is_amd = re.search("amdg|rocdl", text) or (not re.search("nvvm|ptx", text) and chance.random() < 0.5)
        flags = ["-mcpu=gfx942", "-filetype=hsaco"] if is_amd else ["-mcpu=sm_90"]
        command = [str(options.bin / "stepwell-llc"), "-", *flags, chance.choice(["-O0", "-O3", "-O3"]), "-o", "-"]
        text = mutate(text, chance)
        if found := fault(command, text):
            kind = " ".join(found.split()[:3])
            kinds[kind] += 1
            if kinds[kind] == 1:
                options.out.mkdir(parents=True, exist_ok=True)
                kept = options.out / f"{options.seed}-{runs}{file.suffix}"
                kept.write_text(text)
                print(kept, *command[2:-2], found, flush=True)
    print(f"{kinds.total()} faults of {len(kinds)} kinds in {runs} inputs")
    return 1 if kinds else 0


if __name__ == "__main__":
    sys.exit(main())
