#!/usr/bin/env python3
"""Compares stepwell with llc -O3 and mlir-opt on the kernels in bench/kernels, and draws the README's chart.

Needs a release build, and llc-22, ld.lld-22 and mlir-opt-22.
"""

import argparse
import json
import math
import resource
import subprocess
import tempfile
from html import escape
from pathlib import Path

BENCH = Path(__file__).resolve().parent
CPUS = {"sm_90": ("asm", "#3b7d23"), "gfx942": ("obj", "#c2410c")}


def cpu_seconds(*command: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def seconds_per_compilation(*command: str | Path) -> float:
    """Leaves out the start of the process, which alone would make llc ten times slower."""
    once, rounds = min(cpu_seconds(*command) for _ in range(3)), 4
    while (total := cpu_seconds(*command, f"-time-compilations={rounds}")) - once < 0.3:
        rounds *= 4
    return (total - once) / (rounds - 1)


def simulated_cycles(tools: Path, code: Path, launch: Path) -> int:
    stats = code.with_suffix(".json")
    subprocess.run([tools / "stepwell-run", code, "--launch", launch, "--stats", stats], check=True)
    return int(json.loads(stats.read_text())["cycles"])


def cycle_ratio(tools: Path, kernel: Path, scratch: Path) -> float:
    ours, theirs, launch = scratch / "ours.hsaco", scratch / "llc.hsaco", kernel.with_suffix(".json")
    subprocess.run([tools / "stepwell-llc", kernel, "-mcpu=gfx942", "-filetype=hsaco", "-o", ours], check=True)
    subprocess.run(["llc-22", "-O3", kernel, "-mcpu=gfx942", "-filetype=obj", "-o", scratch / "llc.o"], check=True)
    subprocess.run(["ld.lld-22", "-shared", scratch / "llc.o", "-o", theirs], check=True)
    return simulated_cycles(tools, theirs, launch) / simulated_cycles(tools, ours, launch)


def compare_with_mlir(tools: Path, scratch: Path) -> None:
    """Reads, canonicalizes, merges and prints many copies of one module."""
    module = scratch / "copies.mlir"
    module.write_text((BENCH / "kernels" / "softmax.mlir").read_text() * 2000)
    flags: list[str | Path] = [module, "--canonicalize", "--cse", "--mlir-disable-threading", "-o", scratch / "out"]
    ours, theirs = (
        min(cpu_seconds(tool, *flags) for _ in range(3)) for tool in (tools / "stepwell-opt", "mlir-opt-22")
    )
    print(f"stepwell-opt {ours * 1e3:.0f} ms, mlir-opt {theirs * 1e3:.0f} ms: {theirs / ours:.1f} times")


def chart(speedups: dict[str, dict[str, float]]) -> str:
    scale = 420 / max(value for row in speedups.values() for value in row.values())
    parts = ['<text x="10" y="20" font-weight="bold">Times faster than llc -O3, in CPU time for one compilation</text>']
    for index, (name, row) in enumerate(speedups.items()):
        top = 36 + 36 * index
        parts.append(f'<text x="170" y="{top + 18}" text-anchor="end">{escape(name)}</text>')
        for y, (cpu, value) in zip((top, top + 15), row.items(), strict=True):
            width = round(value * scale)
            parts.append(f'<rect x="180" y="{y}" width="{width}" height="13" fill="{CPUS[cpu][1]}"/>')
            parts.append(f'<text x="{185 + width}" y="{y + 11}" font-size="11">{value:.0f} {cpu}</text>')
    size = f'width="680" height="{40 + 36 * len(speedups)}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", type=Path, default=BENCH.parent / "target" / "release")
    parser.add_argument("--chart", type=Path, default=BENCH.parent / "docs" / "speed.svg")
    options = parser.parse_args()
    speedups: dict[str, dict[str, float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for cpu, (filetype, _) in CPUS.items():
            for kernel in sorted(BENCH.glob(f"kernels/*/{cpu}.ll")):
                flags: list[str | Path] = [
                    kernel,
                    f"-mcpu={cpu}",
                    "-O3",
                    f"-filetype={filetype}",
                    "-o",
                    scratch / "out",
                ]
                ours, theirs = (
                    seconds_per_compilation(tool, *flags) for tool in (options.bin / "stepwell-llc", "llc-22")
                )
                speedups.setdefault(kernel.parent.name, {})[cpu] = theirs / ours
                cycles = (
                    f", llc's cycles / ours {cycle_ratio(options.bin, kernel, scratch):.2f}" if cpu == "gfx942" else ""
                )
                print(f"{kernel.parent.name} {cpu}: {ours * 1e3:.2f} ms, llc {theirs * 1e3:.1f} ms{cycles}")
            mean = math.exp(sum(math.log(row[cpu]) for row in speedups.values()) / len(speedups))
            print(f"{cpu}: {mean:.1f} times faster than llc")
        compare_with_mlir(options.bin, scratch)
    options.chart.write_text(chart(speedups))


if __name__ == "__main__":
    main()
