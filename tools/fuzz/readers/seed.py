#!/usr/bin/env python3
"""Fills corpus/ with a first input for each target from the kernels under some folders, and writes the dictionaries."""

import argparse
import hashlib
import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

LARGEST = 12_000
NPY = b"\x93NUMPY\x01\x00\x36\x00{'descr':'<f4','fortran_order':False,'shape':(2,1)}  \n12345678"


def pieces(file: Path) -> list[str]:
    """A file's tests, without comments. Each function of a long LLVM file is a test."""
    parts = [re.sub(r"(?m)^\s*(;|//).*\n|^\n", "", part) for part in file.read_text(errors="replace").split("// -----")]
    if file.suffix == ".mlir" or len(parts[0]) < LARGEST // 4:
        return parts
    function = re.compile(r"(?ms)^define .*?^}\n")
    rest = function.sub("", parts[0])
    return [rest + text for text in function.findall(parts[0])[:6]]


def inputs(file: Path, llc: str) -> Iterator[tuple[str, bytes]]:
    """Each input that a source file gives, with its target."""
    target = "llvm" if file.suffix == ".ll" else "mlir"
    for piece in pieces(file):
        yield from [(target, piece.encode()), (f"{target}_pipeline", piece.encode())]
    if file.with_suffix(".json").exists():
        launch = json.dumps(json.loads(file.with_suffix(".json").read_text())).encode() + b"\0"
        yield "launch", launch + NPY
        target, flags = ("code_object", ["-filetype=hsaco"]) if file.stem == "gfx942" else ("ptx", [])
        command = [llc, str(file), f"-mcpu={file.stem}", *flags, "-o", "-"]
        yield target, launch + subprocess.run(command, capture_output=True, check=False).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--llc", default="stepwell-llc")
    options, corpus = parser.parse_args(), Path(__file__).parent / "corpus"
    words: dict[str, set[bytes]] = defaultdict(set)
    for file in (file for folder in options.folders for kind in ("*.ll", "*.mlir") for file in folder.rglob(kind)):
        for target, data in inputs(file, options.llc):
            words[target].update(re.findall(rb"(?<![%@$^\w.])[!#.]?[a-z][\w.]{1,60}|@llvm\.[\w.]{1,56}", data))
            if len(data) <= LARGEST:
                (corpus / target).mkdir(parents=True, exist_ok=True)
                (corpus / target / hashlib.sha1(data).hexdigest()).write_bytes(data)
    for target, found in words.items():
        (corpus / f"{target}.dict").write_bytes(b"".join(b'"%s"\n' % word for word in sorted(found)))


if __name__ == "__main__":
    main()
