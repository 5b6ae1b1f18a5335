#!/usr/bin/env python3
"""Runs stepwell's and llc's PTX for a folder of kernels on an NVIDIA card, checks the results and compares the times.

`prepare` needs llc and no card. `run` needs a card and no llc, so the folder can be moved between them.
A kernel is a folder with `sm_90.ll` or `sm_90a.ll`, and a launch file of the same stem.
"""

import argparse
import json
import math
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def prepare(kernels: Path, folder: Path, tools: Path) -> None:
    for launch in sorted(kernels.rglob("sm_*.json")):
        program = next(p for p in (launch.with_suffix(".ll"), launch.with_suffix(".mlir")) if p.exists())
        case = folder / launch.parent.relative_to(kernels)
        case.mkdir(parents=True, exist_ok=True)
        shutil.copy(launch, case / "launch.json")
        for name in re.findall(r'"file":\s*"([^"]+)"', launch.read_text()):
            shutil.copy(launch.parent / name, case / name)
        flags = [str(program), f"-mcpu={program.stem}", "-mattr=+ptx87"]
        if "p3:32:32" in program.read_text():
            # Triton sets these outside its IR.
            flags += ["-fp-contract=fast", "-nvptx-short-ptr"]
        for level in ("O0", "O3"):
            subprocess.run([tools / "stepwell-llc", *flags, f"-{level}", "-o", case / f"{level}.ptx"], check=True)
        if program.suffix == ".ll" and not (case / "llc.ptx").exists():
            text = subprocess.run(
                ["llc-22", "-O3", *flags, "-o", "-"], check=True, capture_output=True, text=True
            ).stdout
            # With line tables llc asks ptxas not to optimise; its users remove that.
            (case / "llc.ptx").write_text(re.sub(r"(?m)^(\.target .*), debug$", r"\1", text))
    shutil.copy(tools / "stepwell-run", folder)


def microseconds(folder: Path, ptx: Path) -> float | None:
    """The kernel's time, or None if it fails or gives wrong values."""
    with tempfile.NamedTemporaryFile("r") as stats:
        command = [
            folder / "stepwell-run",
            ptx,
            "--launch",
            ptx.parent / "launch.json",
            "--device=cuda",
            "--stats",
            stats.name,
        ]
        done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False, timeout=120)
        if done.returncode:
            print(f"FAIL {ptx.relative_to(folder)}: {done.stderr.strip()[:300]}", flush=True)
            return None
        return float(json.loads(Path(stats.name).read_text())["microseconds"])


def run(folder: Path) -> bool:
    untimed = sorted([*folder.rglob("O0.ptx"), *(p for p in folder.rglob("O3.ptx") if not p.with_stem("llc").exists())])
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda ptx: microseconds(folder, ptx), untimed))
    ratios = defaultdict(list)
    for peer in sorted(folder.rglob("llc.ptx")):
        ours, theirs = microseconds(folder, peer.with_stem("O3")), microseconds(folder, peer)
        results += [ours, theirs]
        if ours and theirs:
            case = peer.parent.relative_to(folder)
            print(f"{theirs / ours:6.2f}x {case}: {ours:.1f} us, llc {theirs:.1f} us", flush=True)
            ratios[str(case.parent)].append(theirs / ours)
            ratios["all"].append(theirs / ours)
    for family, values in ratios.items():
        mean = math.exp(sum(map(math.log, values)) / len(values))
        print(f"{mean:6.3f}x over {len(values)} in {family}, from {min(values):.2f} to {max(values):.2f}")
    print(f"{len(results) - results.count(None)} of {len(results)} runs give the expected values")
    return None not in results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=["prepare", "run"])
    parser.add_argument("folder", type=Path, help="where the PTX and the launch files go")
    parser.add_argument("--kernels", type=Path, default=Path(__file__).parent / "kernels")
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    options = parser.parse_args()
    if options.step == "prepare":
        prepare(options.kernels, options.folder, options.bin)
    elif not run(options.folder.resolve()):
        sys.exit(1)


if __name__ == "__main__":
    main()
