"""Compiles saxpy.ll, and runs it on the simulator."""

from pathlib import Path

import numpy as np
import stepwell

text = Path(__file__).with_suffix(".ll").read_text()
program = stepwell.compile(text, cpu="sm_90")  # LLVM IR or MLIR
x, y = np.arange(1024, dtype=np.float32), np.ones(1024, dtype=np.float32)
stepwell.run(program, [np.int32(1024), np.float32(2), x, y], grid=4, block=256)  # updates y
assert (y == 2 * x + 1).all()
