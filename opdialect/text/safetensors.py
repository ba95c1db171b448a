"""The safetensors format: eight bytes of length, a JSON header, and then each tensor's bytes.

The format's own library copies every tensor that it reads or writes. Here they stay where they are.
"""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ShapedType

from opdialect.dialects.constants import Blob
from opdialect.model import limits
from opdialect.model.errors import OperatorError, counted
from opdialect.model.json_text import parse_json
from opdialect.operators.tensor_types import dtype_of

METADATA = "__metadata__"
"""The one key of the header that names no tensor."""
_OURS = {"producer": "opdialect"}
_LENGTH_BYTES = 8
_DATA_ALIGNMENT = 64
_DTYPES = {
    "bool": "BOOL",
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    "bfloat16": "BF16",
    "complex64": "C64",
}


class Layout(NamedTuple):
    dtype: str
    shape: list[int]

    @classmethod
    def of(cls, type: ShapedType, byte_count: int) -> "Layout":
        """Elements that the format has no name for are stored as plain bytes."""
        element = getattr(type, "element_type", None)
        dtype = element and _DTYPES.get(dtype_of(element) or "")
        return cls(dtype, [*type.get_shape()]) if dtype else cls("U8", [byte_count])

    def __str__(self) -> str:
        return f"{self.dtype}{self.shape}"


def pieces_of(tensors: Mapping[str, tuple[ShapedType, Blob]]) -> list[bytes | memoryview]:
    """The file's content, in order."""
    # The format allows no gaps. With the widest elements first, each tensor is still aligned.
    names = sorted(tensors, key=lambda name: -_widest_power_of_two(len(tensors[name][1].data)))
    header: dict[str, Any] = {METADATA: _OURS}
    end = 0
    for name in names:
        type, blob = tensors[name]
        start, end = end, end + len(blob.data)
        header[name] = Layout.of(type, end - start)._asdict() | {"data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-(_LENGTH_BYTES + len(text)) % _DATA_ALIGNMENT)
    length = len(text).to_bytes(_LENGTH_BYTES, "little")
    return [length, text, *(tensors[name][1].data for name in names)]


def _widest_power_of_two(count: int) -> int:
    """That divides `count`, up to the alignment of the data."""
    count |= _DATA_ALIGNMENT
    return count & -count


class _Entry(NamedTuple):
    start: int
    end: int
    layout: Layout


class TensorFile:
    """Raises `OperatorError` for a damaged file."""

    def __init__(self, content: memoryview) -> None:
        length = int.from_bytes(content[:_LENGTH_BYTES], "little")
        if not 0 < length <= min(len(content) - _LENGTH_BYTES, limits.SAFETENSORS_HEADER_BYTES):
            raise OperatorError("it is cut short, or is no safetensors file")
        header = parse_json(content[_LENGTH_BYTES:][:length], "its header")
        if not isinstance(header, dict):
            raise OperatorError("its header is damaged")
        self._header: dict[str, Any] = header
        self._data = content[_LENGTH_BYTES + length :]

    @property
    def is_ours(self) -> bool:
        return self._header.get(METADATA) == _OURS

    def tensor(self, name: str) -> tuple[Layout, Blob]:
        if name not in self._entries:
            raise OperatorError(f"it has no tensor '{name}'")
        start, end, layout = self._entries[name]
        return layout, Blob(self._data[start:end], min(_widest_power_of_two(end - start), 16))

    @cached_property
    def _entries(self) -> dict[str, _Entry]:
        """The format has no checksum. But its tensors fill the data exactly, one after another,
        which shows a wrong offset, and bytes that were lost or added."""
        entries = {
            name: _entry(name, record) for name, record in self._header.items() if name != METADATA
        }
        filled = 0
        for name, (start, end, _) in sorted(entries.items(), key=lambda pair: pair[1][:2]):
            if start != filled:
                raise OperatorError(f"'{name}' starts at byte {start} of its data, not at {filled}")
            if end > len(self._data):
                raise OperatorError(f"it ends before the bytes of '{name}' do")
            filled = end
        if spare := len(self._data) - filled:
            raise OperatorError(f"it has {counted(spare, 'byte')} more than its tensors take")
        return entries


def _entry(name: str, record: Any) -> _Entry:
    match record:
        case {"dtype": str(dtype), "shape": list(shape), "data_offsets": [int(start), int(end)]}:
            if start <= end:
                return _Entry(start, end, Layout(dtype, shape))
    raise OperatorError(f"its header is damaged at '{name}'")
