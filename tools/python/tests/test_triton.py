import numpy as np
import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import stepwell
import stepwell.triton

TARGETS = {"ptx": GPUTarget("cuda", 90, 32), "hsaco": GPUTarget("hip", "gfx942", 64)}


@triton.jit
def softmax(x, out, columns, BLOCK: tl.constexpr):
    c = tl.arange(0, BLOCK)
    start = tl.program_id(0) * columns
    v = tl.load(x + start + c, c < columns, float("-inf"))
    e = tl.exp(v - tl.max(v))
    tl.store(out + start + c, e / tl.sum(e), c < columns)


@triton.jit
def matmul(a, b, out, depth, BLOCK: tl.constexpr):
    i, k = tl.arange(0, BLOCK), tl.arange(0, 32)
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, depth, 32):
        left = tl.load(a + i[:, None] * depth + start + k[None, :])
        total += tl.dot(left, tl.load(b + (start + k[:, None]) * BLOCK + i[None, :]))
    tl.store(out + i[:, None] * BLOCK + i[None, :], total)


SOURCES = {
    "softmax": ASTSource(
        softmax, {"x": "*fp32", "out": "*fp32", "columns": "i32", "BLOCK": "constexpr"}, {"BLOCK": 512}
    ),
    "matmul": ASTSource(
        matmul, {"a": "*fp16", "b": "*fp16", "out": "*fp32", "depth": "i32", "BLOCK": "constexpr"}, {"BLOCK": 64}
    ),
}


@pytest.fixture(autouse=True)
def plug_in(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    stepwell.triton.enable()
    yield
    stepwell.triton.disable()


def launch(name, form, grid, args):
    kernel = triton.compile(SOURCES[name], target=TARGETS[form])
    assert "LLVM" not in kernel.asm["ptx" if form == "ptx" else "amdgcn"]
    threads, shared = kernel.metadata.num_warps * TARGETS[form].warp_size, kernel.metadata.shared
    # Triton adds two pointers to scratch memory, which these kernels do not use.
    stepwell.run(
        kernel.asm[form], [*args, None, None], kernel=kernel.name, grid=grid, block=threads, shared_bytes=shared
    )


@pytest.mark.parametrize("form", TARGETS)
def test_softmax(form):
    x = np.random.default_rng(0).standard_normal((3, 400)).astype(np.float32)
    out = np.zeros_like(x)
    launch("softmax", form, 3, [x, out, np.int32(400)])
    np.testing.assert_allclose(out, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)


@pytest.mark.parametrize("form", TARGETS)
def test_matmul(form):
    a, b = np.random.default_rng(0).integers(-4, 5, (2, 64, 64)).astype(np.float16)
    out = np.zeros((64, 64), np.float32)
    launch("matmul", form, 1, [a, b, out, np.int32(64)])
    np.testing.assert_array_equal(out, a.astype(np.float32) @ b)
