from collections.abc import Sequence

VERSION: str

class Compiler:
    def __init__(
        self,
        cpu: str,
        filetype: str | None,
        features: Sequence[str],
        optimize: bool,
        contract_fast: bool,
        short_pointers: bool,
        threads: int,
    ) -> None: ...
    def compile(
        self, name: str, text: bytes
    ) -> tuple[bytes, list[tuple[str, list[tuple[int, int]], int, int, int | None, int | None]]]: ...

def run(
    code: bytes,
    shape: tuple[str, Sequence[int], Sequence[int], int],
    arguments: Sequence[tuple[int, int] | bytes],
    buffers: Sequence[tuple[str, bytes]],
    on_card: bool,
) -> tuple[list[bytes], int, int | None, float | None]: ...
