"""Times the kernel of benches/interfaces.rs through Python.

It needs a release build of the package, and the text that `cargo bench --bench interfaces` leaves in target/tmp.
"""

import sys
from functools import partial
from pathlib import Path
from statistics import median
from timeit import repeat

import stepwell

text = (Path(sys.argv[1] if len(sys.argv) > 1 else "target/tmp/softmax.mlir")).read_text()
for cpu in ("sm_90", "gfx942"):
    seconds = median(repeat(partial(stepwell.compile, text, cpu=cpu), number=100, repeat=21)) / 100
    print(f"{cpu}/Python text: {seconds * 1e6:.0f} µs")
