import pickle
import threading
import time

import numpy as np
import pytest

import stepwell

SCALE = """
gpu.module @kernels {
  gpu.func @scale(%a: f32, %x: memref<64xf32>, %y: memref<64xf32>) kernel {
    %i = gpu.thread_id x
    %old = memref.load %x[%i] : memref<64xf32>
    %new = arith.mulf %old, %a : f32
    memref.store %new, %y[%i] : memref<64xf32>
    gpu.return
  }
}
"""


@pytest.mark.parametrize("cpu", ["sm_90", "gfx942"])
def test_a_kernel_runs_on_arrays_and_their_views(cpu):
    program = stepwell.compile(SCALE, cpu=cpu)
    assert program.kernels[0][:2] == ("scale", [(0, 4), (8, 8), (16, 8)])
    both = np.arange(128, dtype=np.float32)
    stats = stepwell.run(program, [np.float32(3), both[:64], both[64:]], grid=1, block=64)
    np.testing.assert_array_equal(both, np.concatenate([np.arange(64), 3 * np.arange(64)]))
    assert stats.instructions > 0


def test_an_error_holds_the_diagnostic():
    with pytest.raises(stepwell.CompileError, match=r"k.mlir:6:\d+: error: `%b` is not defined") as caught:
        stepwell.compile(SCALE.replace("%old, %a", "%old, %b"), cpu="sm_90", name="k.mlir")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.file, error.line, error.message) == ("k.mlir", 6, "`%b` is not defined")
    with pytest.raises(stepwell.CompileError, match="sm_1"):
        stepwell.compile(SCALE, cpu="sm_1")


def test_bad_launches_change_nothing():
    program, x = stepwell.compile(SCALE, cpu="sm_90"), np.ones(64, np.float32)
    frozen = np.zeros(64, np.float32)
    frozen.flags.writeable = False
    for args, error in [
        ([2.0, x, x], TypeError),
        ([np.float32(2), x, x[::2]], ValueError),
        ([np.float32(2), x], stepwell.RunError),
        ([np.float32(2), x, frozen], stepwell.RunError),
        ([np.float32(2), x, np.zeros(8, np.float32)], stepwell.RunError),
    ]:
        with pytest.raises(error):
            stepwell.run(program, args, grid=1, block=64)
    assert (x == 1).all()


def test_other_threads_run_during_a_compilation():
    text = "".join(SCALE.replace("@kernels", f"@m{n}").replace("@scale", f"@k{n}") for n in range(3000))
    worker = threading.Thread(target=lambda: stepwell.compile(text, cpu="gfx942"))
    worker.start()
    turns = 0
    while worker.is_alive():
        time.sleep(0)
        turns += 1
    assert turns > 20
