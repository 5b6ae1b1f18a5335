#!/usr/bin/env python3
"""Measures how many missing waits the gfx942 simulator catches.

Compiles each case with llc, removes one `s_waitcnt` or `s_nop` at a time, and runs the result. A removal counts
only if the instruction is executed, and is caught only if a check stops the run. Needs LLVM 22's tools.
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path


def stops(lines: list[str], case: Path, runner: Path, folder: Path) -> str:
    """Assembles and runs the lines, and gives the error."""
    assemble = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj", "-o", str(folder / "a.o")]
    subprocess.run(assemble, input="\n".join(lines), text=True, check=True)
    subprocess.run(["ld.lld-22", "-shared", "--threads=1", folder / "a.o", "-o", folder / "a.hsaco"], check=True)
    launch: list[str | Path] = [runner, folder / "a.hsaco", "--launch", case / "gfx942.json"]
    return subprocess.run(launch, capture_output=True, text=True, check=False).stderr


def assembly(case: Path) -> list[str]:
    """llc's assembly for a case, without comments and debug information."""
    stripped = subprocess.check_output(["opt-22", "--strip-debug", case / "gfx942.ll", "-o", "-"])
    text = subprocess.check_output(["llc-22", "-O3", "-mcpu=gfx942", "-o", "-"], input=stripped).decode()
    return [line for line in text.splitlines() if not line.lstrip().startswith(";")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", type=Path, help="a folder of cases, each with gfx942.ll and gfx942.json")
    parser.add_argument("--runner", type=Path, default=Path("target/release/stepwell-run"))
    parser.add_argument("--sample", type=float, default=1.0, help="the share of the removals to try")
    parser.add_argument("--min", type=float, default=0.9, help="the share that must be caught")
    options = parser.parse_args()
    tried: Counter[str] = Counter()
    caught: Counter[str] = Counter()
    chance = random.Random(1)
    with tempfile.TemporaryDirectory() as name:
        for case in sorted(launch.parent for launch in options.family.glob("*/gfx942.json")):
            lines = assembly(case)
            if error := stops(lines, case, options.runner, Path(name)):
                sys.exit(f"{case.name} fails as it is: {error}")
            for index, line in enumerate(lines):
                found = re.match(r"\s+(s_waitcnt|s_nop)\b", line)
                if not found or chance.random() >= options.sample:
                    continue
                before, after = lines[:index], lines[index + 1 :]
                error = stops(before + after, case, options.runner, Path(name))
                is_caught = " at 0x" in error
                trapping = [*before, "s_trap 2", *after]
                if " in thread " not in error and "traps" not in stops(trapping, case, options.runner, Path(name)):
                    continue
                if not is_caught:
                    around = " | ".join(" ".join(text.split()) for text in lines[index - 2 : index + 3])
                    print(f"missed in {case.name}: {around}", flush=True)
                tried[found[1]] += 1
                caught[found[1]] += is_caught
    for kind, count in tried.items():
        print(f"{kind}: {caught[kind]} of {count} caught")
    share = caught.total() / max(tried.total(), 1)
    print(f"{share:.1%} of {tried.total()} removals on executed paths are caught")
    return 0 if share >= options.min else 1


if __name__ == "__main__":
    sys.exit(main())
